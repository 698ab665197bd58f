"""The verdict on one model, with one example, on one mesh."""

import contextlib
import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from torch import nn

from shardcheck import _core
from shardcheck._core import InputRole, Rule
from shardcheck.functions.arrays import to_tensor
from shardcheck.functions.ranks import RankError, Unsupported
from shardcheck.messages import printable, quietly, without_logging
from shardcheck.parallel import recorder
from shardcheck.parallel.confirm import confirmed_on_gloo, trial_of
from shardcheck.parallel.errors import Incomparable
from shardcheck.parallel.operator import TrainingOperator, data_call, refusal_in
from shardcheck.parallel.script import script_for
from shardcheck.parallel.setup import Subject, named_inputs, rehearse, subject_of, weights_of
from shardcheck.parallel.training import Training
from shardcheck.pytorch.threads.lock import exclusively
from shardcheck.pytorch.threads.world import World

Result = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """One model, with its example, on one mesh."""

    name: str
    model: Any
    parallelize: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    mesh: tuple[int, ...]
    axes: tuple[str, ...] | None
    rule: Rule | None = None
    accumulate: int = 2
    step: Callable[..., Any] | None = None
    context: Callable[[], Any] | None = None
    step_reduces: bool = False
    confirm: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)


def judge(request: Request) -> Result:
    """An item of a report's `results`. Raises `InputError`."""
    with (
        exclusively(),
        without_logging(),
        contextlib.closing(World(request.mesh, request.axes)) as world,
    ):
        try:
            return quietly(lambda: _judge(request, world))
        except (Incomparable, Unsupported) as error:
            return {"op": request.name, "mesh": request.mesh, "error": printable(str(error))}


def _verdict(
    request: Request, world: World, explains: bool = True
) -> tuple[Subject, dict[str, Any], _core.Judgement]:
    leaves, structure, places = named_inputs(request.model, request.args, request.kwargs)
    weights = list(weights_of(request.model))
    training = Training(
        request.model, request.parallelize, leaves, structure, places, [], weights,
        request.accumulate, request.step, request.context, request.step_reduces,
    )  # fmt: skip
    subject = subject_of(training, request.rule, len(request.mesh))
    try:
        rehearse(subject, world, math.prod(request.mesh))
    except RankError as error:
        # Any other error is for the first trial to meet, as a fault.
        if why := refusal_in(error):
            raise Incomparable(why) from None

    job = {
        "kind": "check",
        "op": request.name,
        "args": json.loads(_core.args_to_json(data_call(subject))),
        "mesh": request.mesh,
        "claims": [{"rule": str(subject.rule)}],
        "settings": request.settings,
    }
    op = TrainingOperator(subject, world)
    model = _model_of(
        subject,
        request,
        functools.partial(recorder.record, subject, world) if explains else lambda *_: None,
    )
    return subject, job, _core.check_model(op, model, op.call, json.dumps(job))


def _judge(request: Request, world: World) -> Result:
    subject, job, judgement = _verdict(request, world)
    if _only_gradients_are_wrong(subject, judgement):
        late = _verdict(replace(request, step_reduces=True), world, explains=False)
        # A step that clears the gradients leaves nothing to compare.
        if late[-1].holds and _has_gradients(late[0]):
            subject, job, judgement = late
    if judgement.holds and _lacks_gradients(subject):
        judgement.doubt(
            "the outputs agree, but the plain model has no gradients: its parameters are frozen,"
            " or its outputs detached. accumulate=0 checks the forward pass alone"
        )
    confirmed, script, notes = None, "", _notes_on(subject)
    if example := judgement.counterexample:
        trial = trial_of(subject, example, request.settings)
        script = script_for(trial, request.mesh, request.axes, notes)
        if request.confirm:
            confirmed = confirmed_on_gloo(trial, request.mesh, request.axes, example.message, notes)
        if _only_gradients_are_wrong(subject, judgement):
            notes["step"] = "its updates are right; if it reduces gradients, it must not clear them"
        notes["values"] = (
            "the example's own" if judgement.trials == 1 else "drawn inputs and weights"
        )
        is_of_gradients = example.message.startswith("the gradient")
        if (
            request.accumulate > 1
            and is_of_gradients
            and _holds_for_one_pass(request, world, judgement.trials)
        ):
            notes["accumulation"] = (
                "it is right after one backward pass, and wrong once they add up"
            )
    result: Result = json.loads(
        judgement.results(json.dumps(job | {"notes": notes}), confirmed, script)
    )[0]
    return result


def _only_gradients_are_wrong(subject: Subject, judgement: _core.Judgement) -> bool:
    """Whether a step's updates are right in spite of them."""
    example, kinds = judgement.counterexample, [kind for kind, _ in subject.expected]
    wrong = {kinds[output] for output in example.complaints} if example else set()
    return "update" in kinds and wrong == {"gradient"}


def _has_gradients(subject: Subject) -> bool:
    gradients = (subject.expected.get(("gradient", name)) for name in subject.training.weights)
    return any(gradient is not None and gradient.any() for gradient in gradients)


def _holds_for_one_pass(request: Request, world: World, trials: int) -> bool:
    once = replace(request, accumulate=1, settings={**request.settings, "trials": trials})
    return _verdict(once, world, explains=False)[-1].holds


def _model_of(subject: Subject, request: Request, record: Callable[..., Any]) -> _core.Model:
    training = subject.training
    roles = [InputRole.data] * len(training.data) + [InputRole.weight] * len(training.weights)
    roles += [InputRole.cotangent] * len(training.seeded)
    modules = training.root.named_modules() if _is_module(training) else ()
    unnamed = [f"mesh dimension {axis}" for axis in range(len(request.mesh))]
    return _core.Model(
        list(map(_core.ModelInput, roles, map(to_tensor, subject.examples))),
        [_core.Compared(name, kind) for kind, name in subject.expected],
        [f"`{axis}`" for axis in request.axes] if request.axes else unnamed,
        [_core.ModuleName(name, type(module).__name__) for name, module in modules],
        record,
    )


def _is_module(training: Training) -> bool:
    return isinstance(training.model, nn.Module) or bool(training.weights)


def _lacks_gradients(subject: Subject) -> bool:
    """A function may have none by design, as one that clips gradients has."""
    training = subject.training
    if not _is_module(training) or not training.accumulate:
        return False
    trains = any(weight.requires_grad for weight in training.root.parameters())
    return not training.seeded or (bool(training.weights) and not trains)


def _notes_on(subject: Subject) -> dict[str, str]:
    training, notes = subject.training, {}
    if not training.seeded:
        notes["backward"] = "not judged: " + (
            "no output has a gradient" if training.accumulate else "accumulate=0"
        )
    if training.step_reduces:
        notes["step"] = "it reduces the gradients, so they are compared after it"
    if training.is_random:
        notes["randomness"] = "made equal: dropout keeps every element, and noise is constant"
    if subject.replicas and training.seeded:
        replicas = round(1 / training.weight_factor)
        notes["data parallelism"] = (
            f"gradients are averaged: 1/{replicas} of the plain model's"
            if replicas > 1
            else "gradients equal the plain model's"
        )
        if replicas == 1 and "P(avg)" not in str(subject.rule).partition("->")[2]:
            notes["data parallelism"] += ", so they are summed, or the loss is scaled"
    return notes
