"""Changing rounded values by a few rounding errors, to see what depends on those."""

from collections.abc import Sequence

import torch

from shardcheck._core import ShadowLog

# Odd, so that multiplying by them loses no bits.
_MIXERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)
# A few float64 rounding errors of the largest number around.
_RESIDUE = 2.0**-48


def is_rounded(tensor: torch.Tensor) -> torch.Tensor:
    """Which elements use over half of their dtype's digits. An exact result seldom does."""
    grid = torch.finfo(tensor.dtype).eps ** -0.5
    scaled: torch.Tensor = torch.frexp(tensor.double()).mantissa * 2 ** int(grid).bit_length()
    return scaled.isfinite() & (scaled != scaled.round())


def has_residue(tensor: torch.Tensor, size: float) -> bool:
    """What cancellation leaves of a zero has few digits, and so does not look rounded."""
    return bool(_is_below(tensor, size * max(_largest(tensor), 1)).any())


def moved(tensor: torch.Tensor, size: float) -> torch.Tensor:
    """A float64 tensor with each rounded element changed by up to `size` of itself."""
    return torch.where(is_rounded(tensor), tensor * (1 + size * _jitter(tensor, 1)), tensor)


def nudged(
    twin: torch.Tensor,
    real: torch.Tensor,
    operands: Sequence[torch.Tensor],
    log: ShadowLog,
    is_blind: bool = False,
) -> torch.Tensor:
    """A step's float64 result, with the elements changed that it or the real step rounded.

    If `is_blind`, any element that is no copy of an operand may have been rounded.
    """
    floats = [operand for operand in operands if operand.dtype == torch.float64]
    # With no digits to spare, rounding can make a tie or a short number of anything.
    is_blind |= real.dtype == twin.dtype and any(is_rounded(operand).any() for operand in floats)
    scale = max(map(_largest, [twin, *floats]))
    is_residue = _is_below(twin, _RESIDUE * scale)
    changes = is_rounded(twin) | (twin != real) | is_residue | is_blind
    for operand in floats:
        # These have only been moved.
        changes &= ~torch.isin(twin.abs(), operand.abs())
    jitter = _jitter(twin, log.nudge, by_position=is_blind)
    change = torch.where(is_residue, scale, twin) * jitter * log.nudge_size
    return torch.where(changes & twin.isfinite(), twin + change, twin)


def _jitter(tensor: torch.Tensor, seed: int, by_position: bool = False) -> torch.Tensor:
    """From -1 to 1. Equal magnitudes get the same, unless `by_position`, so exact ties stay."""
    bits = tensor.abs().view(torch.int64) + (seed << 40)
    if by_position:
        bits = bits + torch.arange(bits.numel(), device=bits.device).view(bits.shape)
    for mixer in _MIXERS:
        bits = (bits ^ (bits >> 31)) * mixer
    return bits.double() * 2.0**-63


def _largest(tensor: torch.Tensor) -> float:
    return float(tensor.abs().nan_to_num(0, 0).max()) if tensor.numel() else 0.0


def _is_below(tensor: torch.Tensor, bound: float) -> torch.Tensor:
    return (tensor != 0) & (tensor.abs() < bound)
