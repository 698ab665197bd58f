"""The function or operator that `discover` and `check` are given, and the library that runs it."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from shardcheck import _core, jobs
from shardcheck._core import InputError, Operator, Registry, Rejected, TensorSpec
from shardcheck.functions.operator import CollectiveOperator, Function, FunctionOperator
from shardcheck.functions.ranks import Axes
from shardcheck.functions.template import ArgumentTemplate
from shardcheck.functions.tracing import Tracing
from shardcheck.messages import quietly
from shardcheck.pytorch.threads.lock import exclusively
from shardcheck.values import Call, Value

FunctionOrOperator: TypeAlias = Callable[..., Any] | str

# The ranges of inputs on which a function is tried for collectives, from any values to all ones.
# It may refuse an input before it reaches a collective, as a loss refuses negative labels.
_TRIED_RANGES = (None, (0.0, 1.0), (0.0, 0.0), (1.0, 1.0))


@dataclass(frozen=True)
class Target:
    """An operator of `torch.ops` by its name, or else a function. It can be pickled."""

    name: str
    # The example call as JSON, if there is one.
    args: str | None
    function: Function | None = None
    # Set if the function contains collectives.
    axes: Axes | None = None

    def run(self, job: str) -> str:
        with self._operator() as op:
            return jobs.run(job, Registry.of([op.name], lambda _: op))

    def failure_on(self, bounds: tuple[float, float] | None) -> str | None:
        """Why the example fails, if it does, with its free inputs within `bounds`."""
        try:
            self._outputs_on(bounds)
        except Rejected as rejection:
            return str(rejection)
        return None

    def example_outputs(self) -> list[_core.Tensor]:
        """Those of one run on inputs that the example takes. Raises `Rejected` if none is found."""
        for bounds in _TRIED_RANGES[1:]:
            with contextlib.suppress(Rejected):
                return self._outputs_on(bounds)
        return self._outputs_on(None)

    def _outputs_on(self, bounds: tuple[float, float] | None) -> list[_core.Tensor]:
        with self._operator() as op:
            (call,) = self._examples(op.schema)
            inputs = _core.probe_values({name: _within(v, bounds) for name, v in call.items()})
            return quietly(lambda: op.bind(call).run(inputs))

    def _examples(self, schema: _core.Schema) -> list[Call]:
        return [schema.bind(_core.parse_args(self.args, "the example"))] if self.args else []

    @contextlib.contextmanager
    def _operator(self) -> Iterator[Operator]:
        with contextlib.ExitStack() as stack:
            if self.function is None or self.function.library == "torch":
                # Or it would see the process groups and generators of another thread's ranks.
                stack.enter_context(exclusively())
            if self.function is None:
                from shardcheck.pytorch.operators import TorchOperator

                op: TorchOperator | FunctionOperator = TorchOperator(self.name)
            elif self.axes is None:
                op = FunctionOperator(self.function, _tracing_of(self.function))
            else:
                op = stack.enter_context(_on_ranks(self.function, self.axes))
            op.examples = self._examples(op.schema)
            yield op


def resolve_target(
    target: FunctionOrOperator,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axes: Axes,
    collectives: bool | None,
) -> Target:
    """If `collectives` is None, a function has them if it fails for want of a mesh."""
    if isinstance(target, str) or "torch" in sys.modules:
        jobs.require_torch()
        from shardcheck.pytorch.examples import operator_and_call

        if found := operator_and_call(target, args, kwargs):
            name, example = found
            return Target(name, None if example is None else _core.args_to_json(example))
    if not callable(target):
        raise InputError(f"expected a function or an operator, not {type(target).__name__}")

    template, call = ArgumentTemplate.of(target, args, kwargs)
    function = Function(target, template)
    alone = Target(function.schema.name, _core.args_to_json(call), function)
    if collectives is None:
        collectives = function.library != "numpy" and needs_mesh(alone, axes)
    return replace(alone, axes=axes) if collectives else alone


def takes_keyword(target: FunctionOrOperator, name: str) -> bool:
    """Whether a parameter has this name. For `torch.isclose` and its like, the schema tells."""
    if isinstance(target, str) or "torch" in sys.modules:
        from shardcheck.pytorch.examples import schemas_behind

        if schemas := schemas_behind(target):
            return any(p.name == name for schema in schemas for p in schema.parameters)
    try:
        return name in inspect.signature(getattr(target, "forward", target)).parameters  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False


def needs_mesh(alone: Target, axes: Axes) -> bool:
    """Whether the function gets further in a mesh than `alone`.

    If both runs fail, this chooses whose error the user sees.
    """
    on_mesh = replace(alone, axes=axes)
    is_jax = alone.function is not None and alone.function.library == "jax"
    for bounds in _TRIED_RANGES:
        if (failure := alone.failure_on(bounds)) is None:
            return False
        if (mesh_failure := on_mesh.failure_on(bounds)) is None:
            return True
        # JAX traces a function in a mesh, which can stop one that needs none at an earlier line.
        got_further = "axis name" in failure if is_jax else failure not in mesh_failure
        if got_further:
            return True
    return False


def _within(value: Value, bounds: tuple[float, float] | None) -> Value:
    if isinstance(value, TensorSpec) and value.range is None and value.values is None:
        return TensorSpec(value.shape, value.dtype, bounds)
    return value


def _tracing_of(function: Function) -> Tracing | None:
    """None for NumPy's arrays, and for those of several libraries: such a function is opaque."""
    libraries = {kind.library for kind in function.template.kinds}
    if libraries == {"torch"}:
        from shardcheck.pytorch.trace import mode, shadow, tracer

        return Tracing(tracer.trace, lambda log: shadow.Shadow(log).of, mode.eagerly)
    if libraries == {"jax"}:
        from shardcheck.jax.shadow import shadowed
        from shardcheck.jax.tracing import trace

        return Tracing(
            trace, lambda log: functools.partial(shadowed, log=log), contextlib.nullcontext
        )
    return None


@contextlib.contextmanager
def _on_ranks(function: Function, axes: Axes) -> Iterator[CollectiveOperator]:
    if function.library == "torch":
        from shardcheck.pytorch.ranks import ThreadOperator, ThreadRanks

        with contextlib.closing(ThreadRanks(axes)) as threads:
            yield ThreadOperator(function, _tracing_of(function), threads)
    elif function.library == "jax":
        from shardcheck.jax.ranks import JaxRanks

        with contextlib.closing(JaxRanks(axes)) as ranks:
            yield CollectiveOperator(function, _tracing_of(function), ranks)
    else:
        raise InputError("collectives need PyTorch or JAX arrays")
