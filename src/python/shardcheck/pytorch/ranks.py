"""PyTorch's collectives for a user's function."""

from collections.abc import Sequence
from functools import partial

from shardcheck.functions.ranks import Arrays, Axes, Body, Layouts
from shardcheck.pytorch.threads import World


class ThreadRanks:
    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self._worlds: dict[tuple[int, ...], World] = {}

    def run(
        self,
        mesh: tuple[int, ...],
        bodies: Sequence[Body],
        inputs: Sequence[Arrays],
        layouts: Layouts | None = None,
    ) -> Sequence[Arrays]:
        if mesh not in self._worlds:
            self._worlds[mesh] = World(mesh, self.axes.names)
        tasks = [partial(_settled, *work) for work in zip(bodies, inputs, strict=True)]
        return self._worlds[mesh].run(tasks)

    def close(self) -> None:
        for world in self._worlds.values():
            world.close()


def _settled(body: Body, arrays: Arrays) -> Arrays:
    """A functional collective returns a wrapper, which gives its tensor to the first operator."""
    return [output.clone() for output in body(arrays)]
