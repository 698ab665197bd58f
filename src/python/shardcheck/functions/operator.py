"""The operator behind a Python function."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shardcheck._core import (
    Distribution,
    DType,
    Kernel,
    MeshRun,
    Operator,
    Sampling,
    Schema,
    Tensor,
    explore,
)
from shardcheck.functions.arrays import Library, arrays_in, to_tensor
from shardcheck.functions.ranks import Body, Layouts, RankError, Ranks, Unsupported
from shardcheck.functions.template import Template
from shardcheck.values import Call

_WIDE = (DType.int64, DType.float64, DType.complex128)


@dataclass(frozen=True)
class Function:
    """A function with its arguments' template. It can be pickled if the function can."""

    function: Callable[..., Any]
    template: Template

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

    @contextlib.contextmanager
    def precision_for(self, inputs: Sequence[Tensor]) -> Iterator[None]:
        """JAX would quietly halve 64-bit inputs, and a rerun in float64 would tell nothing."""
        pairs = zip(self.template.kinds, inputs, strict=True)
        is_wide = any(kind.library == "jax" and tensor.dtype in _WIDE for kind, tensor in pairs)
        with sys.modules["jax"].enable_x64(True) if is_wide else contextlib.nullcontext():
            yield


class FunctionOperator(Operator):
    """Each rank calls the function on its own."""

    def __init__(self, function: Function) -> None:
        super().__init__(function.schema)
        self.function = function
        self.examples: list[Call] = []

    def bind(self, call: Call) -> Kernel:
        return Kernel.of_function(functools.partial(self.run, call))

    def sample(self, sampling: Sampling) -> list[Call]:
        return explore(self, sampling, declared=self.examples)

    def run(self, call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
        with self.function.precision_for(inputs):
            return list(map(to_tensor, self.function.apply(call, self.function.arrays(inputs))))


class CollectiveOperator(FunctionOperator):
    """The ranks call the function together. Its full result is what one rank alone computes."""

    def __init__(self, function: Function, ranks: Ranks) -> None:
        super().__init__(function)
        self._ranks = ranks
        self._bodies: dict[str, Body] = {}

    def run(self, call: Call, inputs: Sequence[Tensor]) -> list[Tensor]:
        try:
            return self._run_on((1,) * self._ranks.axes.count, [call], [inputs])[0]
        except RankError as error:
            raise error.cause from None

    def distribute(self, given: Distribution) -> Callable[[list[Tensor], MeshRun], None]:
        def run_mesh(full: list[Tensor], run: MeshRun) -> None:
            if len(given.mesh) != self._ranks.axes.count:
                return run.decline(
                    f"the function needs a mesh of {self._ranks.axes.count} dimensions"
                )
            inputs = run.inputs
            calls = [given.localize(rank) or given.call for rank in range(len(inputs))]
            try:
                run.outputs = self._run_on(given.mesh, calls, inputs, given.rule.inputs)
            except Unsupported as error:
                run.decline(str(error))
            except RankError as error:
                run.fail(str(error))
            return None

        return run_mesh

    def _run_on(
        self,
        mesh: tuple[int, ...],
        calls: Sequence[Call],
        inputs: Sequence[Sequence[Tensor]],
        layouts: Layouts | None = None,
    ) -> list[list[Tensor]]:
        bodies = [
            self._bodies.setdefault(repr(call), functools.partial(self.function.apply, call))
            for call in calls
        ]
        with self.function.precision_for(inputs[0]):
            outputs = self._ranks.run(
                mesh, bodies, list(map(self.function.arrays, inputs)), layouts
            )
            return [list(map(to_tensor, arrays)) for arrays in outputs]
