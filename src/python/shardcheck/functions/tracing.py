"""What a library offers for the engine to see inside a function. See op/trace.h."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from shardcheck._core import DType, ShadowLog, Step
from shardcheck.functions.ranks import Arrays, Body

# A trace records the values of a constant with up to this many elements.
SMALL_CONSTANT = 16
# A decision, such as `a < b`, is a close call if a relative change of this size can turn it. That
# is far more than rounding errors come to in float64, also after some cancellation.
CLOSE_CALL = 2.0**-36

# Makes a body's shadow, given the real inputs' dtypes. The shadow takes its floats as float64.
Shadowing: TypeAlias = Callable[[Body, Sequence[DType]], Body]


@dataclass(frozen=True)
class Tracing:
    trace: Callable[[Body, Arrays], list[Step]]
    shadow: Callable[[ShadowLog], Shadowing]
    # Entered once around a traced run or a shadow's, for all ranks together.
    context: Callable[[], AbstractContextManager[object]]
