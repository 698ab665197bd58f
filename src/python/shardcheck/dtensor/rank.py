"""What one rank does in a run of real DTensor, be it a thread or a process."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate

from shardcheck.dtensor import internals
from shardcheck.dtensor.programs import helpers
from shardcheck.dtensor.programs.source import Source
from shardcheck.pytorch.dtensors import local_part


@dataclasses.dataclass(frozen=True)
class Piece:
    """One rank's part of an output."""

    name: str
    local: torch.Tensor
    placements: Sequence[Any]
    shape: Sequence[int]
    dtype: torch.dtype


@dataclasses.dataclass(frozen=True)
class Scene:
    """The mesh that a program runs on, among all the ranks that there are."""

    sizes: tuple[int, ...]
    # The helper that makes it of the world's mesh, if they differ.
    helper: str = ""

    @property
    def world(self) -> tuple[int, ...]:
        """Beside a sub-mesh lies another, which is given other values."""
        return (2, *self.sizes) if self.helper == "sub_mesh" else self.sizes

    @property
    def names(self) -> tuple[str, ...] | None:
        return tuple("abcd"[: len(self.world)]) if self.helper else None

    def mesh_in(self, world: DeviceMesh) -> DeviceMesh:
        return _made(self.helper, world) if self.helper else world


@functools.lru_cache(maxsize=256)
def _made(helper: str, world: DeviceMesh) -> DeviceMesh:
    mesh: DeviceMesh = getattr(helpers, helper)(world)
    return mesh


@dataclasses.dataclass(frozen=True)
class Task:
    source: Source
    scene: Scene
    # For each input: this rank's local tensor, its placements and its full shape.
    inputs: Sequence[torch.Tensor]
    placements: Sequence[Sequence[Any]]
    shapes: Sequence[Sequence[int]]
    orders_shards: bool
    inference_mode: bool
    gathers: bool
    cold: bool


def perform(task: Task, world: DeviceMesh) -> list[Piece]:
    if task.cold:
        internals.clear_caches()
    mesh = task.scene.mesh_in(world)
    with torch.inference_mode(task.inference_mode), torch.enable_grad():
        given = zip(task.inputs, task.placements, task.shapes, strict=True)
        tensors = [
            internals.distribute(local.clone(), mesh, placements, shape, task.orders_shards)
            for local, placements, shape in given
        ]
        shown = task.source.run(tensors)
        # Reading a masked Partial uses its mask up, so one that is shown twice is read once.
        read = {
            key: _read(x, mesh, task.gathers)
            for key, x in {id(x): x for x in shown.values()}.items()
        }
        return [Piece(name, *read[id(x)], tuple(x.shape), x.dtype) for name, x in shown.items()]


def _read(output: torch.Tensor, mesh: DeviceMesh, gathered: bool) -> tuple[torch.Tensor, list[Any]]:
    local, placements = output, [Replicate()] * mesh.ndim
    if isinstance(output, DTensor) and gathered:
        local = output.full_tensor()
    elif isinstance(output, DTensor):
        local, placements = local_part(output)
    # A functional collective returns a wrapper, which gives its tensor to the first operator.
    return local.detach().clone(), placements
