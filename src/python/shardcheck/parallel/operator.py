"""A training step as an operator of the engine."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch

from shardcheck._core import (
    Distribution,
    Kernel,
    Label,
    MeshRun,
    Operator,
    Schema,
    ShadowLog,
    Tensor,
    TensorSpec,
    Trace,
    parse_dtype,
    tensors_of,
)
from shardcheck.functions.literals import literals_of
from shardcheck.functions.ranks import Arrays, RankError, Unsupported, describe
from shardcheck.parallel.errors import Incomparable
from shardcheck.parallel.setup import Subject
from shardcheck.parallel.training import Key, Piece
from shardcheck.pytorch.dtensors import from_dtensor
from shardcheck.pytorch.samples.capture import reproducibly
from shardcheck.pytorch.threads.world import World, current_mesh
from shardcheck.pytorch.trace import tracer
from shardcheck.pytorch.trace.mode import eagerly
from shardcheck.pytorch.trace.shadow import Shadow
from shardcheck.values import Call

Observer = Callable[[Any], object]


def data_call(subject: Subject) -> Call:
    """The data, under names that a schema can have."""
    names = [re.sub(r"\W", "_", name, flags=re.ASCII) for name in subject.data]
    names = [name + "_" * names[:i].count(name) for i, name in enumerate(names)]
    return dict(zip(names, (given.spec() for given in subject.data.values()), strict=True))


class TrainingOperator(Operator):
    """Its full call trains the plain model, and its ranks the parallel one."""

    def __init__(self, subject: Subject, world: World, shadow: Shadow | None = None) -> None:
        self.call = data_call(subject)
        parameters = "".join(f"Tensor {name}, " for name in self.call)
        super().__init__(Schema.parse(f"python::model({parameters}Tensor[] _rest) -> Tensor[]"))
        rest = subject.examples[len(self.call) :]
        self.call["_rest"] = [TensorSpec(x.shape, parse_dtype(str(x.dtype))) for x in rest]
        self._subject, self._world, self._shadow = subject, world, shadow
        self._layouts: list[Any] = []

    def bind(self, call: Call) -> Kernel:
        return Kernel.of_function(lambda inputs: _tensors(self.run_plain(inputs)))

    def trace(self, call: Call, inputs: Sequence[Tensor]) -> Trace:
        training = self._subject.training
        steps = []
        # A model that cannot be traced is opaque, and its integers then stay as they are.
        with contextlib.suppress(Exception), reproducibly(), eagerly():
            steps = tracer.trace(functools.partial(self._train, False, None), _arrays(inputs))
        return Trace(steps, literals_of(training.model) + literals_of(training.parallelize))

    def shadow(self, log: ShadowLog) -> Operator:
        return TrainingOperator(self._subject, self._world, Shadow(log, steers=True))

    def distribute(self, given: Distribution) -> Callable[[MeshRun], None]:
        def run_mesh(run: MeshRun) -> None:
            try:
                outputs = list(map(_tensors, self.run_ranks(run.inputs)))
            except Unsupported as error:
                return run.decline(str(error))
            except RankError as error:
                return run.decline(why) if (why := refusal_in(error)) else run.fail(str(error))
            run.outputs = outputs
            run.labels = [
                Label(layout, full.shape, full.dtype)
                for layout, full in zip(self._layouts, given.results, strict=True)
            ]
            return None

        return run_mesh

    def run_plain(self, inputs: Sequence[Tensor], on_built: Observer | None = None) -> Arrays:
        with self._running():
            return self._body(False, on_built)(_arrays(inputs))

    def run_ranks(
        self, inputs: Sequence[Sequence[Tensor]], on_built: Observer | None = None
    ) -> list[Arrays]:
        body = self._body(True, on_built)
        with self._running():
            return self._world.run([functools.partial(body, _arrays(own)) for own in inputs])

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        with reproducibly(), eagerly() if self._shadow else contextlib.nullcontext():
            yield

    def _body(self, is_rank: bool, on_built: Observer | None) -> Callable[[Arrays], Arrays]:
        body = functools.partial(self._train, is_rank, on_built)
        dtypes = [spec.dtype for spec in tensors_of(self.call)]
        return self._shadow.of(body, dtypes) if self._shadow else body

    def _train(self, is_rank: bool, on_built: Observer | None, values: Arrays) -> Arrays:
        mesh = current_mesh() if is_rank else None
        pieces = self._subject.training.run(values, mesh, on_built or (lambda _: None))
        compared = comparable(pieces, self._subject.expected)
        if is_rank:
            self._layouts = [
                list(map(from_dtensor, pieces[key].layout)) for key in self._subject.expected
            ]
        return compared


def comparable(pieces: Mapping[Key, Piece], expected: Mapping[Key, torch.Tensor]) -> Arrays:
    """In the plain model's order and float dtypes, which mixed precision may change."""
    if pieces.keys() != expected.keys():
        own, plain = (
            ", ".join(n for kind, n in keys if kind == "output") for keys in (pieces, expected)
        )
        raise Incomparable(f"the parallel model returns ({own}), and the plain one ({plain})")
    values = ((pieces[key].value.detach(), like) for key, like in expected.items())
    return [
        value.to(
            like.dtype if value.is_floating_point() == like.is_floating_point() else value.dtype,
            copy=True,
        )
        for value, like in values
    ]


def refusal_in(error: RankError) -> str | None:
    """Why the parallel model could not be compared, if the error is of that kind."""
    if not isinstance(error.cause, Incomparable):
        return None
    cause = error.cause.__cause__
    return f"{error.cause} {describe(cause)}" if cause else str(error.cause)


def _arrays(tensors: Sequence[Tensor]) -> list[torch.Tensor]:
    return [tensor.to_torch() for tensor in tensors]


def _tensors(arrays: Arrays) -> list[Tensor]:
    return list(map(Tensor.from_torch, arrays))
