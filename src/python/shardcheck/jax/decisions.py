"""The primitives whose results jump as their float operands change. See op/trace.h."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.core import JaxprEqn

from shardcheck.functions.ranks import Arrays
from shardcheck.functions.tracing import CLOSE_CALL
from shardcheck.jax.dtypes import integer_info, is_inexact, is_widened
from shardcheck.jax.jaxprs import operand_avals, result_avals
from shardcheck.jax.nudges import is_rounded

# What is smaller than this share of an array's largest element may be a zero that did not cancel.
_RESIDUE = CLOSE_CALL / 16

_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge", "eq_to", "lt_to", "le_to"}
_STEP_FUNCTIONS = {"ceil", "floor", "reduce_precision", "rem", "round", "sign"}


def is_decision(eqn: JaxprEqn) -> bool:
    operands = list(filter(is_widened, operand_avals(eqn)))
    if eqn.primitive.name in _STEP_FUNCTIONS:
        # The sign of a complex number is its direction.
        return any(jnp.issubdtype(aval.dtype, jnp.floating) for aval in operands)
    return bool(operands) and not all(map(is_widened, result_avals(eqn)))


def outcome(eqn: JaxprEqn, operands: Arrays, results: Arrays) -> Arrays:
    """What a decision decided, in a form that two precisions can be compared on."""
    if eqn.primitive.name == "rem":
        return [jnp.round((operands[0] - results[0]) / operands[1])]
    if eqn.primitive.name in _STEP_FUNCTIONS:
        return results
    return [r for r, var in zip(results, eqn.outvars, strict=True) if not is_widened(var.aval)]


@jax.jit
def differ(first: Arrays, second: Arrays) -> Any:
    """Whether two outcomes are not the same."""
    found = jnp.zeros((), bool)
    for a, b in zip(first, second, strict=True):
        if is_inexact(a):
            a, b = a.astype(jnp.float64), b.astype(jnp.float64)
        found |= jnp.any((a != b) & ((a == a) | (b == b)))
    return found


def is_undefined_cast(eqn: JaxprEqn, operands: Arrays) -> Any:
    """Where a float is cast to an integer dtype that cannot hold it."""
    dtype = result_avals(eqn)[0].dtype
    if eqn.primitive.name != "convert_element_type" or not jnp.issubdtype(dtype, jnp.integer):
        return False
    limits, whole = integer_info(dtype), jnp.trunc(operands[0].real.astype(jnp.float64))
    return ~((whole >= float(limits.min)) & (whole < float(limits.max + 1)))


def is_close_call(eqn: JaxprEqn, operands: Arrays, run: Callable[[Arrays], Sequence[Any]]) -> Any:
    """Whether rounding in float64 might turn the decision that `run` makes."""
    found = jnp.any(_may_turn(eqn, operands, list(map(_error_bound, operands)), run))
    for operand in operands:
        if operand.dtype == jnp.float64:
            found |= _has_residue(operand)
    return found


@jax.jit
def _error_bound(operand: Any) -> Any:
    """How far rounding may have moved each element."""
    if operand.dtype != jnp.float64:
        return jnp.zeros_like(operand)
    return jnp.where(is_rounded(operand), jnp.abs(operand) * CLOSE_CALL, 0.0)


@jax.jit
def _has_residue(operand: Any) -> Any:
    """Whether an element is like 0.1 + 0.2 - 0.3, which has too few digits for `is_rounded`."""
    sizes = jnp.where(jnp.isfinite(operand), jnp.abs(operand), 0.0)
    return jnp.any((sizes > 0) & (sizes < _RESIDUE * jnp.max(sizes, initial=1.0)))


def _may_turn(
    eqn: JaxprEqn, operands: Arrays, errors: Arrays, run: Callable[[Arrays], Sequence[Any]]
) -> Any:
    name, params = eqn.primitive.name, eqn.params
    if name in _COMPARISONS:
        return _near(operands[0], errors[0], operands[1], errors[1])
    if name in ("argmax", "argmin"):
        sign = 1 if name == "argmax" else -1
        values, axes = sign * operands[0], params["axes"]
        best = jnp.max(values, axes, keepdims=True)
        error = jnp.max(jnp.where(values == best, errors[0], 0), axes, keepdims=True)
        return _near(values, errors[0], best, error)
    if name == "sort":
        keys = zip(operands[: params["num_keys"]], errors, strict=False)
        found = [_neighbours(*key, params["dimension"]) for key in keys if is_widened(key[0])]
        return jnp.array([jnp.any(near) for near in found], bool)
    if name in ("top_k", "approx_top_k"):
        axis = params.get("axis", params.get("reduction_dimension", -1))
        sign = -1 if params.get("is_max_k", True) else 1
        return _neighbours(sign * operands[0], errors[0], axis)[..., : params["k"]]

    def moved(direction: int) -> Arrays:
        # The first operand grows as the others shrink, which moves a quotient most.
        changed = [
            x + jnp.sign(x) * error * (-direction if i else direction) if is_widened(x) else x
            for i, (x, error) in enumerate(zip(operands, errors, strict=True))
        ]
        if name == "rem":  # An exact multiple is a tie.
            is_tie = lax.rem(*operands) == 0
            changed = [jnp.where(is_tie, *pair) for pair in zip(operands, changed, strict=True)]
        return outcome(eqn, changed, run(changed))

    return differ(moved(1), moved(-1))


def _near(a: Any, a_error: Any, b: Any, b_error: Any) -> Any:
    return (a != b) & (jnp.abs(a - b) <= jnp.abs(a_error + b_error))


def _neighbours(values: Any, error: Any, axis: int) -> Any:
    """Whether each value is near the next larger one, in rising order along the last axis."""
    values, error = lax.sort((jnp.moveaxis(values, axis, -1), jnp.moveaxis(error, axis, -1)))
    return _near(values[..., :-1], error[..., :-1], values[..., 1:], error[..., 1:])
