"""What `discover` and `check` are given, as something that runs jobs in any process."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shardcheck import _core, jobs
from shardcheck._core import InputError, Operator, Registry, Rejected
from shardcheck.functions.operator import CollectiveOperator, Function, FunctionOperator
from shardcheck.functions.ranks import Axes, Ranks
from shardcheck.functions.template import Template
from shardcheck.values import Call


@dataclass(frozen=True)
class Subject:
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

    def accepts_example(self) -> bool:
        with self._operator() as op:
            (call,) = self._examples(op.schema)
            try:
                jobs.quietly(lambda: op.bind(call).run(_core.probe_values(call)))
            except Rejected:
                return False
            return True

    def _examples(self, schema: _core.Schema) -> list[Call]:
        return [schema.bind(_core.parse_args(self.args, "the example"))] if self.args else []

    @contextlib.contextmanager
    def _operator(self) -> Iterator[Operator]:
        with contextlib.ExitStack() as stack:
            if self.function is None:
                from shardcheck.pytorch.operators import TorchOperator

                op: TorchOperator | FunctionOperator = TorchOperator(self.name)
            elif self.axes is None:
                op = FunctionOperator(self.function)
            else:
                ranks = stack.enter_context(contextlib.closing(_ranks(self.function, self.axes)))
                op = CollectiveOperator(self.function, ranks)
            op.examples = self._examples(op.schema) or op.examples
            yield op


def subject_of(
    target: Callable[..., Any] | str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    axes: Axes,
    collectives: bool | None,
) -> Subject:
    """If `collectives` is None, a function has them if it runs in a mesh but not alone."""
    if isinstance(target, str) or "torch" in sys.modules:
        jobs.require_torch()
        from shardcheck.pytorch.examples import operator_and_call

        if found := operator_and_call(target, args, kwargs):
            name, example = found
            return Subject(name, None if example is None else _core.args_to_json(example))
    if not callable(target):
        raise InputError(f"expected a function or an operator, not {type(target).__name__}")

    template, call = Template.of(target, args, kwargs)
    function = Function(target, template)
    alone = Subject(function.schema.name, _core.args_to_json(call), function)
    together = replace(alone, axes=axes)
    if collectives is None:
        collectives = (
            function.library != "numpy"
            and not alone.accepts_example()
            and together.accepts_example()
        )
    return together if collectives else alone


def _ranks(function: Function, axes: Axes) -> Ranks:
    if function.library == "torch":
        from shardcheck.pytorch.ranks import ThreadRanks

        return ThreadRanks(axes)
    if function.library == "jax":
        from shardcheck.jax.ranks import JaxRanks

        return JaxRanks(axes)
    raise InputError("collectives need PyTorch or JAX arrays")
