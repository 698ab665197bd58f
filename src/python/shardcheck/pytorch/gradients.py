"""The backward pass of a PyTorch function or operator. See `Autodiff` in functions/backward.py."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from shardcheck._core import Schema
from shardcheck.functions.arrays import ArrayKind, as_input
from shardcheck.functions.backward import Cotangent, Reach
from shardcheck.functions.operator import Function
from shardcheck.functions.ranks import Arrays, Body
from shardcheck.functions.template import ArgumentTemplate
from shardcheck.pytorch.arguments import inputs_as_outputs, torch_arguments
from shardcheck.pytorch.overloads import find_overload
from shardcheck.values import Call, leaves


def differentiable(body: Body, arrays: Arrays, inputs: Sequence[int]) -> Arrays:
    outputs, sources = _forward(body, arrays, inputs)
    ones = [(output, torch.ones_like(output)) for output in outputs if output.requires_grad]
    # An output may owe its `requires_grad` to a module's weights alone.
    flows = any(gradient is not None for gradient in _backward(ones, sources))
    reach = [
        (Reach.DTENSOR if _is_dtensor(output) else Reach.PLAIN)
        if flows and output.requires_grad
        else Reach.NONE
        for output in outputs
    ]
    return [*outputs, torch.tensor(reach, dtype=torch.int64)]


def vjp(
    body: Body, arrays: Arrays, inputs: Sequence[int], given: dict[Cotangent, Any]
) -> tuple[Arrays, Arrays]:
    outputs, sources = _forward(body, arrays, inputs)
    pairs = [(outputs[cotangent.output], value) for cotangent, value in given.items()]
    pairs = [(output, _like(output, value)) for output, value in pairs if output.requires_grad]
    # A backward may reuse the memory of an output that it saved.
    kept = [output if _is_dtensor(output) else output.detach().clone() for output in outputs]
    return kept, [
        torch.zeros_like(source) if gradient is None else gradient.to_dense()
        for source, gradient in zip(sources, _backward(pairs, sources), strict=True)
    ]


def _forward(body: Body, arrays: Arrays, inputs: Sequence[int]) -> tuple[Arrays, Arrays]:
    """The outputs, and the leaves of their graph."""
    sources = {i: arrays[i].detach().requires_grad_() for i in inputs}
    with torch.enable_grad():
        # Autograd forbids writing to a leaf, so the function gets copies.
        outputs = body([sources[i].clone() if i in sources else x for i, x in enumerate(arrays)])
    return outputs, list(sources.values())


def _backward(pairs: Sequence[tuple[Any, Any]], sources: Arrays) -> Arrays:
    """Unlike `backward()`, it leaves the `grad` of a module's weights alone."""
    if not pairs:
        return [None] * len(sources)
    outputs, cotangents = zip(*pairs, strict=True)
    return torch.autograd.grad(outputs, sources, cotangents, allow_unused=True)


def _is_dtensor(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, getattr(sys.modules.get("torch.distributed.tensor"), "DTensor", ()))


def _like(output: Any, local: torch.Tensor) -> torch.Tensor:
    """The cotangent of a DTensor is a DTensor."""
    if not _is_dtensor(output):
        return local
    from torch.distributed.tensor import DTensor, Replicate

    placements = [Replicate() if p.is_partial() else p for p in output.placements]
    stride = torch.empty(output.shape, device="meta").stride()
    return DTensor.from_local(
        local, output.device_mesh, placements, shape=output.shape, stride=stride
    )


def as_function(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Function:
    """The overload with this full name, as a function of the same schema."""
    return Function(functools.partial(find_overload, name), _OverloadTemplate(name, args, kwargs))


class _OverloadTemplate(ArgumentTemplate):
    """Its function returns the overload, which cannot be pickled itself."""

    def __init__(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        super().__init__()
        self._text = str(find_overload(name)._schema)
        names = [parameter.name for parameter in _parsed(self._text).parameters]
        given = dict(zip(names, args, strict=False)) | dict(kwargs)
        examples = filter(None, map(as_input, leaves([given.get(name) for name in names])))
        self.kinds = [
            ArrayKind("torch", requires_grad=ArrayKind.of(each.example).requires_grad)
            for each in examples
        ]

    def schema(self, name: str) -> str:
        return self._text

    def apply(self, function: Callable[..., Any], call: Call, arrays: Arrays) -> Any:
        schema = _parsed(self._text)
        args, kwargs = torch_arguments(schema, call, arrays)
        return function()(*args, **kwargs), [arrays[i] for i in inputs_as_outputs(schema, call)]


_parsed = functools.cache(Schema.parse)
