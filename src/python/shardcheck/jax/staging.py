"""The jaxpr of a function, also of one in which Python reads the arrays' values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax._src.interpreters.partial_eval import const_fold_rules, lower_jaxpr2
from jax.extend.core import (
    Jaxpr,
    Primitive,
    concrete_or_error,
    primitives,
    set_current_trace,
    take_current_trace,
)

from shardcheck.functions.ranks import Arrays, Body

# What a function raises if it needs the value of an array that is abstract.
NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)

# Compiler options. XLA would skip roundings to 16 bits, and not the same ones in each program.
ROUND_EVERY_STEP: dict[str, Any] = {"xla_allow_excess_precision": False}

# JAX rounds a Python number to the array's dtype as it traces, and a shadow needs all of `1 / n`.
# So the cast stays in the jaxpr while this is set. It is local to a thread, and part of the key of
# `jit`'s caches, so no other trace changes.
_keeps_casts = jax.make_user_context(False)
_fold_cast = const_fold_rules[primitives.convert_element_type_p]
const_fold_rules[primitives.convert_element_type_p] = lambda *args: (
    None if _keeps_casts.value else _fold_cast(*args)
)


@dataclass(frozen=True)
class Staged:
    jaxpr: Jaxpr
    # The dtypes of the arrays that Python read. What it made of them is constant in the jaxpr.
    read: frozenset[Any] = frozenset()


def stage(body: Body, arrays: Arrays) -> Staged:
    """If Python branches on values, the jaxpr is the path that it takes for those of `arrays`."""
    with _keeps_casts(True):
        try:
            return Staged(_jaxpr(lambda *inputs: body(inputs), arrays))
        except NEEDS_VALUES:
            return _stage_while_running(body, arrays)


def _jaxpr(function: Callable[..., Arrays], arrays: Arrays) -> Jaxpr:
    jaxpr = jax.make_jaxpr(function)(*arrays)
    # A high primitive, such as `frexp`, stands for others, and is tied to its operands' dtypes.
    return lower_jaxpr2(jaxpr) if jaxpr.is_high else jaxpr


def _stage_while_running(body: Body, arrays: Arrays) -> Staged:
    read: set[Any] = set()
    with take_current_trace() as running:
        pass

    def run_and_stage(*inputs: Any) -> Arrays:
        with take_current_trace() as staging:
            trace = _RunAndStageTrace(running, staging, read)
        with set_current_trace(trace):
            outputs = body(
                [_RunAndStageTracer(trace, *pair) for pair in zip(arrays, inputs, strict=True)]
            )
        return [_parts(output)[1] for output in outputs]

    return Staged(_jaxpr(run_and_stage, arrays), frozenset(read))


class _RunAndStageTrace(jax.core.Trace):
    """Runs each primitive, and stages it too."""

    def __init__(self, running: Any, staging: Any, read: set[Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.running, self.staging, self.read = running, staging, read

    def stage_value(self, val: Any) -> Any:
        return val

    def process_primitive(self, primitive: Primitive, tracers: Any, params: Any, /) -> Any:
        parts = list(map(_parts, tracers))
        with set_current_trace(self.running):
            values = primitive.bind(*(value for value, _ in parts), **params)
        with set_current_trace(self.staging):
            staged = primitive.bind(*(staged for _, staged in parts), **params)
        if not primitive.multiple_results:
            return _RunAndStageTracer(self, values, staged)
        return [_RunAndStageTracer(self, *pair) for pair in zip(values, staged, strict=True)]

    def process_custom_jvp_call(self, _: Any, fun: Any, *rest: Any, **options: Any) -> Any:
        """Any derivative has been taken by now. The operands come last, after the rules."""
        with set_current_trace(self):
            return fun.call_wrapped(*rest[-1])

    process_custom_vjp_call = process_custom_jvp_call


def _reader(convert: Callable[..., Any]) -> Callable[..., Any]:
    def read(self: "_RunAndStageTracer", *args: Any, **options: Any) -> Any:
        return convert(self.to_concrete_value(), *args, **options)

    return read


class _RunAndStageTracer(jax.core.Tracer):  # type: ignore[type-arg]
    def __init__(self, trace: _RunAndStageTrace, value: Any, staged: Any) -> None:
        super().__init__(trace, jax.typeof(staged))
        self.value, self.staged = value, staged

    def to_concrete_value(self) -> Any:
        self._trace.read.add(self.dtype)
        with set_current_trace(self._trace.running):
            return np.asarray(concrete_or_error(None, self.value))

    __array__ = _reader(np.asarray)
    __complex__ = _reader(complex)
    __float__ = _reader(float)
    tolist = _reader(np.ndarray.tolist)


def _parts(array: Any) -> tuple[Any, Any]:
    return (array.value, array.staged) if isinstance(array, _RunAndStageTracer) else (array, array)
