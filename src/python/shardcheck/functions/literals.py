"""The numbers in a function's source, for trials to aim at. No trace shows `x.item() > 30`."""

import contextlib
import functools
import inspect
import itertools
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from shardcheck.values import INT64_END

# The search ends after this many numbers or objects.
_MOST_NUMBERS = 32
_MOST_OBJECTS = 2000
# These packages are not searched, since the trace shows what they do to tensors.
_LIBRARIES = ("torch", "jax", "numpy", "shardcheck")
# The standard library is not searched, except for `argparse.Namespace` and `SimpleNamespace`.
_SETTINGS_MODULES = ("argparse", "types")


def literals_of(function: object) -> list[float]:
    """The numbers in its code, defaults, closure and globals, and in the objects that it names."""
    numbers: dict[float, None] = {}
    seen: dict[int, object] = {}
    # The attributes that the code so far mentions.
    names: dict[str, None] = {"forward": None, "backward": None, "__call__": None}
    pending = [function]
    # Breadth first, so that the function's own numbers are never the ones left out.
    for item in pending:
        if len(numbers) >= _MOST_NUMBERS or len(seen) >= _MOST_OBJECTS:
            break
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if type(item) is float or (type(item) is int and abs(item) < INT64_END):
            numbers[float(item)] = None
        # The numbers are only hints, so an object that raises when it is inspected is skipped.
        with contextlib.suppress(Exception):
            pending.extend(_parts_of(item, names))
    return list(numbers)


def _parts_of(item: Any, names: dict[str, None]) -> Iterator[Any]:
    if isinstance(item, CodeType):
        yield from item.co_consts
    elif isinstance(item, tuple | list | dict):
        yield from itertools.islice(
            item.values() if isinstance(item, dict) else item, _MOST_NUMBERS
        )
    elif isinstance(item, slice):
        yield from (item.start, item.stop, item.step)
    elif isinstance(item, functools.partial):
        yield from (item.func, *item.args, *item.keywords.values())
    elif isinstance(item, MethodType | staticmethod):
        yield from (item.__func__, getattr(item, "__self__", None))
    elif isinstance(item, FunctionType):
        yield vars(item).get("__wrapped__")
        if not _is_from_library(item):
            yield from _parts_of_function(item, names)
    elif not isinstance(item, ModuleType):
        attributes = vars(item)
        # What `jax.jit`, `custom_op` and a module wrap.
        yield from map(attributes.get, ("__wrapped__", "_init_fn", "_modules"))
        if not _is_from_library(item if isinstance(item, type) else type(item)):
            yield from (inspect.getattr_static(item, name, None) for name in names)
            yield from (value for value in attributes.values() if type(value) in (int, float))


def _parts_of_function(function: FunctionType, names: dict[str, None]) -> Iterator[Any]:
    mentioned = list(_names_in(function.__code__))
    names.update(dict.fromkeys(mentioned))
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield from map(function.__globals__.get, mentioned)
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Its variable has not been assigned.
            yield cell.cell_contents


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_from_library(item: Any) -> bool:
    package = (item.__module__ or "").partition(".")[0]
    return package in _LIBRARIES or (
        package in sys.stdlib_module_names and package not in _SETTINGS_MODULES
    )
