"""Chooses the examples from which the engine explores a PyTorch operator."""

import contextlib
import re
from collections.abc import Iterable, Sequence

import torch

from shardcheck._core import Sampling, explore, is_out_variant, probe_values, with_outputs
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples import opinfo
from shardcheck.pytorch.samples.tracing import collector, isolated, run_with_backward
from shardcheck.values import Call

_MOST_EXAMPLES = 40
_MOST_CALLERS = 6

_AFFIXES = re.compile(r"^_foreach_|^special_|^_+|_copy$|_functional$|_+$")
_INTERNAL = re.compile(r"_(?!_|foreach_)|native_|.*_(backward|forward)")


def sample_calls(op: TorchOperator, sampling: Sampling) -> list[Call]:
    with isolated():
        if functional := _functional_form(op):
            return with_outputs(op, functional, sample_calls(functional, sampling))
        if not op.name.startswith("aten."):
            return explore(op, sampling)
        related = opinfo.related_harvests(_family(op.name))
        return _from_harvests(op, sampling, related) or _from_harvests(
            op, sampling, [h for h in opinfo.harvests() if h not in related]
        )


def _functional_form(op: TorchOperator) -> TorchOperator | None:
    """The overload of which `op` is the `out=` variant, if it is one."""
    if not any(p.keyword_only and p.is_mutated for p in op.schema.parameters):
        return None
    packet = op.name.rpartition(".")[0]
    siblings = [
        TorchOperator(f"{packet}.{name}") for name in op.overload.overloadpacket.overloads()
    ]
    fitting = [sibling for sibling in siblings if is_out_variant(op.schema, sibling.schema)]
    return min(fitting, key=lambda sibling: len(sibling.schema.parameters), default=None)


def _family(name: str) -> str:
    """What an operator shares with its sibling overloads and its in-place and foreach forms."""
    return _AFFIXES.sub("", name.split(".")[1])


def _is_unchecked(op: TorchOperator) -> bool:
    """Whether the kernel may count on its callers for operands that agree with each other."""
    operands = sum(p.type == "Tensor" for p in op.schema.parameters)
    internal = _INTERNAL.match(op.name.split(".")[1])
    return bool(internal) and operands > 1 and torch.Tag.pointwise not in op.overload.tags


def _entry_calls(harvests: Sequence[opinfo.Harvest], names: Iterable[str]) -> list[Call]:
    return [call for name in names for h in harvests for call in h.entries.get(name, [])]


def _from_harvests(
    op: TorchOperator, sampling: Sampling, harvests: Sequence[opinfo.Harvest]
) -> list[Call]:
    unchecked = _is_unchecked(op)
    own = _entry_calls(harvests, [op.name])
    if unchecked or not own:
        own += _calls_by_callers(op, sampling, harvests, vary=unchecked)
    family = _family(op.name)
    siblings = sorted({n for h in harvests for n in h.entries if _family(n) == family} - {op.name})
    examples = own if unchecked else opinfo.spread(own, _MOST_EXAMPLES)
    examples += opinfo.spread(_entry_calls(harvests, siblings), _MOST_EXAMPLES - len(examples))
    return explore(op, sampling, observed=examples, unchecked=unchecked)


def _calls_by_callers(
    op: TorchOperator, sampling: Sampling, harvests: Sequence[opinfo.Harvest], vary: bool
) -> list[Call]:
    """The calls of `op` that other operators make, on their own explored calls if `vary`.

    However odd, such a call is one that a model can make.
    """
    names = list(dict.fromkeys(name for h in harvests for name in h.callers.get(op.name, [])))
    callers = [TorchOperator(name) for name in names[:_MOST_CALLERS]]
    made: dict[str, list[Call]] = {}
    tracer = collector(made, only=op.name)
    for caller in callers:
        examples = opinfo.spread(_entry_calls(harvests, [caller.name]), _MOST_EXAMPLES)
        count = 2 * sampling.count // len(callers) if vary else _MOST_EXAMPLES // len(callers)
        share = Sampling(sampling.seed, max(count, 1), sampling.dtypes)
        calls = explore(caller, share, observed=examples, unchecked=_is_unchecked(caller))
        for number, call in enumerate(calls):
            inputs = probe_values(call)
            # A frozen input changes `output_mask`.
            frozen = number // 3 % len(inputs) if number % 3 == 2 else -1
            with contextlib.suppress(Exception):
                run_with_backward(caller, call, inputs, tracer, frozen)
    return made.get(op.name, [])
