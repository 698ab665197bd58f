"""Calls as the engine passes them to Python."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from shardcheck._core import DType, TensorSpec

Value: TypeAlias = "bool | int | float | str | DType | TensorSpec | list[Value] | None"
# Arguments by name. A bound call has every parameter, in the schema's order.
Call: TypeAlias = dict[str, Value]

# The engine's integers are int64, and so are below this.
INT64_END = 2**63


def leaves(value: Any) -> Iterator[Any]:
    """`value`, or what its lists, tuples and dicts hold at any depth."""
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with each of its `leaves` changed. Tuples become lists."""
    if isinstance(value, (list, tuple)):
        return [map_leaves(change, item) for item in value]
    if isinstance(value, dict):
        return {name: map_leaves(change, item) for name, item in value.items()}
    return change(value)
