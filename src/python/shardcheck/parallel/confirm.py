"""Repeating a model's counterexample on gloo processes."""

import functools
from collections.abc import Sequence

import torch
from torch.distributed.device_mesh import DeviceMesh

from shardcheck._core import Counterexample, Tensor
from shardcheck.functions.ranks import Arrays, RankError
from shardcheck.parallel.operator import comparable
from shardcheck.parallel.setup import Subject
from shardcheck.pytorch.gloo import SetupError, run_on_gloo
from shardcheck.pytorch.samples.capture import reproducibly


def confirmed_on_gloo(
    subject: Subject,
    mesh: tuple[int, ...],
    axes: tuple[str, ...] | None,
    example: Counterexample,
    notes: dict[str, str],
) -> bool | None:
    """Whether real ranks go wrong as the simulated ones did. If unknown, `notes` say why."""

    def train(inputs: Sequence[Tensor], own_mesh: DeviceMesh) -> Arrays:
        with reproducibly():
            pieces = subject.training.run([x.to_torch() for x in inputs], own_mesh)
        return comparable(pieces, subject.expected)

    tasks = [functools.partial(train, inputs) for inputs in zip(*example.locals, strict=True)]
    try:
        real = run_on_gloo(mesh, tasks, axes)
    except (RankError, SetupError) as error:
        if isinstance(error, RankError) and not example.complaints:
            return True
        notes["gloo"] = f"it could not run this: {str(error).splitlines()[0]}"
        return None
    simulated, expected = example.outputs, example.expected
    return bool(example.complaints) and all(
        _repeats([x[i] for x in real], [x[i].to_torch() for x in simulated], expected[i].to_torch())
        for i in example.complaints
    )


def _repeats(real: Arrays, simulated: Arrays, expected: torch.Tensor) -> bool:
    """Whether gloo's pieces are the simulated ones, but for rounding."""
    if [x.shape for x in real] != [x.shape for x in simulated]:
        return False
    got, wrong = (
        torch.cat([x.flatten().to(torch.cdouble) for x in xs]) for xs in (real, simulated)
    )
    if not torch.equal(got.isfinite(), wrong.isfinite()):
        return False
    rounding = torch.finfo(expected.dtype).eps ** 0.5 if expected.is_floating_point() else 0
    got, wrong = got[wrong.isfinite()], wrong[wrong.isfinite()]
    return bool(
        (got - wrong).norm() <= 2 * rounding * max(wrong.norm(), expected.to(torch.cdouble).norm())
    )
