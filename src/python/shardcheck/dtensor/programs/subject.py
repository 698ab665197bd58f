"""The call at the heart of a program, and what the steps around it need to know of it."""

import keyword
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from shardcheck._core import Placement, Reduction, Schema, Tensor, TensorSpec, tensors_of
from shardcheck.dtensor.calls import Gap, Template
from shardcheck.pytorch.arguments import torch_dtype
from shardcheck.pytorch.dtensors import to_dtensor
from shardcheck.pytorch.overloads import OverloadOperator, packet_name
from shardcheck.pytorch.samples.capture import takes_no_gradient
from shardcheck.values import Call

# They return a view where they can, and their docs forbid relying on which.
_MAY_COPY = ("reshape", "reshape_as", "flatten", "ravel", "contiguous", "to", "type_as")


@dataclass(frozen=True)
class Operand:
    spec: TensorSpec
    is_written: bool = False
    is_destination: bool = False
    takes_gradient: bool = True
    # False for one that only lends its shape and placements.
    is_read: bool = True

    @property
    def is_float(self) -> bool:
        return torch_dtype(self.spec.dtype).is_floating_point

    @property
    def is_trained(self) -> bool:
        return self.is_float and self.takes_gradient


@dataclass(frozen=True)
class Subject:
    # The call's source, given that of its tensors.
    code: Callable[[Sequence[str]], str]
    operands: Sequence[Operand]
    # What picks each tensor out of what it returns: "" or "[1]".
    results: Sequence[str] = ("",)
    # The inputs that count as the results of an operator that returns nothing.
    written: Sequence[int] = ()
    # Whether its values are random, and whether they are specified at all.
    is_random: bool = False
    has_values: bool = True
    # Whether it is settled if a result shares memory with an input, and what its strides are.
    has_definite_aliasing: bool = True
    has_definite_strides: bool = True
    is_pointwise: bool = False
    # Whether `loss_parallel` changes it, and whether it is the loss that follows `log_softmax`.
    meets_loss_parallel: bool = False
    is_nll_loss: bool = False
    # Whether it is one of DTensor's own functions, whose whole job is to lay tensors out.
    lays_out: bool = False


def subject_of(op: OverloadOperator, call: Call) -> Subject:
    schema = op.schema
    template = Template.of(schema, call)
    operands = [
        Operand(
            spec,
            p.is_mutated,
            p.is_mutated and p.keyword_only,
            not takes_no_gradient(op.name, p.name),
        )
        for p in schema.parameters
        for spec in tensors_of({p.name: call[p.name]})
    ]
    may_copy = packet_name(op.name) in _MAY_COPY
    has_values = op.specifies_values(call, 0)
    return Subject(
        lambda names: _call_code(template, names),
        operands,
        _results_of(schema),
        template.written,
        is_random=not has_values and torch.Tag.nondeterministic_seeded in op.overload.tags,
        has_values=has_values,
        has_definite_aliasing=not may_copy,
        # Those of a custom operator are its fake kernel's word, which has no part in sharding.
        has_definite_strides=not may_copy and op.name.startswith("aten."),
        is_pointwise=torch.Tag.pointwise in op.overload.tags,
        meets_loss_parallel=bool(re.search("log_softmax|cross_entropy_loss", op.name)),
        is_nll_loss=packet_name(op.name) in ("nll_loss_forward", "nll_loss2d_forward"),
    )


def _results_of(schema: Schema) -> list[str]:
    alone = len(schema.returns) == 1
    return [
        ("" if alone else f"[{position}]") + ("[0]" if result.is_list else "")
        for position, result in enumerate(schema.returns)
        if result.type == "Tensor"
    ]


def _call_code(template: Template, names: Sequence[str]) -> str:
    packet, _, overload = f"torch.ops.{template.op}".rpartition(".")
    function = f"{packet}.{overload}"
    if keyword.iskeyword(overload):
        function = f"getattr({packet}, {overload!r})"
    arguments = [code_of(value, names) for value in template.args]
    for name, value in template.kwargs.items():
        code = code_of(value, names)
        arguments.append(f"**{{{name!r}: {code}}}" if keyword.iskeyword(name) else f"{name}={code}")
    return f"{function}({', '.join(arguments)})"


def code_of(value: Any, names: Sequence[str] = ()) -> str:
    """Source for a value. `names` fill its gaps."""
    match value:
        case Gap():
            return names[value.position]
        case list():
            return f"[{', '.join(code_of(item, names) for item in value)}]"
        case tuple():
            return f"({', '.join(code_of(item, names) for item in value)})"
        case Tensor():
            return code_of(value.to_torch())
        case torch.Tensor() if value.numel() == 0:
            return f"torch.empty({list(value.shape)}, dtype={value.dtype})"
        case torch.Tensor():
            return f"torch.tensor({code_of(value.tolist())}, dtype={value.dtype})"
        case complex():
            return f"complex({value.real}, {value.imag})"
        case Placement(is_partial=True, reduction=Reduction.norm):
            return repr(to_dtensor(value))
        case Placement(is_partial=True):
            return f"Partial({value.reduction.name!r})"
        case Placement(is_shard=True, split_factor=1):
            return f"Shard({value.dim})"
        case Placement(is_shard=True):
            return f"_StridedShard({value.dim}, split_factor={value.split_factor})"
        case Placement():
            return "Replicate()"
    return repr(value)
