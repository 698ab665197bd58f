"""What one rank does in a run of real DTensor, be it a thread or a process."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate

from shardcheck.dtensor import internals
from shardcheck.dtensor.calls import Template
from shardcheck.pytorch.dtensors import local_part
from shardcheck.pytorch.overloads import find_overload
from shardcheck.pytorch.trace.mode import tensors_in


@dataclasses.dataclass(frozen=True)
class Piece:
    """One rank's part of an output."""

    local: torch.Tensor
    placements: Sequence[Any]
    shape: Sequence[int]
    dtype: torch.dtype


@dataclasses.dataclass(frozen=True)
class Task:
    # They are made in order, each on fresh copies of the inputs. The last one counts.
    calls: list[Template]
    # For each input: this rank's local tensor, its placements and its full shape.
    inputs: Sequence[torch.Tensor]
    placements: Sequence[Sequence[Any]]
    shapes: Sequence[Sequence[int]]
    inference_mode: bool
    gathers: bool
    cold: bool


def perform(task: Task, mesh: DeviceMesh) -> list[Piece]:
    if task.cold:
        internals.clear_caches()
    with torch.inference_mode(task.inference_mode):
        outputs = [_call(template, task, mesh) for template in task.calls][-1]
        return [_piece_of(output, mesh, task.gathers) for output in outputs]


def _call(template: Template, task: Task, mesh: DeviceMesh) -> list[torch.Tensor]:
    tensors = [
        internals.distribute(local.clone(), mesh, placements, shape)
        for local, placements, shape in zip(task.inputs, task.placements, task.shapes, strict=True)
    ]
    args, kwargs = template.fill(tensors)
    returned = find_overload(template.op)(*args, **kwargs)
    return [*tensors_in(returned), *(tensors[position] for position in template.written)]


def _piece_of(output: torch.Tensor, mesh: DeviceMesh, gathered: bool) -> Piece:
    local, placements = output, [Replicate()] * mesh.ndim
    if isinstance(output, DTensor) and gathered:
        local = output.full_tensor().clone()
    elif isinstance(output, DTensor):
        local, placements = local_part(output)
    return Piece(local, placements, tuple(output.shape), output.dtype)
