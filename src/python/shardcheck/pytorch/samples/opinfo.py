"""PyTorch's own test samples, its OpInfos, and which of them concern an operator."""

import contextlib
import fnmatch
import functools
import itertools
import re
from typing import Any

import torch

from shardcheck.pytorch.samples.capture import reproducibly
from shardcheck.pytorch.samples.optimizers import optimizer_programs
from shardcheck.pytorch.samples.programs import Program, SamplePrograms

# How many samples are read from one OpInfo, and how many OpInfos serve one operator.
_MOST_SAMPLES_READ = 160
_MOST_RELATED = 8
# An OpInfo is related to an operator if its name scores over this share of the best one's score.
_LEAST_SHARE_OF_BEST = 0.5
# Words that only begin alike, as "conv" and "convolution" do, count for part of a match.
_PREFIX_LENGTH = 4
_PREFIX_SCORE = 0.5
# The first that an OpInfo supports is used. Floats lead, since an integer tensor in a float sample
# can only hold indices or offsets.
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


def _of_opinfo(info: Any) -> SamplePrograms:
    names = [info.full_name, info.name, info.aten_name, *(alias.name for alias in info.aliases)]
    return SamplePrograms([name for name in names if name], functools.partial(_programs, info))


@functools.cache
def all_programs() -> list[SamplePrograms]:
    # This import takes over a second, so it waits until an operator needs it.
    with reproducibly():
        from torch.testing._internal.common_methods_invocations import op_db

    return [*map(_of_opinfo, op_db), *optimizer_programs()]


@functools.cache
def _words(name: str) -> frozenset[str]:
    """The words of "max_pool2d" are "max", "pool" and "2d"."""
    return frozenset(re.split(r"[._]|(?=\dd)", name)) - _FILLER_WORDS


def _likeness(words: frozenset[str], name: str) -> float:
    """The share of their words that two names have in common. A "2d" alone counts for nothing."""
    others = _words(name)
    common = words & others
    prefixes = {other[:_PREFIX_LENGTH] for other in others}
    similar = [word for word in words - common if word[:_PREFIX_LENGTH] in prefixes]
    shared = len(common) + _PREFIX_SCORE * len(similar)
    if shared == 0 or (common and all(word[0].isdigit() for word in common)):
        return 0
    return shared / (len(words | others))


@functools.cache
def programs_named_like(packet: str) -> list[SamplePrograms]:
    """The OpInfos whose names are most like an operator's, such as "max_pool2d_with_indices"."""
    words = _words(packet)
    scores = [
        (max(_likeness(words, name) for name in programs.names), programs)
        for programs in all_programs()
    ]
    best = max(score for score, _ in scores)
    related = sorted(
        (pair for pair in scores if pair[0] > best * _LEAST_SHARE_OF_BEST),
        key=lambda pair: -pair[0],
    )
    return [programs for _, programs in related[:_MOST_RELATED]]


def operators_named(pattern: str) -> list[str]:
    """The operators behind the OpInfos that match a glob, such as "nn.functional.*pool*"."""
    matches = re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
    named = [programs for programs in all_programs() if any(map(matches, programs.names))]
    return sorted({name for programs in named for name in programs.dispatched_operators()})
