"""Running one overload of `torch.ops` on the calls that it is given."""

import re
from collections.abc import Sequence
from typing import Any

import torch

from shardcheck._core import Kernel, Operator, Schema, ShadowLog, Tensor, TensorPool, Trace
from shardcheck.pytorch.arguments import inputs_as_outputs, torch_arguments
from shardcheck.pytorch.trace.custom import CustomShadow, trace_of
from shardcheck.values import Call

# Operators that return uninitialised memory. Unlike the random ones, they have no tag.
_UNINITIALISED = re.compile(r"(aten|prims)\.(_?(new_)?empty|_?resize)")
# A random operator draws nothing while one of these arguments is zero or false.
_RANDOMNESS_SWITCHES = ("p", "dropout_p", "dropout", "train", "training")


def find_overload(name: str) -> Any:
    """The `OpOverload` with a full name such as "aten.sum.dim_IntList"."""
    namespace, packet, overload = name.split(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload)


def packet_name(name: str) -> str:
    """The "sum" of "aten.sum.dim_IntList"."""
    return name.split(".")[1]


class OverloadOperator(Operator):
    """An `OpOverload` for the engine to run and trace. `TorchOperator` can also draw its calls."""

    def __init__(self, name: str) -> None:
        self.overload = find_overload(name)
        self._schema = Schema.parse(str(self.overload._schema))
        super().__init__(self._schema)
        self._pool = TensorPool()

    def bind(self, call: Call) -> Kernel:
        args, kwargs = torch_arguments(self.schema, call)
        mutated = inputs_as_outputs(self.schema, call)
        # `op` is the compiled callable that the overload's `__call__` forwards to.
        return Kernel.of_torch(self.overload.op, args, kwargs, mutated, self._pool)

    def trace(self, call: Call, inputs: Sequence[Tensor]) -> Trace | None:
        """None for PyTorch's own kernels, which the engine then records as a single step."""
        if self.name.startswith(("aten.", "prims.")):
            return None
        return trace_of(self.overload, self._schema, call, inputs)

    def shadow(self, log: ShadowLog) -> Operator:
        return CustomShadow(self.overload, self._schema, log)

    def specifies_values(self, call: Call, output: int) -> bool:
        if torch.Tag.nondeterministic_seeded in self.overload.tags:
            return any(call.get(switch) == 0 for switch in _RANDOMNESS_SWITCHES)
        return not _UNINITIALISED.match(self.name)
