"""PyTorch's own test samples, its OpInfos, and which of them concern an operator."""

import contextlib
import fnmatch
import functools
import itertools
import re
from typing import Any

import torch

from shardcheck.pytorch.samples.harvest import Harvest, Program
from shardcheck.pytorch.samples.optimizers import optimizer_harvests
from shardcheck.pytorch.samples.tracing import isolated

_MOST_SAMPLES_READ = 160
_MOST_RELATED = 8
# Among floats, an integer tensor is known to hold positions or offsets.
_DTYPES = (torch.float32, torch.int64, torch.complex64, torch.bool)
_FILLER_WORDS = {"nn", "functional", "torch", "ops", "aten", "native", "backward", "forward", ""}


def _programs(info: Any) -> list[Program]:
    supported = info.supported_dtypes("cpu")
    programs: list[Program] = []
    for dtype in [dtype for dtype in _DTYPES if dtype in supported][:1]:
        with contextlib.suppress(Exception):
            samples = info.sample_inputs_func(info, "cpu", dtype, False)
            programs.extend(
                functools.partial(info.op, sample.input, *sample.args, **sample.kwargs)
                for sample in itertools.islice(samples, _MOST_SAMPLES_READ)
            )
    return programs


def _harvest(info: Any) -> Harvest:
    names = [info.full_name, info.name, info.aten_name, *(alias.name for alias in info.aliases)]
    return Harvest([name for name in names if name], functools.partial(_programs, info))


@functools.cache
def harvests() -> list[Harvest]:
    # This import takes over a second, so it waits until an operator needs it.
    with isolated():
        from torch.testing._internal.common_methods_invocations import op_db

    return [*map(_harvest, op_db), *optimizer_harvests()]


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
        (max(_likeness(words, name) for name in harvest.names), harvest) for harvest in harvests()
    ]
    best = max(score for score, _ in scores)
    related = sorted(
        (pair for pair in scores if pair[0] > 0 and pair[0] > best / 2), key=lambda pair: -pair[0]
    )
    return [harvest for _, harvest in related[:_MOST_RELATED]]


def operators_named(pattern: str) -> list[str]:
    """The operators behind the OpInfos that match a glob, such as "nn.functional.*pool*"."""
    matches = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
    named = [harvest for harvest in harvests() if any(map(matches, harvest.names))]
    return sorted({name for harvest in named for name in harvest.dispatched()})
