"""The operators that an audit can name, and those that `--all` stands for."""

import functools

from shardcheck._core import Operator, Registry
from shardcheck.dtensor import deciders, internals
from shardcheck.dtensor.internals import RuleSource
from shardcheck.dtensor.layouts import WAYS_OF, LayoutOperator, LayoutSystem
from shardcheck.dtensor.runner import Runner
from shardcheck.dtensor.system import DTensorSystem, is_common, is_of_training
from shardcheck.pytorch.operators import TorchOperator, operator_names
from shardcheck.pytorch.overloads import find_overload, packet_name
from shardcheck.pytorch.samples.opinfo import operators_named

_LARGEST_GROUP = 30


def system_for(name: str) -> Runner:
    return LayoutSystem(name) if name in WAYS_OF else DTensorSystem(name)


@functools.lru_cache(maxsize=1)
def audited_registry(kernels: Registry) -> Registry:
    """PyTorch's operators, which `kernels` has as of now, with DTensor's own functions."""

    def make(name: str) -> Operator:
        return LayoutOperator(name) if name in WAYS_OF else TorchOperator(name)

    return Registry.of(list({*operator_names(), *WAYS_OF}), make, operators_named)


def audited_operators() -> list[str]:
    """The operators with rules of their own, and those that get rules from a decomposition."""
    names = (name for name in operator_names() if name not in WAYS_OF and _is_audited(name))
    # It takes longest, so it starts first.
    return ["redistribute", *sorted(names)]


def leading_operators() -> list[str]:
    """One overload of each operator that training calls, and one for each function of DTensor's.

    The other overloads share their rules. So do the hundreds of pointwise operators, of which those
    are taken that only training has, and the cast that `copy_` makes.
    """
    groups: dict[str, list[str]] = {}
    for name in audited_operators()[1:]:
        groups.setdefault(deciders.of_operator(find_overload(name)), []).append(name)
    leading = ["redistribute", "aten.copy_.default"]
    for names in groups.values():
        plain = list(filter(_is_plain_overload, names))
        common = filter(is_common if len(names) <= _LARGEST_GROUP else is_of_training, plain)
        by_packet = {packet_name(name): name for name in reversed(list(common))}
        leading += by_packet.values() or (plain or names)[:1]
    return leading


def _is_plain_overload(name: str) -> bool:
    overload = find_overload(name)
    return not (
        overload._schema.is_mutable or "_foreach_" in name or internals.is_composite(overload)
    )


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
