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
from shardcheck.messages import printable, quietly
from shardcheck.parallel import recorder
from shardcheck.parallel.confirm import confirmed_on_gloo, trial_of
from shardcheck.parallel.operator import TrainingOperator, data_call, refusal_in
from shardcheck.parallel.script import script_for
from shardcheck.parallel.setup import Subject, named_inputs, rehearse, subject_of, weights_of
from shardcheck.parallel.training import Incomparable, Training
from shardcheck.pytorch.dtensors import without_logging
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
        request.accumulate, request.step, request.context,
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


def _holds_for_one_pass(request: Request, world: World, trials: int) -> bool:
    once = replace(request, accumulate=1, settings={**request.settings, "trials": trials})
    return _verdict(once, world, explains=False)[-1].holds


def _model_of(subject: Subject, request: Request, record: Callable[..., Any]) -> _core.Model:
    training = subject.training
    roles = [InputRole.data] * len(training.data) + [InputRole.weight] * len(training.weights)
    roles += [InputRole.cotangent] * len(training.seeded)
    modules = training.model.named_modules() if isinstance(training.model, nn.Module) else ()
    unnamed = [f"mesh dimension {axis}" for axis in range(len(request.mesh))]
    return _core.Model(
        list(map(_core.ModelInput, roles, map(to_tensor, subject.examples))),
        [_core.Compared(name, kind) for kind, name in subject.expected],
        [f"`{axis}`" for axis in request.axes] if request.axes else unnamed,
        [_core.ModuleName(name, type(module).__name__) for name, module in modules],
        record,
    )


def _lacks_gradients(subject: Subject) -> bool:
    """A function may have none by design, as one that clips gradients has."""
    training = subject.training
    if not isinstance(training.model, nn.Module) or not training.accumulate:
        return False
    trains = any(weight.requires_grad for weight in training.model.parameters())
    return not training.seeded or (bool(training.weights) and not trains)


def _notes_on(subject: Subject) -> dict[str, str]:
    training, notes = subject.training, {}
    if not training.seeded:
        notes["backward"] = "not judged: " + (
            "no output has a gradient" if training.accumulate else "accumulate=0"
        )
    if training.is_random:
        notes["randomness"] = "made equal: dropout keeps every element, and noise is constant"
    if subject.replicas and training.seeded:
        replicas = round(1 / training.weight_factor)
        notes["data parallelism"] = (
            f"gradients are averaged: 1/{replicas} of the plain model's"
            if replicas > 1
            else "gradients are summed, or the loss is scaled: they equal the plain model's"
        )
    return notes
