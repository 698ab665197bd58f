"""Programs for the fused kernels of a training step, which have no OpInfo."""

import functools
import itertools
from typing import Any

import torch

from shardcheck.pytorch.samples.programs import Program, SamplePrograms

# The shapes of the parameters in each program.
_SHAPES: list[list[tuple[int, ...]]] = [[(4,)], [(5, 4)], [(6, 3)], [(2, 4, 3)], [(3, 1)]]
# A large `eps` and small betas let each term show in the result.
_HYPERPARAMETERS = {"beta1": 0.75, "beta2": 0.875, "eps": 0.125}


def _tensors(shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    return [torch.rand(shape) for shape in shapes]


def _adam_steps(kernel: Any) -> list[Program]:
    return [
        functools.partial(
            kernel,
            *(_tensors(shapes) for _ in ("params", "grads", "exp_avgs", "exp_avg_sqs")),
            _tensors(shapes) if amsgrad else [],
            [torch.tensor(3.0) for _ in shapes],  # state_steps
            lr=torch.tensor(0.5) if tensor_rate else 0.5,
            weight_decay=0.25 if len(shapes[0]) % 2 else 0.0,  # On for some shapes, off for others.
            amsgrad=amsgrad,
            maximize=maximize,
            **_HYPERPARAMETERS,
        )
        for shapes in _SHAPES
        for amsgrad, maximize, tensor_rate in itertools.product((False, True), repeat=3)
    ]


def _unscalings(kernel: Any) -> list[Program]:
    return [
        functools.partial(kernel, _tensors(shapes * copies), torch.zeros(1), torch.ones(1))
        for shapes, copies in itertools.product(_SHAPES, (1, 2))
    ]


def optimizer_programs() -> list[SamplePrograms]:
    programs = {
        "_fused_adam_": _adam_steps,
        "_fused_adamw_": _adam_steps,
        "_amp_foreach_non_finite_check_and_unscale_": _unscalings,
    }
    return [
        SamplePrograms([name], functools.partial(make, getattr(torch, name)))
        for name, make in programs.items()
    ]
