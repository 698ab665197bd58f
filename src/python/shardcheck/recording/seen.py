"""What is kept of a call while a model runs: no tensor, and of integers only an outline."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.distributed.tensor import DTensor

from shardcheck._core import DType, InputError, Placement, parse_dtype
from shardcheck.pytorch.dtensors import from_dtensor
from shardcheck.pytorch.samples.capture import named_arguments
from shardcheck.values import leaves

Layout = tuple[Placement, ...]

_ITEMWISE = ("aten._foreach_", "aten._fused_ada", "aten._fused_sgd", "aten._amp_foreach_")
# Floats count as the same if they lie between the same two of these.
_EDGES = (-math.inf, -1, 0, 1, math.inf)


@dataclass(frozen=True)
class Run:
    """A vector of integers, none of them negative, as offsets and lengths are."""

    first: int
    total: int
    ascends: bool


@dataclass
class SeenTensor:
    shape: tuple[int, ...]
    dtype: DType
    # Both are None for a plain tensor.
    mesh: tuple[int, ...] | None
    layout: Layout | None
    # For integers, if their values could be read.
    largest: int | None = field(default=None, compare=False)
    run: Run | None = field(default=None, compare=False)


@dataclass
class SeenCall:
    op: str
    # A `Call`, but with a `SeenTensor` for each tensor.
    args: dict[str, Any]

    @staticmethod
    def of(overload: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> "SeenCall":
        """Raises `InputError` for a call that a calls file cannot hold."""
        return SeenCall(str(overload), named_arguments(overload, args, kwargs, _see))

    def leaves(self) -> Iterator[Any]:
        return (leaf for value in self.args.values() for leaf in leaves(value))

    def tensors(self) -> list[SeenTensor]:
        return [leaf for leaf in self.leaves() if isinstance(leaf, SeenTensor)]

    def mesh(self) -> tuple[int, ...] | None:
        meshes = {tensor.mesh for tensor in self.tensors() if tensor.mesh}
        if len(meshes) > 1:
            raise InputError("its tensors are on meshes of different shapes")
        return meshes.pop() if meshes else None

    def itemized(self) -> list["SeenCall"]:
        """An optimizer's call on all parameters as one call for each, which has its own rule."""
        first = next(iter(self.args.values()))
        if not self.op.startswith(_ITEMWISE) or not isinstance(first, list):
            return [self]

        def item(value: Any, position: int) -> Any:
            return value[position : position + 1] if isinstance(value, list) else value

        return [
            SeenCall(self.op, {name: item(value, position) for name, value in self.args.items()})
            for position in range(len(first))
        ]

    def key(self) -> Hashable:
        """The same for calls that differ only as an optimizer's step sizes do from step to step."""
        return self.op, tuple((name, _key(value)) for name, value in self.args.items())


def _key(value: Any) -> Hashable:
    match value:
        case None | int() | str() | DType():
            return value
        case list():
            return tuple(map(_key, value))
        case SeenTensor():
            return value.shape, value.dtype, value.mesh, str(value.layout)
    return tuple(value > edge for edge in _EDGES), value in _EDGES


def _see(tensor: torch.Tensor) -> SeenTensor:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise InputError("a tensor is not dense")
    seen = SeenTensor(tuple(tensor.shape), parse_dtype(str(tensor.dtype)), None, None)
    if isinstance(tensor, DTensor):
        seen.mesh = tuple(tensor.device_mesh.shape)
        seen.layout = tuple(map(_placement, tensor.placements))
        tensor = tensor._local_tensor
    has_values = type(tensor) is torch.Tensor and not tensor.is_meta and tensor.numel() > 0
    if has_values and tensor.dtype in (torch.int32, torch.int64):
        seen.largest = int(tensor.max())
        if tensor.ndim == 1 and int(tensor.min()) >= 0:
            seen.run = Run(int(tensor[0]), int(tensor.sum()), bool((tensor.diff() >= 0).all()))
    return seen


def _placement(given: Any) -> Placement:
    placement = from_dtensor(given)
    if placement is None:
        raise InputError(f"a rule cannot spell the placement {type(given).__name__}")
    return placement
