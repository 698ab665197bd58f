"""Programs for the fused kernels of a training step, which have no OpInfo."""

import functools
import itertools
from typing import Any

import torch

from shardcheck.pytorch.samples.harvest import Harvest, Program

_SHAPES: list[list[tuple[int, ...]]] = [[(4,)], [(5, 4)], [(6, 3)], [(2, 4, 3)], [(3, 1)]]
_MOMENTS = {"beta1": 0.75, "beta2": 0.875, "eps": 0.125}


def _tensors(shapes: list[tuple[int, ...]]) -> list[torch.Tensor]:
    return [torch.rand(shape) for shape in shapes]


def _adam_steps(kernel: Any) -> list[Program]:
    return [
        functools.partial(
            kernel,
            *(_tensors(shapes) for _ in ("params", "grads", "exp_avgs", "exp_avg_sqs")),
            _tensors(shapes) if amsgrad else [],
            [torch.tensor(3.0) for _ in shapes],
            lr=torch.tensor(0.5) if tensor_rate else 0.5,
            weight_decay=0.25 * (len(shapes[0]) % 2),
            amsgrad=amsgrad,
            maximize=maximize,
            **_MOMENTS,
        )
        for shapes in _SHAPES
        for amsgrad, maximize, tensor_rate in itertools.product((False, True), repeat=3)
    ]


def _unscalings(kernel: Any) -> list[Program]:
    return [
        functools.partial(kernel, _tensors(shapes * copies), torch.zeros(1), torch.ones(1))
        for shapes, copies in itertools.product(_SHAPES, (1, 2))
    ]


def optimizer_harvests() -> list[Harvest]:
    programs = {
        "_fused_adam_": _adam_steps,
        "_fused_adamw_": _adam_steps,
        "_amp_foreach_non_finite_check_and_unscale_": _unscalings,
    }
    return [
        Harvest([name], functools.partial(make, getattr(torch, name)))
        for name, make in programs.items()
    ]
