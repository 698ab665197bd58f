"""Repeating a model's counterexample on gloo processes."""

import contextlib
import math
import multiprocessing
import re
from collections.abc import Mapping
from typing import Any

from torch.distributed.device_mesh import DeviceMesh

from shardcheck._core import Counterexample, tensors_of
from shardcheck.functions.ranks import RankError
from shardcheck.parallel.comparison import Comparison, Trial, compare
from shardcheck.parallel.setup import Subject
from shardcheck.pytorch.gloo import SetupError, run_on_gloo
from shardcheck.pytorch.samples.capture import reproducibly

_LIMIT_OF_GLOO = re.compile("not support|unsupported|not implemented", re.IGNORECASE)


def trial_of(subject: Subject, example: Counterexample, settings: Mapping[str, Any]) -> Trial:
    """`settings` may have the check's `rtol` and `atol`."""
    values = [
        spec.values.to_torch() for spec in tensors_of(example.call) if spec.values is not None
    ]
    data = [
        [piece.to_torch() for piece in own[: len(subject.data)]]
        for own in zip(*example.locals, strict=True)
    ]
    keys = list(subject.expected)
    rtol, atol = (settings.get(name, 0) for name in ("rtol", "atol"))
    return Trial(subject.training, values, data, [keys[i] for i in example.complaints], rtol, atol)


def confirmed_on_gloo(
    trial: Trial,
    mesh: tuple[int, ...],
    axes: tuple[str, ...] | None,
    message: str,
    notes: dict[str, str],
) -> bool | None:
    """Whether real ranks go wrong as `message` says. If that is unknown, `notes` say why."""
    # The first error is the cause. The other ranks then only lose their connections.
    errors, sender = multiprocessing.Pipe(duplex=False)

    def task(own_mesh: DeviceMesh) -> Comparison:
        try:
            with reproducibly():
                return compare(trial, own_mesh)
        except Exception as error:
            sender.send(f"{type(error).__name__}: {error}".splitlines()[0][:200])
            raise

    try:
        with contextlib.closing(errors), contextlib.closing(sender):
            try:
                ranks = run_on_gloo(mesh, [task] * math.prod(mesh), axes, trial.timeout)
            except RankError as error:
                cause = errors.recv() if errors.poll() else str(error).splitlines()[0]
                if not trial.suspects and _is_same_failure(cause, message):
                    return True
                raise SetupError(cause) from None
    except SetupError as error:
        notes["gloo"] = f"it could not run this: {str(error).splitlines()[0]}"
        return None

    wrong = {key for rank in ranks for key in rank.wrong}
    # Collectives that do not match may mix up their data on gloo, and raise nothing.
    if wrong and wrong.issuperset(trial.suspects):
        return True
    if trial.suspects and not all(rank.is_exact for rank in ranks):
        notes["gloo"] = "its error may be rounding, and the step does not run in float64"
        return None
    return False


def _is_same_failure(real: str, simulated: str) -> bool:
    """Where collectives do not match, gloo times out, raises or aborts, as it happens."""
    if _LIMIT_OF_GLOO.search(real) and not _LIMIT_OF_GLOO.search(simulated):
        return False
    raised = re.match(r"rank \d+: (\w+)", simulated)
    return raised is None or real.startswith(f"{raised[1]}:")
