"""A function's forward and backward passes as one function, for the engine to judge."""

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from shardcheck.functions.arrays import ArrayKind, Library, arrays_in
from shardcheck.functions.ranks import Arrays, Body
from shardcheck.functions.template import ArgumentTemplate
from shardcheck.values import Call


@dataclass(frozen=True)
class Cotangent:
    """The gradient that the backward pass is given for one output."""

    name: str
    output: int
    # The dimensions of the mesh along which that output is replicated.
    replicated: tuple[int, ...]


class Autodiff(Protocol):
    """A library's `gradients` module. `inputs` are the positions of the arrays to differentiate."""

    def differentiable(self, body: Body, arrays: Arrays, inputs: Sequence[int]) -> Arrays:
        """The outputs, and then an array that holds `Reach` of each."""

    def vjp(
        self, body: Body, arrays: Arrays, inputs: Sequence[int], given: dict[Cotangent, Any]
    ) -> tuple[Arrays, Arrays]:
        """The outputs, and the gradients of `inputs`."""


class Reach:
    """Whether gradients flow back from an output."""

    NONE, PLAIN, DTENSOR = range(3)


class ProbeTemplate(ArgumentTemplate):
    """Calls the function to learn which of its outputs are differentiable."""

    def __init__(self, forward: ArgumentTemplate, inputs: Sequence[int]) -> None:
        super().__init__()
        self.kinds = forward.kinds
        self._forward = forward
        self._inputs = inputs

    def schema(self, name: str) -> str:
        return _extended(self._forward.schema(name), [])

    def apply(self, function: Callable[..., Any], call: Call, arrays: Arrays) -> Arrays:
        body = _body(self._forward, function, call)
        return _autodiff(self.kinds[0].library).differentiable(body, arrays, self._inputs)


@dataclass(frozen=True)
class Averaging:
    """The factors that P(avg) needs: a share counts for 1/n of the whole, so its gradient does.

    The function cannot tell a rank's call from the full one. So it takes an array `name` with the
    mesh's shape, of which each rank gets one element.
    """

    name: str
    mesh: tuple[int, ...]
    # For each cotangent and each gradient, the dimensions of the mesh along which it is scaled.
    cotangents: Sequence[Sequence[int]]
    gradients: Sequence[Sequence[int]]

    def ranks(self, marker: Any, axes: Sequence[int]) -> int:
        """The ranks along `axes`, or 1 in the full call."""
        return math.prod(self.mesh[axis] // int(marker.shape[axis]) for axis in axes)


class BackwardTemplate(ArgumentTemplate):
    """Takes the cotangents after the arguments, and returns the gradients after the outputs."""

    def __init__(
        self,
        forward: ArgumentTemplate,
        inputs: Sequence[int],
        cotangents: Sequence[Cotangent],
        averaging: Averaging | None,
    ) -> None:
        super().__init__()
        self._forward = forward
        self._inputs = inputs
        self._cotangents = cotangents
        self._averaging = averaging
        self._added = [c.name for c in cotangents] + ([averaging.name] if averaging else [])
        like = forward.kinds[inputs[0]]
        self.kinds = forward.kinds + [ArrayKind(like.library, like.device)] * len(self._added)

    def schema(self, name: str) -> str:
        return _extended(self._forward.schema(name), self._added)

    def apply(self, function: Callable[..., Any], call: Call, arrays: Arrays) -> Arrays:
        own = {name: value for name, value in call.items() if name not in self._added}
        count = len(self._forward.kinds)
        given = arrays[count : count + len(self._cotangents)]
        if mean := self._averaging:
            pairs = zip(given, mean.cotangents, strict=True)
            given = [cotangent / mean.ranks(arrays[-1], axes) for cotangent, axes in pairs]
        outputs, gradients = _autodiff(self.kinds[0].library).vjp(
            _body(self._forward, function, own),
            arrays[:count],
            self._inputs,
            dict(zip(self._cotangents, given, strict=True)),
        )
        if mean:
            pairs = zip(gradients, mean.gradients, strict=True)
            gradients = [gradient * mean.ranks(arrays[-1], axes) for gradient, axes in pairs]
        return [*outputs, *gradients]


def _autodiff(library: Library) -> Autodiff:
    package = "pytorch" if library == "torch" else library
    module: Any = importlib.import_module(f"shardcheck.{package}.gradients")
    return module  # type: ignore[no-any-return]


def _body(template: ArgumentTemplate, function: Callable[..., Any], call: Call) -> Body:
    return lambda arrays: list(arrays_in(template.apply(function, call, arrays)))


def _extended(schema: str, tensors: Sequence[str]) -> str:
    """It keeps an operator's name, by which the engine makes the sizes of `view` local."""
    head = schema.partition(") -> ")[0]
    star = ["*"] if tensors and "*, " not in head else []
    return ", ".join([head, *star, *(f"Tensor {name}" for name in tensors)]) + ") -> Tensor[]"
