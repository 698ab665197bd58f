"""Ranks as threads of this process. Each has its own DTensor caches, as a real rank does."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import torch.distributed as dist

from shardcheck._core import DType
from shardcheck.dtensor import rank
from shardcheck.dtensor.rank import Piece, Scene, Task
from shardcheck.functions.ranks import Arrays
from shardcheck.pytorch.threads.world import World, current_mesh
from shardcheck.pytorch.trace.mode import eagerly
from shardcheck.pytorch.trace.shadow import Shadow


@functools.cache
def _world_of(scene: Scene) -> World:
    return World(scene.world, scene.names)


@functools.cache
def positions_in(scene: Scene) -> list[int]:
    """For each rank of the world, its row-major position in its mesh: which piece it holds."""

    def position() -> int:
        ranks: list[int] = scene.mesh_in(current_mesh()).mesh.flatten().tolist()
        return ranks.index(dist.get_rank())

    return _world_of(scene).run([position] * math.prod(scene.world))


def perform_on_threads(scene: Scene, tasks: Sequence[Task]) -> list[list[Piece]]:
    """Each rank's outputs. Raises `RankError` or `Unsupported`."""
    return _world_of(scene).run([functools.partial(_be_rank, task) for task in tasks])


def perform_in_shadow(
    shadow: Shadow, dtypes: Sequence[DType], scene: Scene, tasks: Sequence[Task]
) -> list[list[Piece]]:
    """The same on inputs of `dtypes` that have been widened."""
    with eagerly():
        return _world_of(scene).run(
            [functools.partial(_be_shadow, shadow, dtypes, t) for t in tasks]
        )


def _be_shadow(shadow: Shadow, dtypes: Sequence[DType], task: Task) -> list[Piece]:
    outputs: list[Piece] = []

    def body(reals: Arrays) -> Arrays:
        outputs.extend(_be_rank(replace(task, inputs=reals)))
        return [piece.local for piece in outputs]

    twins = shadow.of(body, dtypes)(task.inputs)
    return [replace(p, local=x, dtype=x.dtype) for p, x in zip(outputs, twins, strict=True)]


def _be_rank(task: Task) -> list[Piece]:
    return rank.perform(task, current_mesh())
