"""A JAX function's jaxpr as the steps of a trace. See op/trace.h."""

import functools
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src.source_info_util import Scope, is_user_filename, user_frames
from jax.extend.core import Jaxpr, JaxprEqn

from shardcheck._core import CLOSED_OVER, DType, Step, Tensor, TensorSpec
from shardcheck.functions.ranks import Arrays, Body
from shardcheck.functions.tracing import SMALL_CONSTANT
from shardcheck.jax import jaxprs
from shardcheck.jax.dtypes import from_jax, to_jax
from shardcheck.jax.jaxprs import Aval, bind, callee, result_avals, scan_operands, while_operands
from shardcheck.jax.staging import stage
from shardcheck.values import INT64_END, Call, Value, leaves

_PACKAGE = str(Path(__file__).parents[1])
# A number that passes through these is still that number.
_KEEPS_NUMBER = {"broadcast_in_dim", "convert_element_type", "pvary"}


def trace(body: Body, arrays: Arrays) -> list[Step]:
    """The steps of `body(arrays)`, with the body of each call, branch and loop in them once.

    A loop has a step of its own before its body, and a loop or a branch has one after it, which
    join the values that meet there.
    """
    jaxpr = stage(body, arrays).jaxpr
    flat = _Flattener(len(arrays))
    flat.inline(jaxpr, [_Tensor(aval, i) for i, aval in enumerate(jaxpr.in_avals)], _Location())
    return flat.steps


@dataclass(frozen=True)
class _Tensor:
    aval: Aval
    number: int = CLOSED_OVER
    # Set if it depends on no input. Most constants are large, and are never computed.
    compute: Callable[[], Any] | None = None
    # If so, `compute` gives the one value of all its elements.
    is_number: bool = False

    def values(self) -> Any:
        assert self.compute
        values = self.compute()
        return values if values.shape == self.aval.shape else np.full(self.aval.shape, values)

    def argument(self) -> Value:
        spec = _spec(self.aval)
        is_few = self.is_number or math.prod(spec.shape) <= SMALL_CONSTANT
        if not self.compute or not is_few or not _is_numeric(self.aval):
            return spec
        values = np.asarray(self.compute()).astype(to_jax(spec.dtype))
        if values.ndim == 0 and _is_real(self.aval):
            return values.item()  # type: ignore[no-any-return]
        if values.shape != spec.shape:
            return spec
        if spec.dtype == DType.bfloat16:  # NumPy cannot export it.
            return TensorSpec.fixed(Tensor.of(spec.dtype, spec.shape, values.ravel().tolist()))
        return TensorSpec.fixed(Tensor.from_array(values))


@dataclass(frozen=True)
class _Location:
    scopes: tuple[str, ...] = ()
    file: str = ""
    line: int = 0
    # JAX traces its own functions once, so their equations name the line that called them first.
    is_library: bool = False

    def of(self, eqn: JaxprEqn) -> "_Location":
        names = [item.name for item in eqn.source_info.name_stack.stack if isinstance(item, Scope)]
        location = replace(self, scopes=(*self.scopes, *names))
        for frame in () if self.is_library else user_frames(eqn.source_info.traceback):
            if not frame.file_name.startswith(_PACKAGE):
                return replace(location, file=frame.file_name, line=frame.start_line)
        return location


class _Flattener:
    def __init__(self, inputs: int) -> None:
        self.steps: list[Step] = []
        self._numbers = itertools.count(inputs)

    def inline(
        self, jaxpr: Jaxpr, operands: Sequence[_Tensor], location: _Location
    ) -> list[_Tensor]:
        return jaxprs.evaluate(
            jaxpr, operands, _constant, lambda eqn, xs: self._equation(eqn, xs, location.of(eqn))
        )

    def _equation(
        self, eqn: JaxprEqn, operands: list[_Tensor], location: _Location
    ) -> list[_Tensor]:
        name, params = eqn.primitive.name, eqn.params

        def join(tensors: Sequence[_Tensor], atoms: Sequence[Any]) -> list[_Tensor]:
            return self._step(eqn, {"operands": list(tensors)}, atoms, location)

        if call := callee(eqn, operands):
            file = call[0].debug_info.func_filename
            is_library = name == "jit" and not (file and is_user_filename(file))
            return self.inline(
                *call, replace(location, is_library=location.is_library or is_library)
            )
        match name:
            case "cond":
                ends = [
                    self.inline(branch, operands[1:], location) for branch in params["branches"]
                ]
                return join([operands[0], *itertools.chain(*ends)], eqn.outvars)
            case "scan":
                constants, *_ = scan_operands(eqn, operands)
                state = join(operands, params["jaxpr"].invars[len(constants) :])
                return join(self.inline(params["jaxpr"], constants + state, location), eqn.outvars)
            case "while":
                test_constants, body_constants, _ = while_operands(eqn, operands)
                state = join(operands, eqn.outvars)
                test = self.inline(params["cond_jaxpr"], test_constants + state, location)
                ends_ = self.inline(params["body_jaxpr"], body_constants + state, location)
                return join(test + ends_, eqn.outvars)
            case "shard_map":
                shards = [
                    whole if whole.aval.shape == var.aval.shape else join([whole], [var])[0]
                    for whole, var in zip(operands, params["jaxpr"].invars, strict=True)
                ]
                ends_ = self.inline(params["jaxpr"], shards, location)
                return [join([end], [var])[0] for end, var in zip(ends_, eqn.outvars, strict=True)]
            case "pvary":
                return operands
        if name in _KEEPS_NUMBER and operands[0].is_number and _is_real(operands[0].aval):
            (aval,) = result_avals(eqn)
            with np.errstate(all="ignore"):
                number = np.asarray(operands[0].compute()).astype(aval.dtype)  # type: ignore[misc]
            return [_Tensor(aval, compute=lambda: number, is_number=True)]
        results = self._step(eqn, _named(eqn, operands), eqn.outvars, location)
        if eqn.effects or not all(operand.compute for operand in operands):
            return results
        values = functools.cache(lambda: _evaluate(eqn, operands))
        return [
            replace(result, compute=lambda i=i: values()[i], is_number=not result.aval.shape)  # type: ignore[misc]
            for i, result in enumerate(results)
        ]

    def _step(
        self, eqn: JaxprEqn, operands: dict[str, Any], atoms: Sequence[Any], location: _Location
    ) -> list[_Tensor]:
        numbers: list[int] = []

        def argument(item: _Tensor | list[_Tensor]) -> Value:
            if isinstance(item, list):
                return list(map(argument, item))
            if isinstance(value := item.argument(), TensorSpec):
                numbers.append(item.number)
            return value

        call: Call = {name: argument(item) for name, item in operands.items()}
        for name, param in eqn.params.items():
            if None not in leaves(value := _parameter(param)):
                call.setdefault(name, value)
        specs = [_spec(atom.aval) for atom in atoms]
        where = ".".join(location.scopes), location.file, location.line
        self.steps.append(Step(f"lax.{eqn.primitive.name}", call, numbers, specs, *where))
        return [_Tensor(atom.aval, next(self._numbers)) for atom in atoms]


def _constant(value: Any, aval: Aval) -> _Tensor:
    if isinstance(value, jax.core.Tracer) or not _is_numeric(aval):
        return _Tensor(aval)
    return _Tensor(aval, compute=lambda: np.asarray(value, aval.dtype), is_number=not aval.shape)


def _evaluate(eqn: JaxprEqn, operands: Sequence[_Tensor]) -> list[Any]:
    """At once, outside any `jit` or `shard_map` that the caller is in."""
    values = [operand.values() for operand in operands]
    unplaced = {key: None for key in ("sharding", "out_sharding") if key in eqn.params}
    with jax.core.eval_context(), jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), ())):
        return bind(eqn, values, **unplaced)


def _is_numeric(aval: Aval) -> bool:
    """Random keys and tokens are not."""
    return isinstance(getattr(aval, "dtype", None), np.dtype)


def _is_real(aval: Aval) -> bool:
    return _is_numeric(aval) and aval.dtype.kind != "c"


def _spec(aval: Aval) -> TensorSpec:
    if not hasattr(aval, "dtype"):  # A token.
        return TensorSpec((), DType.bool)
    return TensorSpec(aval.shape, from_jax(aval.dtype))


def _named(eqn: JaxprEqn, operands: list[_Tensor]) -> dict[str, Any]:
    """The operands by their names in `jax.lax`. The last name takes all that remain."""
    function = getattr(jax.lax, eqn.primitive.name.replace("-", "_"), None)
    parameters = [
        parameter
        for parameter in (inspect.signature(function).parameters.values() if function else ())
        if parameter.default is parameter.empty and parameter.name not in eqn.params
    ][: len(operands)]
    names = [parameter.name for parameter in parameters] or list("xyz"[: len(operands)])
    named: dict[str, Any] = dict(zip(names, operands, strict=False))
    if len(operands) > len(names):
        named[names[-1]] = operands[len(names) - 1 :]
    return named


def _parameter(param: Any) -> Value:
    """None stands for what a call cannot hold, such as a jaxpr or a sharding."""
    if isinstance(param, np.generic):
        param = param.item()
    if isinstance(param, np.dtype):
        return from_jax(param)
    if isinstance(param, list | tuple):
        return list(map(_parameter, param))
    if type(param) is int and abs(param) >= INT64_END:
        return None
    return param if type(param) in (bool, int, float, str) else None
