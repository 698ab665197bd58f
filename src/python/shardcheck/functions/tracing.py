"""What lets the engine see inside a function, for each library that has it. See op/trace.h."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from shardcheck._core import DType, ShadowLog, Step
from shardcheck.functions.arrays import Library
from shardcheck.functions.ranks import Arrays, Body

# From a body and its real inputs' dtypes, the body that takes them widened.
Shadowing: TypeAlias = Callable[[Body, Sequence[DType]], Body]


@dataclass(frozen=True)
class Tracing:
    trace: Callable[[Body, Arrays], list[Step]]
    shadow: Callable[[ShadowLog], Shadowing]
    # What a whole run of either needs, on however many ranks.
    context: Callable[[], AbstractContextManager[object]]


@functools.cache
def tracing_for(library: Library) -> Tracing | None:
    """NumPy functions are opaque."""
    if library == "torch":
        from shardcheck.pytorch.trace import mode, shadow, tracer

        return Tracing(tracer.trace, lambda log: shadow.Shadow(log).of, mode.eagerly)
    if library == "jax":
        from shardcheck.jax.shadow import shadowed
        from shardcheck.jax.tracing import trace

        return Tracing(
            trace, lambda log: functools.partial(shadowed, log=log), contextlib.nullcontext
        )
    return None
