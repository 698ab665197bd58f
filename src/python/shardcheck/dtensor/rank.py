"""What one rank does in a run of real DTensor, be it a thread or a process."""

import contextlib
import dataclasses
import datetime
import logging
import math
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Replicate

from shardcheck.dtensor import internals
from shardcheck.dtensor.calls import Template, flatten
from shardcheck.pytorch.operators import find_overload

TIMEOUT = datetime.timedelta(seconds=30)

_state = threading.local()


@dataclasses.dataclass(frozen=True)
class Piece:
    """One rank's part of a distributed tensor."""

    local: torch.Tensor
    placements: Sequence[Any]
    shape: Sequence[int]
    dtype: torch.dtype


@dataclasses.dataclass(frozen=True)
class Task:
    # They are made in order, each on fresh copies of the inputs. The last one counts.
    calls: list[Template]
    inputs: list[Piece]
    inference_mode: bool
    cold: bool


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """DTensor logs a traceback for many a call that it refuses."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def join(backend: str, store: Any, rank: int, sizes: tuple[int, ...]) -> None:
    world_size = math.prod(sizes)
    dist.init_process_group(backend, store=store, rank=rank, world_size=world_size, timeout=TIMEOUT)
    _state.mesh = init_device_mesh("cpu", sizes)


def perform(task: Task) -> list[Piece]:
    if task.cold:
        internals.clear_caches()
    with torch.inference_mode(task.inference_mode):
        return [_call(template, task.inputs) for template in task.calls][-1]


def _call(template: Template, inputs: list[Piece]) -> list[Piece]:
    tensors = [
        internals.distribute(piece.local.clone(), _state.mesh, piece.placements, piece.shape)
        for piece in inputs
    ]
    args, kwargs = template.fill(tensors)
    returned = find_overload(template.op)(*args, **kwargs)
    outputs = [*flatten(returned), *(tensors[position] for position in template.written)]
    return [_piece_of(output) for output in outputs if isinstance(output, torch.Tensor)]


def _piece_of(output: torch.Tensor) -> Piece:
    if isinstance(output, DTensor):
        local, placements = internals.local_part(output)
    else:
        local, placements = output, [Replicate()] * _state.mesh.ndim
    return Piece(local, placements, tuple(output.shape), output.dtype)
