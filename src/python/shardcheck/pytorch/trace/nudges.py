"""Changing rounded values by a few rounding errors, to see what depends on those."""

from collections.abc import Sequence

import torch

from shardcheck._core import ShadowLog
from shardcheck.values import INT64_END

# The multipliers and shift of an xorshift hash. They are odd, so multiplying loses no bits.
_MIXERS = (0x2545F4914F6CDD1D, 0x5851F42D4C957F2D)
_MIXER_SHIFT = 31
# Puts the seed above any position that is added to the same bits.
_SEED_SHIFT = 40
# A residue is what is left where terms should cancel, as in 0.1 + 0.2 - 0.3. It is below this share
# of the largest number around, which is a few float64 rounding errors.
_RESIDUE = 2.0**-48


def is_rounded(tensor: torch.Tensor) -> torch.Tensor:
    """Which elements use over half of their dtype's digits. An exact result seldom does."""
    grid = torch.finfo(tensor.dtype).eps ** -0.5
    scaled: torch.Tensor = torch.frexp(tensor.double()).mantissa * 2 ** int(grid).bit_length()
    return scaled.isfinite() & (scaled != scaled.round())


def has_residue(tensor: torch.Tensor, size: float) -> bool:
    """Whether a nonzero element is below `size` of the largest. `is_rounded` misses a residue."""
    return bool(_is_below(tensor, size * max(_largest(tensor), 1)).any())


def moved(tensor: torch.Tensor, size: float) -> torch.Tensor:
    """A float64 tensor with each rounded element changed by up to `size` of itself."""
    return torch.where(is_rounded(tensor), tensor * (1 + size * _jitter(tensor, 1)), tensor)


def nudged(
    twin: torch.Tensor,
    real: torch.Tensor,
    operands: Sequence[torch.Tensor],
    log: ShadowLog,
    is_opaque: bool = False,
) -> torch.Tensor:
    """A step's float64 result, with the elements changed that it or the real step rounded.

    If `is_opaque`, any element that is no copy of an operand may have been rounded.
    """
    floats = [operand for operand in operands if operand.dtype == torch.float64]
    # A real step in float64 has no wider twin to show which of its results were rounded.
    is_opaque |= real.dtype == twin.dtype and any(is_rounded(operand).any() for operand in floats)
    scale = max(map(_largest, [twin, *floats]))
    is_residue = _is_below(twin, _RESIDUE * scale)
    changes = is_rounded(twin) | (twin != real) | is_residue | is_opaque
    for operand in floats:
        # An element that an operand has too was copied, not computed.
        changes &= ~torch.isin(twin.abs(), operand.abs())
    jitter = _jitter(twin, log.nudge, by_position=is_opaque)
    change = torch.where(is_residue, scale, twin) * jitter * log.nudge_size
    return torch.where(changes & twin.isfinite(), twin + change, twin)


def _jitter(tensor: torch.Tensor, seed: int, by_position: bool = False) -> torch.Tensor:
    """Noise from -1 to 1. Unless `by_position`, equal magnitudes get equal noise, so ties stay."""
    bits = tensor.abs().view(torch.int64) + (seed << _SEED_SHIFT)
    if by_position:
        bits = bits + torch.arange(bits.numel(), device=bits.device).view(bits.shape)
    for mixer in _MIXERS:
        bits = (bits ^ (bits >> _MIXER_SHIFT)) * mixer
    return bits.double() / float(INT64_END)


def _largest(tensor: torch.Tensor) -> float:
    return float(tensor.abs().nan_to_num(0, 0).max()) if tensor.numel() else 0.0


def _is_below(tensor: torch.Tensor, bound: float) -> torch.Tensor:
    return (tensor != 0) & (tensor.abs() < bound)
