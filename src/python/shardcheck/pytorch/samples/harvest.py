"""The calls that a few small programs make, as examples of the operators that they reach."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

from shardcheck._core import InputError, announce, probe_values, tensors_of
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples.tracing import callees, collector, isolated
from shardcheck.values import Call

T = TypeVar("T")
Program = Callable[[], object]

_PROGRAMS_RUN = 24
_CALLS_FOLLOWED = 8


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items from all over: an OpInfo's first samples are mostly 0-d or empty."""
    if len(items) <= count:
        return list(items)
    # Samples come from nested loops, with which a constant stride would fall in step.
    golden = 0.6180339887
    return [items[i] for i in sorted({int(n * golden % 1 * len(items)) for n in range(count)})]


class Harvest:
    """What the programs for one function call. Each part is run when it is first asked for."""

    def __init__(self, names: Sequence[str], programs: Callable[[], Sequence[Program]]) -> None:
        self.names = names
        self._programs = programs

    @functools.cached_property
    def entries(self) -> dict[str, list[Call]]:
        """The calls that the programs make themselves, by operator."""
        calls: dict[str, list[Call]] = {}
        with isolated():
            for program in self._announced():
                made: dict[str, list[Call]] = {}
                # Composite operators reach the tracer whole only in inference mode.
                with contextlib.suppress(Exception), torch.inference_mode(), collector(made):
                    program()
                    for name, more in made.items():
                        calls.setdefault(name, []).extend(more)
        return calls

    @functools.cached_property
    def callers(self) -> dict[str, list[str]]:
        """For each operator that an entry calls, forward or backward, those entries."""
        callers: dict[str, list[str]] = {}
        with isolated():
            for entry, calls in self.entries.items():
                for name in _callees(TorchOperator(entry), spread(calls, _CALLS_FOLLOWED)):
                    callers.setdefault(name, []).append(entry)
        return callers

    def dispatched(self) -> set[str]:
        """The operators on tensors that the programs come down to, as DTensor would meet them."""
        calls: dict[str, list[Call]] = {}
        with isolated():
            for program in self._announced():
                with contextlib.suppress(Exception), collector(calls):
                    program()
        return {name for name, made in calls.items() if any(map(tensors_of, made))}

    def _announced(self) -> Iterator[Program]:
        name = self.names[0]
        programs = self._programs() if announce(f"PyTorch's samples of {name}") else []
        for number, program in enumerate(spread(programs, _PROGRAMS_RUN)):
            if announce(f"PyTorch's sample {number} of {name}"):
                yield program


def _callees(op: TorchOperator, calls: Sequence[Call]) -> list[str]:
    names: set[str] = set()
    for given in calls:
        with contextlib.suppress(InputError):
            call = op.schema.bind(given)
            names |= callees(op, call, probe_values(call))
    return sorted(names - {op.name})
