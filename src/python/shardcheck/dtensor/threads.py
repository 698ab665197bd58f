"""Ranks as threads of this process. Each has its own DTensor caches, as a real rank does."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from shardcheck._core import DType
from shardcheck.dtensor import rank
from shardcheck.functions.ranks import Arrays
from shardcheck.pytorch.threads.world import World, current_mesh
from shardcheck.pytorch.trace.mode import eagerly
from shardcheck.pytorch.trace.shadow import Shadow

_world_of = functools.cache(World)


def perform_on_threads(mesh: tuple[int, ...], tasks: Sequence[rank.Task]) -> list[list[rank.Piece]]:
    """Each rank's outputs. Raises `RankError` or `Unsupported`."""
    return _world_of(mesh).run([functools.partial(_be_rank, task) for task in tasks])


def perform_in_shadow(
    shadow: Shadow, dtypes: Sequence[DType], mesh: tuple[int, ...], tasks: Sequence[rank.Task]
) -> list[list[rank.Piece]]:
    """The same on inputs of `dtypes` that have been widened."""
    with eagerly():
        return _world_of(mesh).run(
            [functools.partial(_be_shadow, shadow, dtypes, t) for t in tasks]
        )


def _be_shadow(shadow: Shadow, dtypes: Sequence[DType], task: rank.Task) -> list[rank.Piece]:
    outputs: list[rank.Piece] = []

    def body(reals: Arrays) -> Arrays:
        outputs.extend(_be_rank(replace(task, inputs=reals)))
        return [piece.local for piece in outputs]

    twins = shadow.of(body, dtypes)(task.inputs)
    return [replace(p, local=x, dtype=x.dtype) for p, x in zip(outputs, twins, strict=True)]


def _be_rank(task: rank.Task) -> list[rank.Piece]:
    return rank.perform(task, current_mesh())
