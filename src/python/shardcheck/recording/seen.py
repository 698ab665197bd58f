"""What is kept of a call while a model runs: no values but those of integer vectors."""

import math
from collections.abc import Container, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from shardcheck._core import (
    Case,
    DType,
    InputError,
    Placement,
    Reduction,
    Schema,
    Tensor,
    TensorSpec,
    parse_dtype,
)
from shardcheck.dtensor import internals
from shardcheck.pytorch.dtensors import from_dtensor
from shardcheck.pytorch.samples.capture import named_arguments
from shardcheck.pytorch.trace.mode import OpCall
from shardcheck.recording.meshes import on_small_mesh
from shardcheck.values import leaves, map_leaves

_ITEMWISE = ("aten._foreach_", "aten._fused_ada", "aten._fused_sgd", "aten._amp_foreach_")
# Floats count as the same if they lie between the same two of these.
_EDGES = (-math.inf, -1, 0, 1, math.inf)
# The range of a float that cannot be negative.
_NONNEGATIVE = (0, 100)
# The values of a vector tell whether it holds offsets or lengths.
_LONGEST_VECTOR = 1 << 22


@dataclass
class SeenTensor:
    # Of integers that could be read, a vector has its values and any other tensor their range.
    spec: TensorSpec
    # Both are None for a plain tensor.
    mesh: tuple[int, ...] | None = None
    layout: tuple[Placement, ...] | None = None


@dataclass
class SeenCall:
    op: str
    # A `Call`, but with a `SeenTensor` for each tensor.
    args: dict[str, Any]
    # The steps of a program that takes DTensor down the same path.
    steps: tuple[str, ...] = ()
    made_in: str = ""

    @staticmethod
    def of(call: OpCall, nonnegative: Container[torch.Tensor]) -> "SeenCall":
        """Raises `InputError` for a call that a calls file cannot hold."""
        seen = SeenCall(str(call.op), named_arguments(call, lambda x: _see(x, x in nonnegative)))
        tensors = call.tensors()
        if any(isinstance(x, DTensor) and internals.orders_shards(x) for x in tensors):
            seen = seen.with_steps("shard_order")
        for position, x in enumerate(tensors):
            if (
                isinstance(x, DTensor)
                and x.ndim > 1
                and any(map(internals.is_masked, x.placements))
            ):
                seen = seen.with_steps(f"looked_up:{position}")
        return seen

    def with_steps(self, *steps: str) -> "SeenCall":
        return replace(self, steps=(*self.steps, *steps))

    def is_distributed(self) -> bool:
        return any(tensor.mesh for tensor in self.tensors())

    def tensors(self) -> list[SeenTensor]:
        return [leaf for leaf in leaves(self.args) if isinstance(leaf, SeenTensor)]

    def mesh(self) -> tuple[int, ...] | None:
        meshes = {tensor.mesh for tensor in self.tensors() if tensor.mesh}
        if len(meshes) > 1:
            raise InputError("its tensors are on meshes of different shapes")
        return meshes.pop() if meshes else None

    def as_case(self, schema: Schema, mesh: tuple[int, ...]) -> Case:
        call = schema.bind(
            map_leaves(lambda x: x.spec if isinstance(x, SeenTensor) else x, self.args)
        )
        # DTensor takes a plain tensor beside it as replicated.
        replicated = (Placement.replicate(),) * len(mesh)
        layouts = [t.layout or replicated for t in self.tensors() if self.mesh()]
        return on_small_mesh(call, mesh, layouts, "shard_order" in self.steps)

    def itemized(self) -> list["SeenCall"]:
        """An optimizer's call on all parameters as one call for each, which has its own rule."""
        first = next(iter(self.args.values()))
        if not self.op.startswith(_ITEMWISE) or not isinstance(first, list):
            return [self]

        def item(value: Any, position: int) -> Any:
            return value[position : position + 1] if isinstance(value, list) else value

        return [
            replace(self, args={name: item(value, position) for name, value in self.args.items()})
            for position in range(len(first))
        ]

    def key(self) -> Hashable:
        """The same for calls that differ only as an optimizer's step sizes do from step to step."""
        return self.op, self.steps, tuple((name, _key(value)) for name, value in self.args.items())


def _key(value: Any) -> Hashable:
    match value:
        case None | int() | str() | DType():
            return value
        case list():
            return tuple(map(_key, value))
        case SeenTensor():
            spec = value.spec
            return spec.shape, spec.dtype, spec.range == _NONNEGATIVE, value.mesh, str(value.layout)
    return tuple(value > edge for edge in _EDGES), value in _EDGES


def _see(tensor: torch.Tensor, is_nonnegative: bool) -> SeenTensor:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise InputError("a tensor is not dense")
    spec = _spec(tensor.shape, tensor._local_tensor if isinstance(tensor, DTensor) else tensor)
    if is_nonnegative and tensor.is_floating_point():
        spec = TensorSpec.unchecked(spec.shape, spec.dtype, _NONNEGATIVE)
    if not isinstance(tensor, DTensor):
        return SeenTensor(spec)
    layout = tuple(map(_placement, tensor.placements))
    return SeenTensor(spec, tensor.device_mesh.shape, layout)


def _spec(shape: Sequence[int], local: torch.Tensor) -> TensorSpec:
    dtype = parse_dtype(str(local.dtype))
    has_values = type(local) is torch.Tensor and not local.is_meta and local.numel() > 0
    if not has_values or local.dtype not in (torch.int32, torch.int64):
        return TensorSpec.unchecked(shape, dtype)
    if shape == local.shape and local.ndim == 1 and len(local) <= _LONGEST_VECTOR:
        return TensorSpec.fixed(Tensor.from_torch(local.cpu()))
    return TensorSpec.unchecked(shape, dtype, (int(local.min()), int(local.max())))


def _placement(given: Any) -> Placement:
    masked = internals.is_masked(given)
    placement = Placement.partial(Reduction.sum) if masked else from_dtensor(given)
    if placement is None:
        raise InputError(f"a rule cannot spell the placement {type(given).__name__}")
    return placement
