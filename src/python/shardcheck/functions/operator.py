"""The operator behind a Python function."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shardcheck._core import (
    Distribution,
    Kernel,
    MeshRun,
    Operator,
    Sampling,
    Schema,
    ShadowLog,
    Step,
    Tensor,
    Trace,
    explore,
    tensors_of,
)
from shardcheck.functions.arrays import JAX_X64_DTYPES, Library, arrays_in, to_tensor
from shardcheck.functions.literals import literals_of
from shardcheck.functions.ranks import Arrays, Body, Layouts, RankError, Ranks, Unsupported
from shardcheck.functions.template import ArgumentTemplate
from shardcheck.functions.tracing import Shadowing, Tracing
from shardcheck.values import Call


@dataclass(frozen=True)
class Function:
    """A function with its arguments' template. It can be pickled if the function can."""

    function: Callable[..., Any]
    template: ArgumentTemplate

    @property
    def schema(self) -> Schema:
        named = (
            self.function.func if isinstance(self.function, functools.partial) else self.function
        )
        return Schema.parse(self.template.schema(getattr(named, "__name__", type(named).__name__)))

    @property
    def library(self) -> Library:
        return self.template.kinds[0].library

    def arrays(self, inputs: Sequence[Tensor]) -> list[Any]:
        return [kind.make(tensor) for kind, tensor in zip(self.template.kinds, inputs, strict=True)]

    def apply(self, call: Call, arrays: Sequence[Any]) -> list[Any]:
        return list(arrays_in(self.template.apply(self.function, call, arrays)))


class FunctionOperator(Operator):
    """Each rank calls the function on its own."""

    def __init__(self, function: Function, tracing: Tracing | None) -> None:
        super().__init__(function.schema)
        self.function = function
        self._tracing = tracing
        self.examples: list[Call] = []
        self._bodies: dict[str, Body] = {}
        # Set if this operator is the float64 shadow of another.
        self._shadowing: Shadowing | None = None

    def bind(self, call: Call) -> Kernel:
        return Kernel.of_function(functools.partial(self._run, self._body_for(call)))

    def sample(self, sampling: Sampling) -> list[Call]:
        return explore(self, sampling, declared=self.examples, is_anchor=True)

    def trace(self, call: Call, inputs: Sequence[Tensor]) -> Trace:
        steps: list[Step] = []
        if tracing := self._tracing:

            def record(arrays: Arrays) -> Arrays:
                steps[:] = tracing.trace(self._body_for(call), arrays)
                return []

            # A function that cannot be traced is opaque, as one with `torch.cond` is.
            with contextlib.suppress(Exception), tracing.context():
                self._run(record, inputs)
        return Trace(steps, literals_of(self.function.function))

    def shadow(self, log: ShadowLog) -> Operator | None:
        if self._tracing is None:
            return None
        shadow = self._copy()
        shadow._shadowing = self._tracing.shadow(log)
        return shadow

    def _copy(self) -> "FunctionOperator":
        return FunctionOperator(self.function, self._tracing)

    def _body_for(self, call: Call) -> Body:
        """The same object for the same call, so that JAX compiles it once."""
        key = repr(call)
        if key not in self._bodies:
            body: Body = functools.partial(self.function.apply, call)
            if self._shadowing:
                body = self._shadowing(body, [spec.dtype for spec in tensors_of(call)])
            self._bodies[key] = body
        return self._bodies[key]

    def _run(self, body: Body, inputs: Sequence[Tensor]) -> list[Tensor]:
        with self._running(inputs):
            return list(map(to_tensor, body(self.function.arrays(inputs))))

    @contextlib.contextmanager
    def _running(self, inputs: Sequence[Tensor]) -> Iterator[None]:
        """Turns on JAX's x64 mode for 64-bit inputs and for a shadow, which it would cut to 32."""
        with contextlib.ExitStack() as stack:
            if self._shadowing and self._tracing:
                stack.enter_context(self._tracing.context())
            kinds = zip(self.function.template.kinds, inputs, strict=True)
            dtypes = [tensor.dtype for kind, tensor in kinds if kind.library == "jax"]
            if dtypes and (self._shadowing or any(dtype in JAX_X64_DTYPES for dtype in dtypes)):
                stack.enter_context(sys.modules["jax"].enable_x64(True))
            yield


class CollectiveOperator(FunctionOperator):
    """The ranks call the function together. Its full result is what one rank alone computes."""

    def __init__(self, function: Function, tracing: Tracing | None, ranks: Ranks) -> None:
        super().__init__(function, tracing)
        self._ranks = ranks

    def _copy(self) -> FunctionOperator:
        return CollectiveOperator(self.function, self._tracing, self._ranks)

    def _run(self, body: Body, inputs: Sequence[Tensor]) -> list[Tensor]:
        try:
            return self._run_on((1,) * self._ranks.axes.count, [body], [inputs])[0]
        except RankError as error:
            raise error.cause from None

    def distribute(self, given: Distribution) -> Callable[[MeshRun], None]:
        def run_mesh(run: MeshRun) -> None:
            if len(given.mesh) != self._ranks.axes.count:
                return run.decline(
                    f"the function needs a mesh of {self._ranks.axes.count} dimensions"
                )
            inputs = run.inputs
            calls = [given.localize(rank) or given.call for rank in range(len(inputs))]
            bodies = list(map(self._body_for, calls))
            try:
                run.outputs = self._run_on(given.mesh, bodies, inputs, given.rule.inputs)
            except Unsupported as error:
                run.decline(str(error))
            except RankError as error:
                run.fail(str(error))
            return None

        return run_mesh

    def _run_on(
        self,
        mesh: tuple[int, ...],
        bodies: Sequence[Body],
        inputs: Sequence[Sequence[Tensor]],
        layouts: Layouts | None = None,
    ) -> list[list[Tensor]]:
        with self._running(inputs[0]):
            outputs = self._ranks.run(
                mesh, bodies, list(map(self.function.arrays, inputs)), layouts
            )
            return [list(map(to_tensor, arrays)) for arrays in outputs]
