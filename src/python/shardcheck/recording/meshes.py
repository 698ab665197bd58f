"""A small mesh that stands for a model's own, since an audit simulates every rank."""

import math
from collections.abc import Sequence

from shardcheck._core import Case, InputError, Placement, tensors_of
from shardcheck.values import Call

# A mesh of up to this many ranks, on up to this many axes, stays as it is.
_FEW_RANKS = 8
_MOST_AXES = 3


def on_small_mesh(
    call: Call,
    mesh: Sequence[int],
    layouts: Sequence[Sequence[Placement]],
    orders_shards: bool,
) -> Case:
    """Axes that only replicate go, and one that cuts every tensor evenly keeps two ranks."""
    if not layouts or (math.prod(mesh) <= _FEW_RANKS and len(mesh) <= _MOST_AXES):
        return Case(call, mesh, layouts)
    shapes = [tensor.shape for tensor in tensors_of(call)]

    def pieces(layout: Sequence[Placement], sizes: Sequence[int], dim: int) -> int:
        return math.prod(
            n for n, p in zip(sizes, layout, strict=True) if p.is_shard and p.dim == dim
        )

    def is_even(axis: int) -> bool:
        return all(
            shape[layout[axis].dim] % pieces(layout, mesh, layout[axis].dim) == 0
            for shape, layout in zip(shapes, layouts, strict=True)
            if layout[axis].is_shard
        )

    used = (a for a, n in enumerate(mesh) if n > 1 and any(not x[a].is_replicate for x in layouts))
    axes = list(used) or [mesh.index(max(mesh))]
    if len(axes) > _MOST_AXES:
        raise InputError(f"it is distributed over more than {_MOST_AXES} mesh dimensions")
    sizes = [2 if is_even(axis) else mesh[axis] for axis in axes]
    small = [[layout[axis] for axis in axes] for layout in layouts]
    for layout in small if orders_shards else []:
        for axis, p in enumerate(layout):
            if p.split_factor > 1:
                inner = pieces(layout[axis + 1 :], sizes[axis + 1 :], p.dim)
                layout[axis] = Placement.shard(p.dim, inner)
    return Case(call, sizes, small)
