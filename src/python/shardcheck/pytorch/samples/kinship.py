"""What ATen's names and schemas tell of how its operators are related."""

import re

import torch

from shardcheck._core import is_out_variant, tensors_of
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.values import Call

_AFFIXES = re.compile(r"^_foreach_|^special_|^_+|_copy$|_functional$|_+$")
_INTERNAL = re.compile(r"_(?!_|foreach_)|native_|.*_(backward|forward)")


def _packet(name: str) -> str:
    return name.split(".")[1]


def _overloads(namespace: str, packet: str) -> list[str]:
    found = getattr(getattr(torch.ops, namespace), packet, None)
    return [f"{namespace}.{packet}.{name}" for name in found.overloads()] if found else []


def family(name: str) -> str:
    """What an operator shares with its sibling overloads and its in-place and foreach forms."""
    return _AFFIXES.sub("", _packet(name))


def functional_form(op: TorchOperator) -> TorchOperator | None:
    """The overload of which `op` is the `out=` variant, if it is one."""
    if not any(p.keyword_only and p.is_mutated for p in op.schema.parameters):
        return None
    siblings = map(TorchOperator, _overloads(op.overload.namespace, _packet(op.name)))
    fitting = [sibling for sibling in siblings if is_out_variant(op.schema, sibling.schema)]
    return min(fitting, key=lambda sibling: len(sibling.schema.parameters), default=None)


def forward_forms(op: TorchOperator) -> list[str]:
    """The operator that `op` is named the backward of."""
    forward, found, _ = _packet(op.name).partition("_backward")
    overloads = _overloads(op.overload.namespace, forward) if found else []
    return [name for name in overloads if name.endswith(".default")]


def compares_shapes(op: TorchOperator) -> bool:
    """Whether the kernel has several operands and must see to it that their shapes agree."""
    if not op.name.startswith("aten.") or torch.Tag.pointwise in op.overload.tags:
        return False
    return sum(p.type == "Tensor" and not p.is_list for p in op.schema.parameters) > 1


def is_unchecked(op: TorchOperator) -> bool:
    """Whether the kernel may count on its callers for operands that agree and for wrapped dims."""
    if not op.name.startswith("aten.") or not _INTERNAL.match(_packet(op.name)):
        return False
    lists = [
        p
        for p in op.schema.parameters
        if p.is_list and (p.type == "Tensor" or p.name in ("dim", "stride"))
    ]
    return bool(lists) or compares_shapes(op) or _packet(op.name).endswith("_forward")


def has_same_operands(op: TorchOperator, call: Call) -> bool:
    """Whether another operator's call has all the tensors that `op` needs, and no others."""
    given = {name for name, value in call.items() if tensors_of({name: value}) or value == []}
    operands = [p for p in op.schema.parameters if p.type == "Tensor"]
    needed = {p.name for p in operands if not p.is_optional}
    # Training excuses absent statistics, which an operator without that flag may need.
    if call.get("training") and all(p.name != "training" for p in op.schema.parameters):
        return False
    return len(operands) > 1 and needed <= given <= {p.name for p in operands}
