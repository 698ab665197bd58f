"""Chooses the examples from which the engine explores a PyTorch operator."""

from collections.abc import Iterable, Sequence

from shardcheck._core import Sampling, explore, with_outputs
from shardcheck.pytorch import operands, variants
from shardcheck.pytorch.overloads import OverloadOperator
from shardcheck.pytorch.samples import opinfo
from shardcheck.pytorch.samples.callers import CallerOperator, calls_made
from shardcheck.pytorch.samples.capture import reproducibly
from shardcheck.pytorch.samples.meta_checked import MetaCheckedOperator
from shardcheck.pytorch.samples.programs import SamplePrograms, subsample
from shardcheck.values import Call

# How many captured calls the mutation starts from.
_MOST_EXAMPLES = 40
# How many of the operators that call a kernel are mutated to get calls of it.
_MOST_CALLERS = 6
# How many of their calls are run for a kernel that checks its operands, and so is mutated itself.
_CALLS_OF_CALLERS = 20
# For an unchecked kernel, this many calls are captured for each one wanted, up to the limit.
_CAPTURED_PER_CALL = 2
_MOST_CAPTURED = 500
# A caller mostly takes another path if fewer than one of this many calls reach the kernel.
_SELDOM = 3

# What `shardcheck.example` has been given, by operator.
declared_examples: dict[str, list[Call]] = {}


def sample_calls(
    op: OverloadOperator, sampling: Sampling, to_vary: Sequence[Call] = ()
) -> list[Call]:
    """Valid calls of `op`, mutated from the user's examples or else from PyTorch's own."""
    with reproducibly():
        if declared := to_vary or declared_examples.get(op.name):
            return explore(op, sampling, declared=declared, is_anchor=bool(to_vary))
        functional = variants.functional_form(op)
        if functional and (calls := sample_calls(functional, sampling)):
            return with_outputs(op, functional, calls)
        if functional or not op.name.startswith("aten."):
            return explore(op, sampling, unchecked=operands.is_unchecked(op))
        # Running every OpInfo takes seconds, so those with a like name go first.
        related = opinfo.programs_named_like(variants.family(op.name))
        calls = _Sampler(related, sampling).sample(op)
        return calls or _Sampler(opinfo.all_programs(), sampling, uses_wrappers=False).sample(op)


class _Sampler:
    """Draws calls of an operator from those that some programs make."""

    def __init__(
        self, programs: Sequence[SamplePrograms], sampling: Sampling, uses_wrappers: bool = True
    ) -> None:
        self._programs = programs
        self._sampling = sampling
        self._uses_wrappers = uses_wrappers
        self._called_directly = list(
            dict.fromkeys(name for p in programs for name in p.direct_calls)
        )

    def sample(self, op: OverloadOperator) -> list[Call]:
        count = self._sampling.count
        if not operands.is_unchecked(op):
            if op.name in self._called_directly:
                return self._explore(op, count)
            called = self._from_callers(op, _CALLS_OF_CALLERS)
            return self._explore(op, count, subsample(called, _MOST_EXAMPLES))
        # Mutating an unchecked kernel's shapes is unsafe, so mutate the calls of its callers.
        wanted = min(_CAPTURED_PER_CALL * count, _MOST_CAPTURED)
        varied = self._from_callers(op, wanted)
        if len(varied) < wanted / _CAPTURED_PER_CALL:
            varied += self._from_wrappers(op, wanted)
        return self._explore(op, count, varied)

    def _calls_of(self, names: Iterable[str]) -> list[Call]:
        calls = [
            call for name in names for p in self._programs for call in p.direct_calls.get(name, [])
        ]
        return subsample(calls, _MOST_EXAMPLES)

    def _explore(self, op: OverloadOperator, count: int, more: Sequence[Call] = ()) -> list[Call]:
        unchecked = operands.is_unchecked(op)
        examples = [*self._calls_of([op.name]), *more]
        family = variants.family(op.name)
        siblings = self._calls_of(
            name
            for name in self._called_directly
            if name != op.name and variants.family(name) == family
        )
        if unchecked:
            siblings = [call for call in siblings if operands.has_same_operands(op, call)]
        examples += subsample(siblings, _MOST_EXAMPLES - len(examples))
        sampling = Sampling(self._sampling.seed, count, self._sampling.dtypes)
        needs_meta_check = operands.compares_shapes(op) and not unchecked
        if needs_meta_check and not isinstance(op, MetaCheckedOperator):
            op = MetaCheckedOperator(op.name)
        return explore(op, sampling, observed=examples, unchecked=unchecked)

    def _from_callers(self, op: OverloadOperator, count: int) -> list[Call]:
        found = dict.fromkeys(name for p in self._programs for name in p.callers.get(op.name, []))
        names = list(found)[:_MOST_CALLERS] or variants.forward_forms(op)
        calls: list[Call] = []
        for caller in map(OverloadOperator, names):
            share = count // len(names) + 1
            made = calls_made(caller, self._explore(caller, share), op.name)
            # `CallerOperator` runs the backward of every mutated call, so it is the slow way.
            if len(made) < share / _SELDOM:
                reaching = CallerOperator(caller.name, op.name)
                made += calls_made(caller, self._explore(reaching, share), op.name)
            calls += made
        return calls

    def _from_wrappers(self, op: OverloadOperator, count: int) -> list[Call]:
        """The calls of a public operator with the same operands: `batch_norm` for its kernels."""
        for name in self._called_directly if self._uses_wrappers else []:
            wrapper = OverloadOperator(name)
            examples = self._calls_of([name])
            fits = any(operands.has_same_operands(op, call) for call in examples)
            if fits and not operands.is_unchecked(wrapper):
                calls = self._explore(wrapper, count)
                return [call for call in calls if operands.has_same_operands(op, call)]
        return []
