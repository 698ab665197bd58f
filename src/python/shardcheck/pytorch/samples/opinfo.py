"""PyTorch's own test samples, its OpInfos, as calls of the operators that they reach."""

import contextlib
import fnmatch
import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import torch

from shardcheck._core import InputError, probe_values
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples.tracing import callees, collector, isolated
from shardcheck.values import Call

T = TypeVar("T")

_MOST_SAMPLES_READ = 160
_SAMPLES_RUN = 24
_SAMPLES_FOLLOWED = 8
_MOST_RELATED = 8
# Among floats, an integer tensor is known to hold positions or offsets.
_DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)
_FILLER_WORDS = {"nn", "functional", "torch", "ops", "aten", "native", "backward", "forward", ""}


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items from all over: an OpInfo's first samples are mostly 0-d or empty."""
    if len(items) <= count:
        return list(items)
    # Samples come from nested loops, with which a constant stride would fall in step.
    golden = 0.6180339887
    return [items[i] for i in sorted({int(n * golden % 1 * len(items)) for n in range(count)})]


class Harvest:
    """What one OpInfo's samples call. Each part is run when it is first asked for."""

    def __init__(self, info: Any) -> None:
        self._info = info
        self.name: str = info.full_name
        self.names: list[str] = [info.name, *(alias.name for alias in info.aliases)]
        if info.aten_name:
            self.names.append(info.aten_name)

    @functools.cached_property
    def entries(self) -> dict[str, list[Call]]:
        """The calls that the Python function makes itself, by operator."""
        calls: dict[str, list[Call]] = {}
        with isolated():
            for sample in spread(self._samples(), _SAMPLES_RUN):
                made: dict[str, list[Call]] = {}
                # Composite operators reach the tracer whole only in inference mode.
                with contextlib.suppress(Exception), torch.inference_mode(), collector(made):
                    self._info.op(sample.input, *sample.args, **sample.kwargs)
                    for name, more in made.items():
                        calls.setdefault(name, []).extend(more)
        return calls

    @functools.cached_property
    def callers(self) -> dict[str, list[str]]:
        """For each operator that an entry calls, forward or backward, those entries."""
        callers: dict[str, list[str]] = {}
        with isolated():
            for entry, calls in self.entries.items():
                for name in _callees(TorchOperator(entry), spread(calls, _SAMPLES_FOLLOWED)):
                    callers.setdefault(name, []).append(entry)
        return callers

    def _samples(self) -> list[Any]:
        supported = self._info.supported_dtypes("cpu")
        samples: list[Any] = []
        for dtype in [dtype for dtype in _DTYPES if dtype in supported][:1]:
            with contextlib.suppress(Exception):
                made = self._info.sample_inputs_func(self._info, "cpu", dtype, False)
                samples.extend(itertools.islice(made, _MOST_SAMPLES_READ))
        return samples


def _callees(op: TorchOperator, calls: Sequence[Call]) -> list[str]:
    names: set[str] = set()
    for given in calls:
        with contextlib.suppress(InputError):
            call = op.schema.bind(given)
            names |= callees(op, call, probe_values(call))
    return sorted(names - {op.name})


@functools.cache
def harvests() -> list[Harvest]:
    # This import takes over a second, so it waits until an operator needs it.
    with isolated():
        from torch.testing._internal.common_methods_invocations import op_db

    return [Harvest(info) for info in op_db]


@functools.cache
def _words(name: str) -> frozenset[str]:
    """The words of "max_pool2d" are "max", "pool" and "2d"."""
    return frozenset(re.split(r"[._]|(?=\dd)", name)) - _FILLER_WORDS


def _likeness(words: frozenset[str], name: str) -> float:
    others = _words(name)
    shared = sum(
        1 if word in others else 0.5 * any(word[:4] == other[:4] for other in others)
        for word in words
    )
    if shared == 0 or all(word[0].isdigit() for word in words & others or "x"):
        return 0
    return shared / (len(words | others))


@functools.cache
def related_harvests(packet: str) -> list[Harvest]:
    """The OpInfos whose names are most like an operator's, such as "max_pool2d_with_indices"."""
    words = _words(packet)
    scores = [
        (max(_likeness(words, name) for name in [harvest.name, *harvest.names]), harvest)
        for harvest in harvests()
    ]
    best = max(score for score, _ in scores)
    related = sorted(
        (pair for pair in scores if pair[0] > 0 and pair[0] > best / 2), key=lambda pair: -pair[0]
    )
    return [harvest for _, harvest in related[:_MOST_RELATED]]


def reached_operators() -> list[str]:
    """Every operator that some OpInfo reaches, forward or backward."""
    return sorted({name for h in harvests() for name in (*h.entries, *h.callers)})


def operators_named(pattern: str) -> list[str]:
    """The operators behind the OpInfos that match a glob, such as "nn.functional.*pool*"."""
    return sorted(
        {
            name
            for harvest in harvests()
            if any(fnmatch.fnmatchcase(name, pattern) for name in [harvest.name, *harvest.names])
            for name in harvest.entries
        }
    )
