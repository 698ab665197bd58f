"""What `audit --all` stands for."""

from shardcheck.dtensor import internals
from shardcheck.dtensor.internals import RuleSource
from shardcheck.pytorch.operators import TorchOperator, operator_names
from shardcheck.pytorch.overloads import find_overload


def audited_operators() -> list[str]:
    """The operators with rules of their own, and those that get rules from a decomposition."""
    return sorted(name for name in operator_names() if _is_audited(name))


def _is_audited(name: str) -> bool:
    overload = find_overload(name)
    source = internals.rule_source(overload)
    if source is not RuleSource.decomposition:
        return source is not RuleSource.none
    # PyTorch takes a composite operator apart before DTensor sees it, except in inference mode.
    if internals.is_composite(overload) or not name.startswith("aten."):
        return False
    tensors = [p for p in TorchOperator(name).schema.parameters if p.type == "Tensor"]
    # DTensor can seldom trace the decomposition of an out= overload.
    return bool(tensors) and not any(p.keyword_only and p.is_mutated for p in tensors)
