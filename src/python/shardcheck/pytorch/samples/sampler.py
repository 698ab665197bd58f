"""Chooses the examples from which the engine explores a PyTorch operator."""

import re
from collections.abc import Iterable, Sequence

import torch

from shardcheck._core import (
    Kernel,
    Sampling,
    Tensor,
    explore,
    is_out_variant,
    probe_values,
    with_outputs,
)
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples import opinfo
from shardcheck.pytorch.samples.tracing import callees, collector, isolated, run_with_backward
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
        count = 2 * sampling.count if unchecked else _MOST_EXAMPLES // 2
        own += _calls_by_callers(op, sampling, harvests, count)
    family = _family(op.name)
    siblings = sorted({n for h in harvests for n in h.entries if _family(n) == family} - {op.name})
    examples = own if unchecked else opinfo.spread(own, _MOST_EXAMPLES)
    examples += opinfo.spread(_entry_calls(harvests, siblings), _MOST_EXAMPLES - len(examples))
    return explore(op, sampling, observed=examples, unchecked=unchecked)


class _Caller(TorchOperator):
    """An operator that takes only the calls in which it runs `callee`, forward or backward."""

    def __init__(self, name: str, callee: str) -> None:
        super().__init__(name)
        self._callee = callee

    def bind(self, call: Call) -> Kernel:
        plain = super().bind(call)

        def run(inputs: list[Tensor]) -> list[Tensor]:
            outputs = plain.run(inputs)
            if self._callee not in callees(self, call, inputs):
                raise LookupError(f"the call does not reach {self._callee}")
            return outputs

        return Kernel.of_function(run)


def _calls_by_callers(
    op: TorchOperator, sampling: Sampling, harvests: Sequence[opinfo.Harvest], count: int
) -> list[Call]:
    """About `count` calls of `op` that other operators make on their own explored calls.

    However odd, such a call is one that a model can make.
    """
    names = list(dict.fromkeys(name for h in harvests for name in h.callers.get(op.name, [])))
    names = names[:_MOST_CALLERS]
    calls: list[Call] = []
    for name in names:
        share = Sampling(sampling.seed, count // len(names) + 1, sampling.dtypes)
        examples = opinfo.spread(_entry_calls(harvests, [name]), _MOST_EXAMPLES)
        made = _calls_by(TorchOperator(name), op, share, examples)
        # Tracing every mutant is slow, so it is for callers that mostly take another path.
        if len(made) < share.count / 3:
            made += _calls_by(_Caller(name, op.name), op, share, examples)
        calls += made
    return calls


def _calls_by(
    caller: TorchOperator, op: TorchOperator, sampling: Sampling, examples: list[Call]
) -> list[Call]:
    made: dict[str, list[Call]] = {}
    tracer = collector(made, only=op.name)
    calls = explore(caller, sampling, observed=examples, unchecked=_is_unchecked(caller))
    for number, call in enumerate(calls):
        inputs = probe_values(call)
        # A frozen input changes `output_mask`.
        frozen = number // 3 % len(inputs) if number % 3 == 2 else -1
        run_with_backward(caller, call, inputs, tracer, frozen)
    return made.get(op.name, [])
