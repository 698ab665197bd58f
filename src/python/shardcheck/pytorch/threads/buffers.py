"""The tensors that a rank hands to a process group, as real backends read them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.tensor import DTensor


def plain(tensor: Tensor) -> Tensor:
    """The tensor's `data`, so that autograd sees our writes no more than a real backend's."""
    if isinstance(tensor, AsyncCollectiveTensor):
        tensor = tensor.trigger_wait()
    if isinstance(tensor, DTensor):
        raise TypeError("a process group takes local tensors, not a DTensor")
    return tensor.data


def as_stored(tensor: Tensor) -> Tensor:
    """Its elements in the order of memory, in which backends reduce, broadcast and send them."""
    if not tensor.is_contiguous():
        strides = tensor.stride()
        tensor = tensor.permute(sorted(range(tensor.ndim), key=lambda dim: -strides[dim]))
    if not tensor.is_contiguous():
        raise ValueError(
            "the tensor must be contiguous: NCCL refuses it, and gloo takes the wrong elements"
        )
    return tensor


def equal_parts(whole: Tensor, part: Tensor, count: int) -> Sequence[Tensor]:
    """Views of `whole`, which holds `count` tensors like `part`, joined or stacked."""
    if whole.dtype != part.dtype or whole.numel() != count * part.numel():
        raise ValueError(
            f"{whole.dtype} of shape {list(whole.shape)} is not {count} times "
            f"{part.dtype} of shape {list(part.shape)}, once for each rank"
        )
    if whole.is_contiguous():
        return whole.view(count, *part.shape).unbind()
    return whole.tensor_split(count)


def rows_for_ranks(tensor: Tensor, sizes: Sequence[int], count: int) -> Sequence[Tensor]:
    """Views of `sizes` rows each, or of equally many if there are no sizes."""
    if count > 1 and not any(
        tensor.is_contiguous(memory_format=order)
        for order in (torch.contiguous_format, torch.channels_last, torch.channels_last_3d)
    ):
        raise ValueError("the tensors of all_to_all_single must be contiguous")
    rows = tensor.size(0)
    sizes = list(sizes) or [rows // count] * count
    if len(sizes) != count or sum(sizes) != rows:
        raise ValueError(f"{rows} rows cannot be split among {count} ranks as {sizes}")
    return tensor.split_with_sizes(sizes)
