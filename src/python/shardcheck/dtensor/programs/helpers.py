"""The functions that programs call. Each means the same on plain tensors and on DTensors.

A finding's script gets the source of those that it uses, so they may need nothing but PyTorch and
each other, under the names that a script imports. Where one does not suit its arguments it raises
`AssertionError`, which a script does not take for a refusal by DTensor.
"""

import contextlib
from typing import Any

import torch
import torch.distributed.tensor as dt
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor.parallel import loss_parallel
from torch.utils._pytree import tree_leaves, tree_map_only


def whole(x: Tensor) -> Tensor:
    return x.full_tensor() if isinstance(x, DTensor) else x


def local(x: Tensor) -> Tensor:
    return x.to_local() if isinstance(x, DTensor) else x


def replicated_like(x: Tensor, plain: Tensor) -> Tensor:
    return DTensor.from_local(plain, x.device_mesh) if isinstance(x, DTensor) else plain


def sharded_for_partial(x: Tensor, like: Tensor) -> Tensor:
    """`x` with its rows sharded over each mesh dimension along which `like` is Partial."""
    if not isinstance(x, DTensor) or not isinstance(like, DTensor):
        return x
    rows = [Shard(0) if p.is_partial() else Replicate() for p in like.placements]
    return x.redistribute(placements=rows)


def looked_up(x: Tensor) -> Tensor:
    """`x` as the result of a lookup in a sharded table: a masked Partial."""
    table = sharded_for_partial(x, x).flatten(0, -2)
    rows = replicated_like(x, torch.arange(len(table)).view(x.shape[:-1]))
    return torch.nn.functional.embedding(rows, table)


def normed(x: Tensor) -> Tensor:
    """`abs(x)` as a norm over a sharded dimension: a norm Partial."""
    parts = sharded_for_partial(torch.stack([x.relu(), (-x).relu()]), x)
    norm: Tensor = torch.linalg.vector_norm(parts, dim=0)
    return norm


def flattened(x: Tensor, finely: bool = False) -> Tensor:
    """`x` as the result of flattening a sharded inner dimension: a strided shard."""
    if not isinstance(x, DTensor):
        return x
    axis, dim = next((i, p.dim) for i, p in enumerate(x.placements) if isinstance(p, Shard))
    count = x.shape[dim] // x.device_mesh.size(axis)
    pieces = count if finely else min(n for n in range(2, count + 1) if count % n == 0)
    placements = list(x.placements)
    placements[axis] = Replicate()
    split: Any = x.redistribute(placements=placements).unflatten(dim, (pieces, -1))
    placements = list(split.placements)
    placements[axis] = Shard(dim + 1)
    merged: Tensor = split.redistribute(placements=placements).flatten(dim, dim + 1)
    return merged


def in_flight(x: Tensor) -> Tensor:
    """`x` replicated, by collectives that nothing has waited for."""
    if not isinstance(x, DTensor):
        return x
    return x.redistribute(placements=[Replicate()] * x.device_mesh.ndim, async_op=True)


def last_of(x: Tensor) -> Tensor:
    """A mask that is true of the last element."""
    return replicated_like(x, (torch.arange(x.numel()) == x.numel() - 1).view(x.shape))


def emptied(x: Tensor) -> Tensor:
    """A tensor without elements that is placed as `x` is."""
    empty = torch.empty([0] * x.ndim, dtype=x.dtype)
    return (
        DTensor.from_local(empty, x.device_mesh, x.placements) if isinstance(x, DTensor) else empty
    )


def other(x: Tensor) -> Tensor:
    """A new leaf with other values."""
    if x.dtype == torch.bool:
        return x.clone()
    half = x.detach() * 0.5 if x.is_floating_point() or x.is_complex() else x // 2
    return half.requires_grad_(x.requires_grad)


def in_place_of(x: Tensor, result: Tensor) -> Tensor:
    if (result.shape, result.dtype) != (x.shape, x.dtype):
        raise AssertionError("the result does not fit the input")
    return result


def cotangent(x: Tensor, layout: str) -> Tensor:
    """Small uneven numbers in the shape of `x`: "alike", "replicated", "sharded" or "partial"."""
    plain = (torch.arange(x.numel()) ** 2 % 7 - 2.5).view(x.shape).to(x.dtype)
    if not isinstance(x, DTensor):
        return plain
    mesh = x.device_mesh
    if layout == "partial":
        is_first = not any(mesh.get_coordinate() or ())
        share = plain - (mesh.size() - 1) if is_first else torch.ones_like(plain)
        return DTensor.from_local(share, mesh, [Partial()] * mesh.ndim)
    placements: list[Any] = [Replicate()] * mesh.ndim
    if layout == "alike":
        placements = [p if type(p) is Shard else Replicate() for p in x.placements]
    elif layout == "sharded" and x.ndim > 0:
        placements = [Shard(x.ndim - 1 - axis % x.ndim) for axis in range(mesh.ndim)]
    return dt.distribute_tensor(plain, mesh, placements, src_data_rank=None)


def backward(results: Any, layout: str = "alike") -> None:
    outputs = [x for x in tree_leaves(results) if isinstance(x, Tensor) and x.requires_grad]
    if not outputs:
        raise AssertionError("no result has a gradient")
    torch.autograd.backward(outputs, [cotangent(x, layout) for x in outputs])


def loss_of(results: Any, layout: str = "alike") -> Any:
    outputs = [x for x in tree_leaves(results) if isinstance(x, Tensor) and x.requires_grad]
    return sum(whole((x * x * cotangent(x, layout)).sum()) for x in outputs)


def penalty(loss: Tensor, x: Tensor) -> Any:
    """A loss that holds the gradient of another, as a gradient penalty does."""
    (first,) = torch.autograd.grad(loss, x, create_graph=True)
    return (first * first).sum() + x.sum()


def gradients(leaves: Any) -> Any:
    def of(x: Tensor) -> Tensor:
        return torch.zeros(x.shape, dtype=x.dtype) if x.grad is None else x.grad

    return tree_map_only(Tensor, of, leaves)


def drift(loss: Tensor, x: Tensor, first: Tensor) -> Tensor:
    """How far the gradient is from `first` now. Autograd may rightly refuse to give it."""
    try:
        return torch.autograd.grad(loss, x)[0] - first
    except RuntimeError as error:
        if "inplace" not in str(error):
            raise
        return torch.zeros(x.shape, dtype=x.dtype)


def repeats(draws: list[Tensor]) -> bool:
    """Whether two elements that vary much were equal in every draw."""
    series = whole(torch.stack(draws)).reshape(len(draws), -1).T.double()
    commonest = (series == series.mode().values[:, None]).sum(1)
    varied = series[4 * commonest <= 3 * len(draws)]
    return len(varied) > 1 and len(varied.unique(dim=0)) < len(varied)


def strides(results: Any) -> Any:
    """Those that each tensor says it has. A dimension of one element may have any."""

    def of(x: Tensor) -> Tensor:
        pairs = zip(x.shape, x.stride(), strict=True)
        return torch.tensor([step * (size > 1 and x.numel() > 0) for size, step in pairs]).long()

    return tree_map_only(Tensor, of, results)


def loss_parallel_for(x: Tensor) -> Any:
    return loss_parallel() if isinstance(x, DTensor) else contextlib.nullcontext()


def redistributed(x: Tensor, like: Tensor, dtype: Any = None, async_op: bool = False) -> Tensor:
    if dtype is not None and not x.is_floating_point():
        raise AssertionError("only floats are communicated in another dtype")
    if not isinstance(x, DTensor) or not isinstance(like, DTensor):
        return x.to(dtype, copy=True)
    return x.redistribute(
        placements=like.placements, async_op=async_op, forward_dtype=dtype, backward_dtype=dtype
    )


def rewrapped(x: Tensor) -> Tensor:
    """`from_local` of `to_local`. It is told the shape only if the shards are uneven."""
    if not isinstance(x, DTensor):
        return x.view_as(x)
    if is_even(x):
        return DTensor.from_local(x.to_local(), x.device_mesh, x.placements)
    shape, stride = x.shape, x.stride()
    return DTensor.from_local(x.to_local(), x.device_mesh, x.placements, shape=shape, stride=stride)


def is_even(x: DTensor) -> bool:
    sizes = [float(size) for size in x.shape]
    for ranks, placement in zip(x.device_mesh.shape, x.placements, strict=True):
        if isinstance(placement, Shard):
            sizes[placement.dim] /= ranks
        elif not (placement.is_replicate() or placement.is_partial()):
            return False
    return all(size.is_integer() for size in sizes)


def reduced_locally(x: Tensor, kind: str) -> Tensor:
    """A reduction of each rank's shard, which `from_local` makes a Partial of that kind."""
    reduce: Any = {"sum": torch.sum, "avg": torch.mean, "max": torch.amax}[kind]
    if not isinstance(x, DTensor):
        plain: Tensor = reduce(x)
        return plain
    if not is_even(x) or any(p.is_partial() for p in x.placements):
        raise AssertionError("only even shards can be reduced locally")
    placements = [Partial(kind) if p.is_shard() else p for p in x.placements]
    return DTensor.from_local(reduce(x.to_local()), x.device_mesh, placements)


def distributed(x: Tensor, like: Tensor, source: int | None) -> Tensor:
    plain = whole(x).detach().clone()
    if not isinstance(like, DTensor):
        return plain
    return dt.distribute_tensor(plain, like.device_mesh, like.placements, src_data_rank=source)


def made(factory: str, like: Tensor, *args: Any) -> Any:
    if not isinstance(like, DTensor):
        return getattr(torch, factory)(*args, dtype=like.dtype)
    mesh, placements = like.device_mesh, like.placements
    return getattr(dt, factory)(*args, dtype=like.dtype, device_mesh=mesh, placements=placements)


def flattened_mesh(world: DeviceMesh) -> DeviceMesh:
    world._flatten()
    return world


def reversed_mesh(world: DeviceMesh) -> DeviceMesh:
    return DeviceMesh("cpu", world.mesh.flip(-1))


def transposed_mesh(world: DeviceMesh) -> DeviceMesh:
    ranks = world.mesh.view(world.shape[::-1])
    return DeviceMesh("cpu", ranks.permute(*reversed(range(world.ndim))))


def altered(piece: Tensor) -> Tensor:
    """What the ranks of the other sub-mesh hold. Indices stay in range."""
    return piece + 1 if piece.is_floating_point() else piece.roll(1)


def sub_mesh(world: DeviceMesh) -> DeviceMesh:
    return world[tuple(world.mesh_dim_names or ())[1:]]
