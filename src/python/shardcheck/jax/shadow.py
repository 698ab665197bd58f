"""A JAX function's shadow: the jaxpr of its real dtypes, run in float64. See op/trace.h."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn  # type: ignore[attr-defined]
from jax.interpreters.partial_eval import dce_jaxpr

from shardcheck._core import DType, ShadowLog
from shardcheck.functions.arrays import JAX_X64_DTYPES
from shardcheck.functions.ranks import Arrays, Body
from shardcheck.jax import decisions
from shardcheck.jax.dtypes import float_info, is_inexact, is_widened, to_jax, widen
from shardcheck.jax.interpreter import Flags, Interpreter, Values, vary
from shardcheck.jax.jaxprs import (
    Aval,
    bind,
    operand_avals,
    result_avals,
    varying_axes,
)
from shardcheck.jax.nudges import MOVES, nudged, pack_nudge
from shardcheck.jax.staging import NEEDS_VALUES, ROUND_EVERY_STEP, stage

# The flags of `ShadowLog`.
_LOG_FLAGS = ("close_call", "strayed", "diverted", "undefined")
_FLOATS = (DType.float16, DType.bfloat16, DType.float32)

# These take a Python number with all its digits, so that `1 / 9` is a third of `1 / 3`. Others take
# it as the real run does, so that `x == 0.1` finds the same elements.
_ARITHMETIC = {"add", "div", "mul", "pow", "sub"}
# These have no float64 form: they work on bits, or run code that we cannot see.
_NO_FLOAT64 = {
    "bitcast_convert_type",
    "buffer_callback",
    "custom_partitioning",
    "ffi_call",
    "io_callback",
    "nextafter",
    "pallas_call",
    "pure_callback",
}
# These can make a tiny number from ordinary ones.
_UNDERFLOWING = {
    *("conv_general_dilated", "convert_element_type", "cumprod", "div", "dot_general", "erfc"),
    *("exp", "exp2", "integer_pow", "logistic", "mul", "pow", "reduce_prod", "square"),
}


def shadowed(body: Body, dtypes: Sequence[DType], log: ShadowLog) -> Body:
    """The shadow of `body` for real inputs of these dtypes, which reports to `log` on each run.

    It takes the inputs widened, and needs `jax.enable_x64(True)`. It compiles once for each shape.
    """
    is_x64 = jax.enable_x64.get_global() or any(dtype in JAX_X64_DTYPES for dtype in dtypes)

    def run(arrays: Arrays, nudge: Any) -> tuple[Arrays, Flags]:
        real = [array.astype(to_jax(dtype)) for array, dtype in zip(arrays, dtypes, strict=True)]
        with jax.enable_x64(is_x64):
            staged = stage(body, real)
        shadow = _Shadow(nudge)
        shadow.leak(staged.read)
        inputs = [
            _Twin(*pair) if is_widened(pair[1]) else pair[1]
            for pair in zip(arrays, real, strict=True)
        ]
        outputs = list(map(_wide, shadow.run(staged.jaxpr, inputs)))
        for dtype in _FLOATS:
            if to_jax(dtype) in shadow.dtypes:
                log.rounds_to(dtype)
        if not all(jnp.issubdtype(dtype, jnp.inexact) for dtype in staged.read):
            shadow.flag("diverted", shadow.flags["strayed"])
        return outputs, shadow.flags

    compiled = jax.jit(run, compiler_options=ROUND_EVERY_STEP)

    def report(flags: Flags) -> None:
        for name in _LOG_FLAGS:
            if flags[name]:
                setattr(log, name, True)
        for dtype in _FLOATS:
            if flags[dtype.name]:
                log.leak(dtype)

    # In a caller's program, which is compiled once, only callbacks reach the log on each run.
    @jax.jit
    def fetch_nudge() -> Any:
        return jax.pure_callback(lambda: pack_nudge(log), jax.ShapeDtypeStruct((2, 2), jnp.uint32))

    @jax.jit
    def send(flags: Flags) -> None:
        is_raised = jnp.any(jnp.stack(list(flags.values())))
        lax.cond(is_raised, lambda: jax.debug.callback(report, flags), lambda: None)

    def shadow_body(arrays: Arrays) -> Arrays:
        if any(isinstance(array, jax.core.Tracer) for array in arrays):
            outputs, flags = run(arrays, fetch_nudge())
            send(flags)
            return outputs
        try:
            outputs, flags = compiled(arrays, pack_nudge(log))
        except NEEDS_VALUES:
            outputs, flags = run(arrays, pack_nudge(log))
        report(flags)
        return outputs

    return shadow_body


class _Twin(NamedTuple):
    """A float array in the shadow and in the real run, which takes the shadow's decisions."""

    wide: Any
    real: Any


@dataclass(frozen=True)
class _Number:
    """A float literal, before it is rounded to the dtype of whatever uses it."""

    value: Any


def _wide(value: Any) -> Any:
    return value.wide if isinstance(value, _Twin) else value


def _real(value: Any) -> Any:
    return value.real if isinstance(value, _Twin) else value


def _twin_of(real: Any) -> Any:
    return _Twin(real.astype(widen(real.dtype)), real) if is_widened(real) else real


class _Shadow(Interpreter):
    def __init__(self, nudge: Any) -> None:
        """`nudge` is from `pack_nudge`, or None for no nudges."""
        super().__init__([*_LOG_FLAGS, *(dtype.name for dtype in _FLOATS)])
        self._nudge = nudge
        # The values that come from sizes and scalars alone, by their `id`.
        self._without_data: dict[int, Any] = {}
        # The float dtypes of the real run's results.
        self.dtypes: list[Any] = []

    def leak(self, dtypes: Any) -> None:
        for dtype in dtypes:
            if jnp.issubdtype(dtype, jnp.inexact) and widen(dtype) != dtype:
                self.flag(float_info(dtype).dtype.name, True)

    def constant(self, value: Any, aval: Aval) -> Any:
        if is_widened(aval) and (isinstance(value, jax.Array) or aval.shape):
            value = _twin_of(jnp.asarray(value, aval.dtype))
        elif is_widened(aval):
            value = _Number(value if isinstance(value, float | complex) else value.item())
        if not aval.shape:
            self._without_data[id(value)] = value
        return value

    def materialize(self, value: Any, aval: Aval, *, rounds: bool = True) -> Any:
        if not isinstance(value, _Number):
            return value
        with np.errstate(over="ignore"):
            real = np.asarray(value.value, aval.dtype)
        # A number beyond the real dtype's range, as -1e9 is in float16, is never kept.
        keeps = not rounds and np.isfinite(real) and real != 0
        wide = np.asarray(value.value if keeps else real, widen(aval.dtype))
        return _Twin(*(vary(part, varying_axes(aval)) for part in (wide, real)))

    def apply(self, eqn: JaxprEqn, operands: Values) -> Values:
        has_data = any(id(operand) not in self._without_data for operand in operands)
        results = self._apply(eqn, operands, has_data)
        if not has_data:
            self._without_data |= {id(result): result for result in results}
        return results

    def _apply(self, eqn: JaxprEqn, operands: Values, has_data: bool) -> Values:
        name = eqn.primitive.name
        if name in ("debug_callback", "debug_print"):
            return []
        if _keeps_value(eqn, operands):
            return operands
        operands = [
            self.materialize(operand, var.aval, rounds=name not in _ARITHMETIC)
            for operand, var in zip(operands, eqn.invars, strict=True)
        ]
        wide, real = list(map(_wide, operands)), list(map(_real, operands))
        if not any(map(is_widened, operand_avals(eqn) + result_avals(eqn))):
            return bind(eqn, real)
        if eqn.effects and name in _NO_FLOAT64:  # It must run only once.
            results = self._run(eqn, wide)
            pairs = zip(results, result_avals(eqn), strict=True)
            return [_Twin(x, x.astype(aval.dtype)) if is_widened(aval) else x for x, aval in pairs]

        real_results = bind(eqn, real)
        self.dtypes += [aval.dtype for aval in result_avals(eqn) if is_widened(aval)]
        is_decision = decisions.is_decision(eqn)
        if is_decision and not has_data:
            # A decision on sizes and scalars alone rounds alike in every trial. If that goes wrong
            # it is a fault, so the shadow must not mend it.
            return list(map(_twin_of, real_results))
        results = self._run(eqn, wide)
        if is_decision:
            self.flag("close_call", decisions.is_close_call(eqn, wide, partial(self._run, eqn)))
            self.flag("undefined", decisions.is_undefined_cast(eqn, real))
            outcomes = (
                decisions.outcome(eqn, wide, results),
                decisions.outcome(eqn, real, real_results),
            )
            self.flag("strayed", decisions.differ(*outcomes))
        if name in _UNDERFLOWING and is_widened(real_results[0]):
            is_tiny = jnp.abs(results[0]) < float(float_info(real_results[0].dtype).tiny)
            self.flag("strayed", is_tiny & (results[0] != _twin_of(real_results[0]).wide))
        if name not in MOVES:
            results = [
                self._nudged(*pair, wide) for pair in zip(results, real_results, strict=True)
            ]
        pairs = zip(results, real_results, strict=True)
        return [_Twin(*pair) if is_widened(pair[1]) else pair[0] for pair in pairs]

    def _run(self, eqn: JaxprEqn, operands: Arrays) -> Arrays:
        """In float64 if the primitive can, and else in its real dtypes."""
        if eqn.primitive.name not in _NO_FLOAT64:
            with contextlib.suppress(NotImplementedError, TypeError, ValueError):
                results = _run_wide(eqn, operands)
                if all(x.dtype == widen(x.dtype) for x in results if is_widened(x)):
                    return results
        avals = operand_avals(eqn)
        # Bits that are cast to a float lose nothing, as those of random numbers are.
        rounded = avals + result_avals(eqn) * (eqn.primitive.name != "bitcast_convert_type")
        self.leak(aval.dtype for aval in rounded if is_widened(aval))
        pairs = zip(operands, avals, strict=True)
        results = bind(eqn, [x.astype(aval.dtype) if is_widened(aval) else x for x, aval in pairs])
        return [_wide(_twin_of(result)) for result in results]

    def _nudged(self, result: Any, real: Any, operands: Arrays) -> Any:
        if self._nudge is None or not is_widened(result) or result.dtype != jnp.float64:
            return result
        # An operand of another type would pass its varying axes on.
        sources = [x for x in operands if jax.typeof(x) == jax.typeof(result)]
        return nudged(result, real, self._nudge, sources)


def _keeps_value(eqn: JaxprEqn, operands: Values) -> bool:
    match eqn.primitive.name:
        case "convert_element_type" | "pvary" if isinstance(operands[0], _Number):
            source, result = operand_avals(eqn)[0], result_avals(eqn)[0]
            return is_widened(result) and widen(source.dtype) == widen(result.dtype)
        case "reduce_precision":
            # `jax.checkpoint` rounds what it saves to the dtype that it has.
            own = float_info(operand_avals(eqn)[0].dtype)
            asked = eqn.params["exponent_bits"], eqn.params["mantissa_bits"]
            return bool(asked[0] >= own.nexp and asked[1] >= own.nmant)
    return False


def _run_wide(eqn: JaxprEqn, operands: Arrays) -> Arrays:
    changes: dict[str, Any] = {}
    for key, value in eqn.params.items():
        if isinstance(value, np.dtype):
            changes[key] = widen(value)
        elif isinstance(value, Jaxpr | ClosedJaxpr):
            changes[key] = _widen_combiner(value)
    if "precision" in eqn.params:
        # A product may name an algorithm of low precision, and may take float8 to a wider result.
        changes["precision"] = None
        operands = [
            x.astype(jnp.float64) if is_inexact(x) and not is_widened(x) else x for x in operands
        ]
    return bind(eqn, operands, **changes)


def _widen_combiner(jaxpr: Jaxpr) -> Jaxpr:
    """The function of scalars by which a scatter or a reduction combines its elements."""

    def combine(*wide: Any) -> Arrays:
        pairs = zip(wide, jaxpr.in_avals, strict=True)
        inputs = [_Twin(x, x.astype(aval.dtype)) if is_widened(aval) else x for x, aval in pairs]
        return list(map(_wide, _Shadow(None).run(jaxpr, inputs)))

    avals = [aval.update(dtype=widen(aval.dtype)) for aval in jaxpr.in_avals]
    widened, _ = dce_jaxpr(jax.make_jaxpr(combine)(*avals).jaxpr, True, instantiate=True)
    # The two classes are one since JAX 0.11.
    return widened if isinstance(jaxpr, Jaxpr) else ClosedJaxpr(widened, ())
