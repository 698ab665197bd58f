"""Each step of a run with its float64 values and its place, for finding where a fault begins."""

import linecache
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from shardcheck._core import Origin, Recording, Recordings, ShadowLog, Tensor, log_debug
from shardcheck.functions.ranks import Arrays, RankError, Unsupported, describe
from shardcheck.parallel.operator import TrainingOperator, refusal_in
from shardcheck.parallel.setup import Subject
from shardcheck.parallel.training import plain_names
from shardcheck.pytorch.threads.exchange import delivering
from shardcheck.pytorch.threads.world import World
from shardcheck.pytorch.trace.frames import ForwardSites, Site, is_in_backward, place_within
from shardcheck.pytorch.trace.mode import OpCall, is_dense
from shardcheck.pytorch.trace.shadow import Shadow

# A run with more numbers than this is not recorded, and its finding has no origin.
_MOST_NUMBERS = 2**28


class _TooLarge(Exception):
    pass


class _Recorder(Shadow):
    """One side's run. Its ranks share it, so that a value is followed through collectives."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__(ShadowLog(), steers=True)
        self.recording = Recording()
        self.results: list[list[list[int]]] = []
        self._plain = [name for name, _ in model.named_modules()]
        self._names: dict[int, str] = {}
        self._writers: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = (
            weakref.WeakKeyDictionary()
        )
        self._sites: list[Site] = []
        self._forward = ForwardSites(by_thread=True)
        self._numbers = 0

    def on_built(self, module: Any) -> None:
        own = dict(module.named_modules())
        names = plain_names(own, self._plain)
        self._names |= {id(own[name]): plain for name, plain in names.items()}

    def on_results(self, results: Arrays) -> None:
        self.results.append([self._writers_of([result]) for result in results])

    def on_kernel(self, call: OpCall) -> Any:
        return self._record(call, super().on_kernel)

    def on_custom(self, call: OpCall) -> Any:
        return self._record(call, super().on_custom)

    def _record(self, call: OpCall, run: Any) -> Any:
        operands = self._writers_of(call.tensors())
        is_backward = is_in_backward()
        site = self._site(is_backward, operands)
        result = run(call)
        if call.op.is_view or "empty" in call.name:
            return result
        made = list(filter(is_dense, call.outputs(result)))
        # Our own copy of a result is no step of the model.
        if not site.file and not is_backward and len(operands) == 1 and not delivering.get():
            self._writers.update({x.untyped_storage(): operands[0] for x in made})
            return result
        floats = [self._twins.of(x) for x in made if x.is_floating_point() and x.itemsize > 1]
        self._numbers += sum(x.numel() for x in floats)
        if self._numbers > _MOST_NUMBERS:
            raise _TooLarge
        op = str(call.op)
        if collective := delivering.get():
            op = collective.name
            if collective.site.file:
                site = site._replace(file=collective.site.file, line=collective.site.line)
        code = linecache.getline(site.file, site.line).strip()
        pass_ = "backward" if is_backward else "forward"
        origin = Origin(site.module, pass_, op, site.file, site.line, code)
        number = self.recording.add(origin, operands, list(map(Tensor.from_torch, floats)))
        self._sites.append(site)
        self._writers.update({x.untyped_storage(): number for x in made})
        return result

    def _writers_of(self, tensors: Sequence[torch.Tensor]) -> list[int]:
        storages = (x.untyped_storage() for x in tensors if is_dense(x))
        return [self._writers[storage] for storage in storages if storage in self._writers]

    def _site(self, is_backward: bool, operands: Sequence[int]) -> Site:
        modules, (file, line) = place_within(TrainingOperator._train.__code__)
        known = (self._names[id(module)] for module in modules if id(module) in self._names)
        site = Site(next(known, ""), file, line)
        if not is_backward:
            self._forward.note(site)
            return site
        if modules:  # Activation checkpointing runs them again.
            return site
        forward = self._forward.of_running_node()
        # Accumulation and hooks have no forward step, and belong to the gradient that they get.
        forward = forward or (self._sites[max(operands)] if operands else site)
        return site._replace(module=forward.module) if file else forward


def record(
    subject: Subject, world: World, inputs: Sequence[Tensor], locals_: Sequence[Sequence[Tensor]]
) -> Recordings | None:
    """`locals_` is by input and rank. None if the run is too large, or does not finish again."""
    plain, ranks = _Recorder(subject.training.root), _Recorder(subject.training.root)
    try:
        TrainingOperator(subject, world, plain).run_plain(inputs, plain.on_built)
        TrainingOperator(subject, world, ranks).run_ranks(
            list(zip(*locals_, strict=True)), ranks.on_built
        )
    except (_TooLarge, RankError, Unsupported) as error:
        why = isinstance(error, RankError) and refusal_in(error)
        log_debug(f"the run could not be recorded: {why or describe(error)}")
        return None
    for side in plain, ranks:
        side.recording.writers = [
            [step for steps in by_rank for step in steps]
            for by_rank in zip(*side.results, strict=True)
        ]
    counts = subject.replicas
    return Recordings(plain.recording, ranks.recording, [1, *counts, *(1 / n for n in counts)])
