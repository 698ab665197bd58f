"""A model's call made small, with what decides its sharding rule kept."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from shardcheck._core import (
    InputError,
    Placement,
    Rejected,
    TensorSpec,
    names_positions,
    probe_values,
    settle,
)
from shardcheck.pytorch import variants
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.recording.seen import SeenCall, SeenTensor
from shardcheck.recording.segments import Segments, find_segments, poisoned_memory
from shardcheck.recording.sizes import SizeMap, size_maps
from shardcheck.values import Call, leaves

_MOST_ELEMENTS = 1 << 16
_MOST_MAPS = 3000
# `slice` spells "to the end" as the largest int64.
_LARGEST_SIZE = 1 << 40


@dataclass(frozen=True)
class Miniature:
    call: Call
    # The input side of a rule, if the call was on DTensors.
    placements: str | None


def miniature(op: TorchOperator, seen: SeenCall, mesh: tuple[int, ...]) -> Miniature:
    """Raises `InputError` if the CPU kernel takes no small form of the call."""
    segments = find_segments(seen)
    sizes = _sizes(op, seen)
    maps = size_maps(sizes, _multiples(seen), math.prod(mesh))
    for small in itertools.islice(maps, _MOST_MAPS):
        shapes = [[small[size] for size in tensor.shape] for tensor in seen.tensors()]
        if max(map(math.prod, shapes)) > _MOST_ELEMENTS:
            continue
        args = _resized(op, seen, small)
        if settled := _segmented(op, args, small, segments) if segments else _settled(op, args):
            return Miniature(settled, _placements(seen, small) if seen.mesh() else None)
    raise InputError("no CPU kernel takes it with small sizes and gives a finite result")


def _settled(op: TorchOperator, args: Call) -> Call | None:
    call = op.schema.bind(args)
    return settle(op, call, 4 * _MOST_ELEMENTS) if _suits_forward(op, call) else None


def _segmented(op: TorchOperator, args: Call, small: SizeMap, segments: Segments) -> Call | None:
    # Segments that stop short may leave rows unwritten, which are then not finite.
    with poisoned_memory():
        for total in segments.totals:
            if call := _settled(op, args | {segments.name: segments.resized(small, total)}):
                return call
    return None


def _size_arguments(op: TorchOperator) -> set[str]:
    integers = [p.name for p in op.schema.parameters if p.type in ("int", "SymInt")]
    return {name for name in integers if not name.startswith("dim") and not name.endswith("_dim")}


def _splits(tensor: SeenTensor) -> list[tuple[int, int]]:
    """The split factor and the size of each dimension that has a strided shard."""
    shards = [p for p in tensor.layout or () if p.is_shard and p.split_factor > 1]
    return [(shard.split_factor, tensor.shape[shard.dim]) for shard in shards]


def _sizes(op: TorchOperator, seen: SeenCall) -> set[int]:
    sizes = {size for tensor in seen.tensors() for size in tensor.shape}
    for factor, size in itertools.chain.from_iterable(map(_splits, seen.tensors())):
        sizes |= {factor, size // factor}
    for name in _size_arguments(op) & seen.args.keys():
        numbers = leaves(seen.args[name])
        sizes |= {n for n in numbers if isinstance(n, int) and 0 <= n < _LARGEST_SIZE}
    return sizes


def _multiples(seen: SeenCall) -> set[tuple[int, int]]:
    """Groups and their members within one batch, such as the key and query heads of attention."""
    pairs = {pair for tensor in seen.tensors() for pair in _splits(tensor)}
    for one, other in itertools.permutations({tensor.shape for tensor in seen.tensors()}, 2):
        if len(one) == len(other) > 2 and one[0] == other[0]:
            pairs |= set(zip(one, other, strict=True))
    return {(a, b) for a, b in pairs if 1 < a < b and b % a == 0}


def _resized(op: TorchOperator, seen: SeenCall, small: SizeMap) -> Call:
    size_arguments = _size_arguments(op)

    def resize(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [resize(name, item) for item in value]
        if not isinstance(value, SeenTensor):
            return small.get(value, value) if name in size_arguments else value
        is_positions = names_positions(name) and value.dtype.name in ("int32", "int64")
        bounds = (0, _position_count(seen, value, small) - 1) if is_positions else None
        return TensorSpec([small[size] for size in value.shape], value.dtype, bounds)

    return {name: resize(name, value) for name, value in seen.args.items()}


def _position_count(seen: SeenCall, positions: SeenTensor, small: SizeMap) -> int:
    """The least of all that the positions might count: a size, or the elements of a plane."""
    planes = [t.shape[-dims:] for t in seen.tensors() for dims in (2, 3) if len(t.shape) > dims]
    counts = [
        math.prod(small[size] for size in sizes)
        for sizes in [*planes, *((size,) for size in small)]
        if math.prod(sizes) > (positions.largest or 0)
    ]
    return min(counts, default=1)


def _suits_forward(op: TorchOperator, call: Call) -> bool:
    """Whether `grad_output` has the forward result's shape, which backward kernels assume."""
    gradient = call.get("grad_output")
    for forward in map(TorchOperator, variants.forward_forms(op)):
        shared = {p.name: call[p.name] for p in forward.schema.parameters if p.name in call}
        try:
            bound = forward.schema.bind(shared)
        except InputError:
            continue
        try:
            results = forward.bind(bound).run(probe_values(bound))
        except Rejected:
            return False
        return not isinstance(gradient, TensorSpec) or results[0].shape == gradient.shape
    return True


def _placements(seen: SeenCall, small: SizeMap) -> str:
    def spell(placement: Placement) -> str:
        if placement.is_shard and placement.split_factor > 1:
            placement = Placement.shard(placement.dim, small[placement.split_factor])
        return str(placement)

    # DTensor takes a plain tensor beside it as replicated.
    replicated = (Placement.replicate(),) * len(seen.mesh() or ())
    layouts = [", ".join(map(spell, t.layout or replicated)) for t in seen.tensors()]
    return ", ".join(layouts if len(replicated) == 1 else (f"[{text}]" for text in layouts))
