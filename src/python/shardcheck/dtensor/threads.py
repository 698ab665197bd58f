"""Ranks as threads of this process. Each has its own DTensor caches, as a real rank does."""

import functools
from collections.abc import Sequence

from shardcheck.dtensor import rank
from shardcheck.pytorch.threads import World, current_mesh, taking_turns

_world_of = functools.cache(World)


def perform_on_threads(mesh: tuple[int, ...], tasks: Sequence[rank.Task]) -> list[list[rank.Piece]]:
    """Each rank's outputs. Raises `RankError`."""
    return _world_of(mesh).run([functools.partial(_be_rank, task) for task in tasks])


def _be_rank(task: rank.Task) -> list[rank.Piece]:
    # DTensor infers shapes with fake tensors, which keep state in globals.
    with taking_turns():
        return rank.perform(task, current_mesh())
