"""Changing rounded values by a few rounding errors, to see what depends on those."""

from collections.abc import Sequence

import torch

# Odd, so that multiplying by them loses no bits.
_MIXERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)


def is_rounded(tensor: torch.Tensor) -> torch.Tensor:
    """Which elements use over half of their dtype's digits. An exact result seldom does."""
    grid = torch.finfo(tensor.dtype).eps ** -0.5
    scaled = torch.frexp(tensor.double()).mantissa * 2 ** int(grid).bit_length()
    return scaled.isfinite() & (scaled != scaled.round())


def nudged(
    tensor: torch.Tensor, seed: int, size: float, copied_from: Sequence[torch.Tensor] = ()
) -> torch.Tensor:
    """A float64 tensor with each rounded element changed by up to `size` of itself.

    The change depends on the seed and the element's magnitude alone, so exact ties stay. Elements
    that are also in `copied_from` have only been moved, and stay as they are.
    """
    if tensor.dtype != torch.float64:
        return tensor.clone()
    magnitudes = tensor.abs()
    changes = is_rounded(tensor)
    for source in copied_from:
        if source.dtype == torch.float64:
            changes &= ~torch.isin(magnitudes, source.abs())
    bits = magnitudes.view(torch.int64) + (seed << 40)
    for mixer in _MIXERS:
        bits = (bits ^ (bits >> 31)) * mixer
    return torch.where(changes, tensor * (1 + bits.double() * (size * 2.0**-63)), tensor)
