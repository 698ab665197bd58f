"""Calls as the engine passes them to Python."""

from collections.abc import Iterator
from typing import TypeAlias

from shardcheck._core import DType, TensorSpec

Value: TypeAlias = "bool | int | float | str | DType | TensorSpec | list[Value] | None"
# Arguments by name. A bound call has every parameter, in the schema's order.
Call: TypeAlias = dict[str, Value]

# The engine's integers are int64, and so are below this.
INT64_END = 2**63


def leaves(value: Value) -> Iterator[Value]:
    """`value`, or the values in it if it is a list."""
    if isinstance(value, list):
        for item in value:
            yield from leaves(item)
    else:
        yield value
