"""Changing rounded values by a few rounding errors, to see what depends on those."""

from collections.abc import Sequence

import torch

# Odd, so that multiplying by them loses no bits.
_MIXERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)


def is_rounded(tensor: torch.Tensor) -> torch.Tensor:
    """Which elements use over half of their dtype's digits. An exact result seldom does."""
    grid = torch.finfo(tensor.dtype).eps ** -0.5
    scaled: torch.Tensor = torch.frexp(tensor.double()).mantissa * 2 ** int(grid).bit_length()
    return scaled.isfinite() & (scaled != scaled.round())


def computed(
    twin: torch.Tensor, real: torch.Tensor, operands: Sequence[torch.Tensor]
) -> torch.Tensor:
    """Which elements of a step's float64 result it rounded, or the real step did.

    Those that are also among its operands have only been moved.
    """
    rounded = is_rounded(twin) | (twin != real)
    for operand in operands:
        if operand.dtype == torch.float64:
            rounded &= ~torch.isin(twin.abs(), operand.abs())
    return rounded


def nudged(tensor: torch.Tensor, which: torch.Tensor, seed: int, size: float) -> torch.Tensor:
    """A float64 tensor with some elements changed by up to `size` of themselves.

    The change depends on the seed and the element's magnitude alone, so exact ties stay.
    """
    bits = tensor.abs().view(torch.int64) + (seed << 40)
    for mixer in _MIXERS:
        bits = (bits ^ (bits >> 31)) * mixer
    return torch.where(which, tensor * (1 + bits.double() * (size * 2.0**-63)), tensor)
