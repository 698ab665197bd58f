"""The trace and the shadow of a custom operator."""

import functools
from collections.abc import Sequence
from typing import Any

from torch._library.custom_ops import OPDEFS

from shardcheck._core import Kernel, Operator, Schema, ShadowLog, Tensor, Trace, tensors_of
from shardcheck.functions.literals import literals_of
from shardcheck.functions.ranks import Arrays
from shardcheck.pytorch.arguments import inputs_as_outputs, torch_arguments
from shardcheck.pytorch.trace.mode import eagerly, tensors_in
from shardcheck.pytorch.trace.shadow import Shadow
from shardcheck.pytorch.trace.tracer import trace
from shardcheck.values import Call


def trace_of(overload: Any, schema: Schema, call: Call, inputs: Sequence[Tensor]) -> Trace | None:
    """None if it cannot be traced, as an operator on other types than tensors may not."""
    body = functools.partial(_apply, overload, schema, call)
    try:
        with eagerly():
            steps = trace(body, [tensor.to_torch() for tensor in inputs])
    except Exception:
        return None
    return Trace(steps, literals_of(getattr(OPDEFS.get(overload.name()), "_init_fn", None)))


class CustomShadow(Operator):
    def __init__(self, overload: Any, schema: Schema, log: ShadowLog) -> None:
        super().__init__(schema)
        self._overload = overload
        self._shadow = Shadow(log)

    def bind(self, call: Call) -> Kernel:
        real = functools.partial(_apply, self._overload, self.schema, call)
        body = self._shadow.of(real, [spec.dtype for spec in tensors_of(call)])

        def run(inputs: Sequence[Tensor]) -> list[Tensor]:
            with eagerly():
                return list(map(Tensor.from_torch, body([tensor.to_torch() for tensor in inputs])))

        return Kernel.of_function(run)


def _apply(overload: Any, schema: Schema, call: Call, tensors: Arrays) -> Arrays:
    args, kwargs = torch_arguments(schema, call, tensors)
    returned = tensors_in(overload(*args, **kwargs))
    return returned + [tensors[i] for i in inputs_as_outputs(schema, call)]
