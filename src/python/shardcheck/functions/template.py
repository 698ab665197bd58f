"""A function's example arguments as a schema and a call, and the way back."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shardcheck._core import InputError, TensorSpec
from shardcheck.functions.arrays import ArrayKind, as_input
from shardcheck.values import INT64_END, Call, Value

_SCALAR_TYPES = {bool: "bool", int: "int", float: "float", str: "str"}


@dataclass(frozen=True)
class _Slot:
    """Where one of the schema's parameters goes. A list of integers keeps its own type."""

    name: str
    container: Callable[[Any], Any] | None = None


class ArgumentTemplate:
    """Arguments with a slot for each array, number, string and list of integers in them.

    Containers are searched to any depth. Other objects reach the function as they are.
    """

    def __init__(self) -> None:
        self.kinds: list[ArrayKind] = []
        self._types: dict[str, str] = {}
        self._args: list[Any] = []
        self._kwargs: dict[str, Any] = {}

    @staticmethod
    def of(
        function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple["ArgumentTemplate", Call]:
        template = ArgumentTemplate()
        call: Call = {}
        positional, keywords = _names(function, args, kwargs)
        template._args = [
            template._replace_with_slots(arg, n, call)
            for n, arg in zip(positional, args, strict=True)
        ]
        template._kwargs = {
            name: template._replace_with_slots(kwargs[name], name, call) for name in keywords
        }
        if not template.kinds:
            raise InputError("no argument is a PyTorch, NumPy or JAX array")
        return template, call

    def schema(self, name: str) -> str:
        parameters = ", ".join(f"{kind} {parameter}" for parameter, kind in self._types.items())
        return f"python::{_identifier(name.strip('<>'))}({parameters}) -> Tensor[]"

    def apply(self, function: Callable[..., Any], call: Call, arrays: Sequence[Any]) -> Any:
        """Calls `function` with the values of `call`, and `arrays` in its tensors' places."""
        names = [name for name, value in call.items() if isinstance(value, TensorSpec)]
        values: dict[str, Any] = call | dict(zip(names, arrays, strict=True))

        def fill(item: Any) -> Any:
            if not isinstance(item, _Slot):
                return _map_items(item, lambda _, inner: fill(inner))
            return item.container(values[item.name]) if item.container else values[item.name]

        return function(*fill(self._args), **fill(self._kwargs))

    def _replace_with_slots(self, item: Any, path: str, call: Call) -> Any:
        def slot(kind: str, value: Value, container: type | None = None) -> _Slot:
            name = _identifier(path)
            while name in call:
                name += "_"
            self._types[name], call[name] = kind, value
            return _Slot(name, container)

        if given := as_input(item):
            self.kinds.append(ArrayKind.of(given.example))
            return slot("Tensor", given.spec())
        if type(item) in _SCALAR_TYPES and (type(item) is not int or _is_int64(item)):
            return slot(_SCALAR_TYPES[type(item)], item)
        is_sequence = isinstance(item, list | tuple) and not hasattr(item, "_fields")
        if is_sequence and item and all(map(_is_int64, item)):
            return slot("int[]", list(item), type(item))
        return _map_items(
            item, lambda key, inner: self._replace_with_slots(inner, f"{path}_{key}", call)
        )


def _map_items(item: Any, change: Callable[[object, Any], Any]) -> Any:
    """A container of the same type with each item changed; anything else as it is."""
    if isinstance(item, dict):
        changed = item.copy()
        changed.update({key: change(key, inner) for key, inner in item.items()})
        return changed
    if isinstance(item, list | tuple):
        keys = getattr(item, "_fields", range(len(item)))
        items = [change(key, inner) for key, inner in zip(keys, item, strict=True)]
        return getattr(item, "_make", type(item))(items)
    return item


def _names(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[list[str], list[str]]:
    """The names of `args`, and those of `kwargs` in the order of the function's signature."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except ValueError:  # Compiled functions have none.
        return [f"arg{position}" for position in range(len(args))], list(kwargs)
    try:
        bound = signature.bind(*args, **kwargs).arguments
    except TypeError as error:
        raise InputError(f"the arguments do not suit {signature}: {error}") from None
    names: list[str] = []
    for name, value in bound.items():
        match signature.parameters[name].kind:
            case inspect.Parameter.VAR_POSITIONAL:
                names += [f"{name}_{position}" for position in range(len(value))]
            case inspect.Parameter.VAR_KEYWORD:
                names += value
            case _:
                names.append(name)
    return names[: len(args)], names[len(args) :]


def _is_int64(item: object) -> bool:
    return type(item) is int and -INT64_END <= item < INT64_END


def _identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII)
