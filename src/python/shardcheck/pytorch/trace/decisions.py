"""Steps whose results jump as their float operands change, so that rounding can flip them."""

import math
from functools import partial
from typing import Any

import torch

from shardcheck.functions.tracing import CLOSE_CALL
from shardcheck.pytorch.trace.mode import OpCall, tensors_in
from shardcheck.pytorch.trace.nudges import has_residue, moved

_COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
# The decisions with float results. Any step that makes integers or bools of floats is one too.
_STEP_FUNCTIONS = frozenset(
    {"ceil", "floor", "floor_divide", "fmod", "frac", "heaviside", "histc", "remainder", "round"}
    | {"sgn", "sign", "trunc", "hardshrink", "threshold"}
    | {f"{name}_backward" for name in ("hardshrink", "hardtanh", "leaky_relu", "threshold")}
)
_FINITENESS = frozenset(
    {"isinf", "isnan", "isneginf", "isposinf", "_amp_foreach_non_finite_check_and_unscale"}
)
# Floats that differ by more than this, when their operands move by `CLOSE_CALL`, have jumped.
_JUMP = CLOSE_CALL * 2**10


def is_decision(call: OpCall, result: Any) -> bool:
    if not any(tensor.is_floating_point() for tensor in call.tensors()):
        return False
    if call.name in _STEP_FUNCTIONS or call.name in _FINITENESS:
        return True
    if call.kwargs.get("rounding_mode") or type(result) is bool:
        return True
    # A cast to float8 jumps too, as it is meant to quantise.
    return any(
        not (tensor.is_floating_point() or tensor.is_complex()) or tensor.itemsize == 1
        for tensor in tensors_in(result)
    )


def looks_for_overflow(call: OpCall) -> bool:
    """Whether the step is like `isinf(x)` or `x != x`, which ask about the real dtype's range."""
    if call.name not in ("eq", "ne"):
        return call.name in _FINITENESS
    x, other = call.args
    return other is x or (isinstance(other, float) and math.isinf(other))


def with_real_scalars(wide: OpCall, real: OpCall) -> OpCall:
    """`x == 0.1` compares with 0.1 as the dtype of `x` holds it, and so must the shadow."""
    if real.name not in _COMPARISONS or not real.args[0].is_floating_point():
        return wide
    dtype = real.args[0].dtype
    return wide.map(
        lambda x: torch.tensor(float(x), dtype=dtype).item() if isinstance(x, int | float) else x
    )


def is_close_call(wide: OpCall) -> bool:
    """Whether rounding in float64 might turn the decision. It leaves the operands as they are."""
    if any(has_residue(t, CLOSE_CALL) for t in wide.tensors() if t.dtype == torch.float64):
        return True
    up, down = (wide.map(partial(_moved, size)).run() for size in (CLOSE_CALL, -CLOSE_CALL))
    return differ(up, down, _JUMP)


def _moved(size: float, value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return moved(value, size) if value.dtype == torch.float64 else value.clone()


def differ(one: Any, other: Any, tolerance: float) -> bool:
    """Whether two results of a step differ: floats by more than `tolerance`, others at all."""
    if isinstance(one, list | tuple):
        return any(differ(a, b, tolerance) for a, b in zip(one, other, strict=True))
    if not isinstance(one, torch.Tensor):
        return bool(one != other)
    if one.shape != other.shape:
        return True
    if not one.is_floating_point():
        return not torch.equal(one, other)
    return not torch.allclose(one.double(), other.double(), tolerance, tolerance, equal_nan=True)


def _source_of_cast(call: OpCall, result: Any) -> torch.Tensor | None:
    """The floats that the step casts to integers, if it does."""
    if call.name not in ("_to_copy", "copy") or result.is_floating_point() or result.is_complex():
        return None
    source = call.tensors()[-1]
    return source if source.is_floating_point() and result.dtype != torch.bool else None


def restores_integers(wide: OpCall, result: Any) -> bool:
    """Whether the step casts floats to integers that, without rounding, are whole already."""
    source = _source_of_cast(wide, result)
    return source is not None and torch.equal(source, source.round())


def is_undefined_cast(call: OpCall, result: Any) -> bool:
    """Whether a float was cast to an integer dtype that cannot hold it."""
    source = _source_of_cast(call, result)
    if source is None:
        return False
    limits = torch.iinfo(result.dtype)
    whole = source.double().trunc()
    return not ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all()
