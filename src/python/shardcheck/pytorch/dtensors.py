"""A DTensor's local tensor and placements, in the terms of a rule."""

from typing import Any

import torch
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.distributed.tensor._ops._math_ops import _NormPartial
from torch.distributed.tensor.placement_types import _MaskPartial, _StridedShard

from shardcheck._core import Placement, Reduction


def from_dtensor(placement: Any) -> Placement | None:
    """None for what a rule cannot say: a masked or a bitwise Partial."""
    if isinstance(placement, _StridedShard):
        return Placement.shard(placement.dim, int(placement.split_factor))
    if isinstance(placement, Shard):
        return Placement.shard(placement.dim)
    if isinstance(placement, Replicate):
        return Placement.replicate()
    if isinstance(placement, _NormPartial):
        return Placement.partial(Reduction.norm, placement.norm_type)
    if type(placement) is Partial and placement.reduce_op in Reduction.__members__:
        return Placement.partial(Reduction[placement.reduce_op])
    return None


def to_dtensor(placement: Placement) -> Any:
    if placement.is_replicate:
        return Replicate()
    if placement.is_shard and placement.split_factor > 1:
        return _StridedShard(placement.dim, split_factor=placement.split_factor)
    if placement.is_shard:
        return Shard(placement.dim)
    if placement.reduction is Reduction.norm:
        return _NormPartial(placement.order)
    return Partial(placement.reduction.name)


def local_part(tensor: DTensor) -> tuple[torch.Tensor, list[Any]]:
    """The local tensor and its placements, where a masked Partial has become a plain sum."""
    local = tensor._local_tensor
    if isinstance(local, AsyncCollectiveTensor):
        local = local.wait()
    placements = list(tensor.placements)
    for axis, placement in enumerate(placements):
        if isinstance(placement, _MaskPartial):
            # There is no mask on one rank, nor after a reduction has applied it in place.
            if placement.mask_buffer.data is not None:
                local = local.clone()
                placement.mask_buffer.apply_mask(local)
                placement.mask_buffer.release_mask()
            placements[axis] = Partial()
    return local, placements
