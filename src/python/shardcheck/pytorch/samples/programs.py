"""Small programs, such as an OpInfo's samples, as a source of valid calls of operators."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

from shardcheck._core import InputError, announce, probe_values, tensors_of
from shardcheck.pytorch.overloads import OverloadOperator
from shardcheck.pytorch.samples.capture import callees, capture_into, reproducibly
from shardcheck.values import Call

T = TypeVar("T")
Program = Callable[[], object]

# How many of one function's programs are run.
_MOST_PROGRAMS = 24
# How many calls of each operator are differentiated, to see what they call in turn.
_MOST_CALLS_FOLLOWED = 8
# Its multiples, modulo 1, cover [0, 1) evenly and with no period.
_INVERSE_GOLDEN_RATIO = 0.6180339887


def subsample(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items from all over: an OpInfo's first samples are mostly 0-d or empty."""
    if len(items) <= count:
        return list(items)
    # Samples come from nested loops, with which a constant stride would fall in step.
    positions = {int(n * _INVERSE_GOLDEN_RATIO % 1 * len(items)) for n in range(count)}
    return [items[i] for i in sorted(positions)]


class SamplePrograms:
    """The programs for one function, such as `max_pool2d`. They run when their calls are needed."""

    def __init__(self, names: Sequence[str], programs: Callable[[], Sequence[Program]]) -> None:
        self.names = names
        self._programs = programs

    @functools.cached_property
    def direct_calls(self) -> dict[str, list[Call]]:
        """The calls that the programs make themselves, by operator."""
        calls: dict[str, list[Call]] = {}
        with reproducibly():
            for program in self._announced():
                made: dict[str, list[Call]] = {}
                # Composite operators reach a dispatch mode whole only in inference mode.
                with contextlib.suppress(Exception), torch.inference_mode(), capture_into(made):
                    program()
                    for name, more in made.items():
                        calls.setdefault(name, []).extend(more)
        return calls

    @functools.cached_property
    def callers(self) -> dict[str, list[str]]:
        """Which of `direct_calls` lead to each operator: `gelu` is a caller of `gelu_backward`."""
        callers: dict[str, list[str]] = {}
        with reproducibly():
            for caller, calls in self.direct_calls.items():
                for name in _callees(
                    OverloadOperator(caller), subsample(calls, _MOST_CALLS_FOLLOWED)
                ):
                    callers.setdefault(name, []).append(caller)
        return callers

    def dispatched_operators(self) -> set[str]:
        """The operators on tensors that the programs come down to, as DTensor would meet them."""
        calls: dict[str, list[Call]] = {}
        with reproducibly():
            for program in self._announced():
                with contextlib.suppress(Exception), capture_into(calls):
                    program()
        return {name for name, made in calls.items() if any(map(tensors_of, made))}

    def _announced(self) -> Iterator[Program]:
        """The programs to run, without those that have crashed an earlier worker."""
        name = self.names[0]
        programs = self._programs() if announce(f"PyTorch's samples of {name}") else []
        for number, program in enumerate(subsample(programs, _MOST_PROGRAMS)):
            if announce(f"PyTorch's sample {number} of {name}"):
                yield program


def _callees(op: OverloadOperator, calls: Sequence[Call]) -> list[str]:
    names: set[str] = set()
    for given in calls:
        with contextlib.suppress(InputError):
            call = op.schema.bind(given)
            names |= callees(op, call, probe_values(call))
    return sorted(names - {op.name})
