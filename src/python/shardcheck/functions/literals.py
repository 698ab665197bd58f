"""The numbers in a function's source, which show the comparisons that no trace sees."""

import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

_MOST = 32
# Their numbers are about their own workings, and the trace shows what they do to tensors.
_LIBRARIES = ("torch", "jax", "numpy", "shardcheck")


def literals_of(function: object) -> list[float]:
    """Those of its code, defaults, closure and globals, and of the user's code that it calls."""
    numbers: dict[float, None] = {}
    seen: dict[int, object] = {}
    pending = [function]
    # Breadth first, so that the function's own numbers are never the ones left out.
    for item in pending:
        if id(item) in seen or len(numbers) >= _MOST:
            continue
        seen[id(item)] = item
        if type(item) is float or (type(item) is int and abs(item) < 2**63):
            numbers[float(item)] = None
        else:
            pending.extend(_parts_of(item))
    return list(numbers)


def _parts_of(item: Any) -> Iterator[Any]:
    if isinstance(item, CodeType):
        yield from item.co_consts
    elif type(item) in (tuple, slice):
        yield from (item.start, item.stop, item.step) if type(item) is slice else item[:_MOST]
    elif isinstance(item, functools.partial):
        yield from (item.func, *item.args, *item.keywords.values())
    elif inspect.ismethod(item):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, FunctionType) and not _is_from_library(item):
        names = inspect.getclosurevars(item)
        yield from (item.__code__, item.__defaults__, *(item.__kwdefaults__ or {}).values())
        yield from (*names.nonlocals.values(), *names.globals.values())
    elif callable(item) and not inspect.isclass(item):
        # A module or another callable object, or a wrapper such as `jax.jit`'s.
        attributes = getattr(item, "__dict__", {})
        yield attributes.get("__wrapped__")
        yield from attributes.get("_modules", {}).values()
        if not _is_from_library(type(item)):
            yield getattr(type(item), "forward", type(item).__call__)
            yield from (value for value in attributes.values() if type(value) in (int, float))


def _is_from_library(item: Any) -> bool:
    return (item.__module__ or "").partition(".")[0] in _LIBRARIES
