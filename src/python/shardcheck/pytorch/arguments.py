"""A call's values as PyTorch takes them."""

import functools
from collections.abc import Iterable
from typing import Any

import torch

from shardcheck._core import DType, InputError, Parameter, Schema, TensorSpec, tensors_of
from shardcheck.values import Call, Value, leaves, map_leaves

Arguments = tuple[list[Any], dict[str, Any]]

_NAMED_CONSTANTS = {"Layout": torch.layout, "MemoryFormat": torch.memory_format}


def torch_dtype(dtype: DType) -> torch.dtype:
    result: torch.dtype = getattr(torch, dtype.name)
    return result


def torch_arguments(schema: Schema, call: Call, tensors: Iterable[Any] | None = None) -> Arguments:
    """The `args` and `kwargs` for a bound call, with `tensors` in place of its tensor specs.

    Defaults are left out where they can be: PyTorch fills them in faster than it parses them.
    """
    remaining = iter(tensors_of(call) if tensors is None else tensors)
    given = schema.abridge(call)
    parameters = schema.parameters
    positional = [parameter for parameter in parameters if not parameter.keyword_only]
    while positional and positional[-1].name not in given:
        positional.pop()
    keywords = [p for p in parameters if p.keyword_only and p.name in given]

    def convert(parameter: Parameter, value: Value) -> Any:
        match value:
            case TensorSpec():
                return next(remaining)
            case DType():
                return torch_dtype(value)
            case int() | float() if parameter.type == "Tensor":
                return _number_as_tensor(value, schema, call)
            case str() if parameter.type in _NAMED_CONSTANTS:
                return _named_constant(value, parameter)
        return value

    args = [map_leaves(functools.partial(convert, p), call[p.name]) for p in positional]
    return args, {p.name: map_leaves(functools.partial(convert, p), call[p.name]) for p in keywords}


def inputs_as_outputs(schema: Schema, call: Call) -> list[int]:
    """If the operator returns nothing, the positions of the tensor inputs that it writes to."""
    if schema.returns:
        return []
    written = [
        parameter.is_mutated
        for parameter in schema.parameters
        for leaf in leaves(call[parameter.name])
        if isinstance(leaf, TensorSpec)
    ]
    return [position for position, is_written in enumerate(written) if is_written]


def _number_as_tensor(number: float, schema: Schema, call: Call) -> Any:
    """A number for a Tensor parameter: as it is for `add`, and a 0-d tensor for most others."""
    namespace, name, _ = schema.name.split(".")
    if namespace in ("aten", "prims") and torch._C._should_allow_numbers_as_tensors(name):
        return number
    # Its dtype is the one that the number would promote the other operands to.
    exact = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None)
    dtypes = [torch_dtype(tensor.dtype) for tensor in tensors_of(call)]
    common = functools.reduce(torch.promote_types, dtypes, torch.bool)
    return exact.to(torch.result_type(torch.empty(1, dtype=common), number))


def _named_constant(name: str, parameter: Parameter) -> Any:
    constant = getattr(torch, name.removeprefix("torch."), None)
    if not isinstance(constant, _NAMED_CONSTANTS[parameter.type]):
        raise InputError(f"argument '{parameter.name}' must name a {parameter.type}, not '{name}'")
    return constant
