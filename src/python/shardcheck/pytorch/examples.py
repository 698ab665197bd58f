"""A call of one of `torch.ops`, from the arguments that a user would pass it."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._library.custom_ops import CustomOpDef
from torch._ops import OpOverload, OpOverloadPacket

from shardcheck._core import InputError, Schema, parse_dtype
from shardcheck.functions.arrays import as_input
from shardcheck.pytorch.operators import torch_registry
from shardcheck.pytorch.samples.sampler import declared_examples
from shardcheck.values import Call, Value


def operator_and_call(
    target: object, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[str, Call | None] | None:
    """The overload's full name, and the call if there are arguments. None for a plain function."""
    pattern = _operator_name(target)
    if pattern is None:
        return None
    registry = torch_registry()
    if not args and not kwargs:
        names = registry.match(pattern)
        defaults = [name for name in names if name.endswith(".default")]
        if len(defaults or names) > 1:
            raise InputError(f"'{pattern}' could be {' or '.join(names)}; name one")
        return (defaults or names)[0], None

    problems = []
    for name in registry.match(pattern):
        try:
            schema = registry.get(name).schema
            call = _named(schema, args, kwargs)
            schema.bind(call)
            return registry.resolve(pattern, call).name, call
        except InputError as error:
            problems.append(str(error))
    raise InputError("; ".join(problems))


def schemas_behind(target: object) -> list[Schema]:
    """The schemas of an operator's overloads, or of a function such as `torch.isclose`."""
    if inspect.isbuiltin(target):
        target = getattr(torch.ops.aten, target.__name__, None)
    pattern = _operator_name(target)
    if pattern is None:
        return []
    registry = torch_registry()
    return [registry.get(name).schema for name in registry.match(pattern)]


def declare_example(target: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    found = operator_and_call(target, args, kwargs)
    if found is None:
        raise InputError(f"expected an operator of torch.ops, not {target!r}")
    name, call = found
    if call is None:
        raise InputError(f"the example of {name} has no arguments")
    declared_examples.setdefault(name, []).append(call)


def _operator_name(target: object) -> str | None:
    """As the registry takes it, such as "aten.sum". None for a plain function."""
    if isinstance(target, CustomOpDef):
        target = target._opoverload
    return str(target) if isinstance(target, str | OpOverload | OpOverloadPacket) else None


def _named(schema: Schema, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    names = [parameter.name for parameter in schema.parameters if not parameter.keyword_only]
    if len(args) > len(names):
        raise InputError(f"{schema.name} takes {len(names)} positional arguments, not {len(args)}")
    given = dict(zip(names, args, strict=False))
    if repeated := given.keys() & kwargs.keys():
        raise InputError(f"{schema.name} got '{min(repeated)}' twice")
    return {name: _value_of(argument, name) for name, argument in {**given, **kwargs}.items()}


def _value_of(argument: Any, name: str) -> Value:
    if example := as_input(argument):
        return example.spec()
    match argument:
        case None | bool() | int() | float() | str():
            return argument
        case list() | tuple():
            return [_value_of(item, name) for item in argument]
        case torch.dtype():
            return parse_dtype(str(argument))
        case torch.device() | torch.layout() | torch.memory_format():
            return str(argument)
    raise InputError(f"argument '{name}' cannot be a {type(argument).__name__}")
