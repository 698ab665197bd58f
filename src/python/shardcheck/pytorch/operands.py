"""Which ATen kernels check their operands, as far as their names and schemas tell."""

import re

import torch

from shardcheck._core import tensors_of
from shardcheck.pytorch.overloads import OverloadOperator, packet_name
from shardcheck.values import Call

# Kernels that users do not call: `_softmax`, `native_batch_norm`, `nll_loss_forward`.
_INTERNAL = re.compile(r"_(?!_|foreach_)|native_|.*_(backward|forward)")


def compares_shapes(op: OverloadOperator) -> bool:
    """Whether the kernel has several operands whose shapes must agree, as those of `mm` must."""
    if not op.name.startswith("aten.") or torch.Tag.pointwise in op.overload.tags:
        return False
    return sum(p.type == "Tensor" and not p.is_list for p in op.schema.parameters) > 1


def is_unchecked(op: OverloadOperator) -> bool:
    """Whether the kernel may trust its caller to have checked shapes and wrapped negative dims.

    `native_batch_norm` does, as `batch_norm` checks for it. A bad call of one can corrupt memory.
    """
    if not op.name.startswith("aten.") or not _INTERNAL.match(packet_name(op.name)):
        return False
    lists = [
        p
        for p in op.schema.parameters
        if p.is_list and (p.type == "Tensor" or p.name in ("dim", "stride"))
    ]
    return bool(lists) or compares_shapes(op) or packet_name(op.name).endswith("_forward")


def has_same_operands(op: OverloadOperator, call: Call) -> bool:
    """Whether another operator's call has all the tensors that `op` needs, and no others."""
    given = {name for name, value in call.items() if tensors_of({name: value}) or value == []}
    operands = [p for p in op.schema.parameters if p.type == "Tensor"]
    needed = {p.name for p in operands if not p.is_optional}
    # With `training=True`, `batch_norm` needs no running statistics, but an operator without that
    # flag may.
    if call.get("training") and all(p.name != "training" for p in op.schema.parameters):
        return False
    return len(operands) > 1 and needed <= given <= {p.name for p in operands}
