"""Ranks as threads of this process. Each has its own DTensor caches, as a real rank does."""

import functools
from collections.abc import Sequence

from shardcheck.dtensor import rank
from shardcheck.pytorch.threads.world import World, current_mesh

_world_of = functools.cache(World)


def perform_on_threads(mesh: tuple[int, ...], tasks: Sequence[rank.Task]) -> list[list[rank.Piece]]:
    """Each rank's outputs. Raises `RankError` or `Unsupported`."""
    return _world_of(mesh).run([functools.partial(_be_rank, task) for task in tasks])


def _be_rank(task: rank.Task) -> list[rank.Piece]:
    return rank.perform(task, current_mesh())
