"""Chooses the examples from which the engine explores a PyTorch operator."""

from collections.abc import Iterable, Sequence

from shardcheck._core import Sampling, explore, with_outputs
from shardcheck.pytorch.operators import TorchOperator
from shardcheck.pytorch.samples import kinship, opinfo
from shardcheck.pytorch.samples.callers import Caller, calls_made
from shardcheck.pytorch.samples.harvest import Harvest, spread
from shardcheck.pytorch.samples.tracing import isolated
from shardcheck.pytorch.samples.vetting import Vetted
from shardcheck.values import Call

_MOST_EXAMPLES = 40
_MOST_CALLERS = 6
_MOST_TRACED = 500


def sample_calls(op: TorchOperator, sampling: Sampling) -> list[Call]:
    with isolated():
        if op.examples:
            return explore(op, sampling, declared=op.examples, is_anchor=op.is_anchored)
        functional = kinship.functional_form(op)
        if functional and (calls := sample_calls(functional, sampling)):
            return with_outputs(op, functional, calls)
        if functional or not op.name.startswith("aten."):
            return explore(op, sampling, unchecked=kinship.is_unchecked(op))
        # Running every OpInfo takes seconds, so those with a like name go first.
        related = opinfo.related_harvests(kinship.family(op.name))
        calls = _Sampler(related, sampling).sample(op)
        return calls or _Sampler(opinfo.harvests(), sampling, by_operands=False).sample(op)


class _Sampler:
    def __init__(
        self, harvests: Sequence[Harvest], sampling: Sampling, by_operands: bool = True
    ) -> None:
        self._harvests = harvests
        self._sampling = sampling
        self._by_operands = by_operands
        self._entries = list(dict.fromkeys(name for h in harvests for name in h.entries))

    def sample(self, op: TorchOperator) -> list[Call]:
        count = self._sampling.count
        if not kinship.is_unchecked(op):
            called = [] if op.name in self._entries else self._from_callers(op, _MOST_EXAMPLES // 2)
            return self._explore(op, count, spread(called, _MOST_EXAMPLES))
        # Its own calls are hardly mutated, so their variety must come from other operators.
        wanted = min(2 * count, _MOST_TRACED)
        varied = self._from_callers(op, wanted)
        if len(varied) < wanted / 2:
            varied += self._from_front_ends(op, wanted)
        return self._explore(op, count, varied)

    def _calls_of(self, names: Iterable[str]) -> list[Call]:
        calls = [call for name in names for h in self._harvests for call in h.entries.get(name, [])]
        return spread(calls, _MOST_EXAMPLES)

    def _explore(self, op: TorchOperator, count: int, more: Sequence[Call] = ()) -> list[Call]:
        unchecked = kinship.is_unchecked(op)
        examples = [*self._calls_of([op.name]), *more]
        family = kinship.family(op.name)
        siblings = self._calls_of(
            name for name in self._entries if name != op.name and kinship.family(name) == family
        )
        if unchecked:
            siblings = [call for call in siblings if kinship.has_same_operands(op, call)]
        examples += spread(siblings, _MOST_EXAMPLES - len(examples))
        sampling = Sampling(self._sampling.seed, count, self._sampling.dtypes)
        if kinship.compares_shapes(op) and not unchecked and not isinstance(op, Vetted):
            op = Vetted(op.name)
        return explore(op, sampling, observed=examples, unchecked=unchecked)

    def _from_callers(self, op: TorchOperator, count: int) -> list[Call]:
        found = dict.fromkeys(name for h in self._harvests for name in h.callers.get(op.name, []))
        names = list(found)[:_MOST_CALLERS] or kinship.forward_forms(op)
        calls: list[Call] = []
        for caller in map(TorchOperator, names):
            share = count // len(names) + 1
            made = calls_made(caller, self._explore(caller, share), op.name)
            # Tracing every mutant is slow, so it is for callers that mostly take another path.
            if len(made) < share / 3:
                picky = Caller(caller.name, op.name)
                made += calls_made(caller, self._explore(picky, share), op.name)
            calls += made
        return calls

    def _from_front_ends(self, op: TorchOperator, count: int) -> list[Call]:
        """The calls of an operator that checks the same operands, as `batch_norm` does."""
        for name in self._entries if self._by_operands else []:
            front = TorchOperator(name)
            examples = self._calls_of([name])
            fits = any(kinship.has_same_operands(op, call) for call in examples)
            if fits and not kinship.is_unchecked(front):
                calls = self._explore(front, count)
                return [call for call in calls if kinship.has_same_operands(op, call)]
        return []
