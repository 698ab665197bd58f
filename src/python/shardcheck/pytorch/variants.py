"""An ATen operator's in-place, foreach, `out=` and backward variants, found by name and schema."""

import re

import torch

from shardcheck._core import is_out_variant
from shardcheck.pytorch.overloads import OverloadOperator, packet_name

_AFFIXES = re.compile(r"^_foreach_|^special_|^_+|_copy$|_functional$|_+$")


def _overloads(namespace: str, packet: str) -> list[str]:
    found = getattr(getattr(torch.ops, namespace), packet, None)
    return [f"{namespace}.{packet}.{name}" for name in found.overloads()] if found else []


def family(name: str) -> str:
    """The name without affixes: "add" for `add.Tensor`, `add_.Scalar` and `_foreach_add.List`."""
    return _AFFIXES.sub("", packet_name(name))


def functional_form(op: OverloadOperator) -> OverloadOperator | None:
    """The overload of which `op` is the `out=` variant, if it is one."""
    if not any(p.keyword_only and p.is_mutated for p in op.schema.parameters):
        return None
    siblings = map(OverloadOperator, _overloads(op.overload.namespace, packet_name(op.name)))
    fitting = [sibling for sibling in siblings if is_out_variant(op.schema, sibling.schema)]
    return min(fitting, key=lambda sibling: len(sibling.schema.parameters), default=None)


def forward_forms(op: OverloadOperator) -> list[str]:
    """The forward operator of a backward: `aten.gelu.default` for `aten.gelu_backward.default`."""
    forward, found, _ = packet_name(op.name).partition("_backward")
    overloads = _overloads(op.overload.namespace, forward) if found else []
    return [name for name in overloads if name.endswith(".default")]
