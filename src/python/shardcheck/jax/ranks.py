"""JAX's collectives, through `vmap` over named axes."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from shardcheck.functions.ranks import Arrays, Axes, Body, Layouts, RankError, Unsupported


class JaxRanks:
    def __init__(self, axes: Axes) -> None:
        self.axes = axes

    def run(
        self,
        mesh: tuple[int, ...],
        bodies: Sequence[Body],
        inputs: Sequence[Arrays],
        layouts: Layouts | None = None,
    ) -> Sequence[Arrays]:
        shares = list(zip(*inputs, strict=True))
        if any(len({share.shape for share in locals_}) > 1 for locals_ in shares):
            raise Unsupported("JAX's collectives need shards of equal shape")
        mapped = bodies[0]
        for name in reversed(self.axes.names or [None] * self.axes.count):
            mapped = jax.vmap(mapped, axis_name=name)
        stacked = [jnp.stack(locals_).reshape(mesh + locals_[0].shape) for locals_ in shares]
        try:
            outputs = mapped(stacked)
        except Exception as error:
            raise RankError(0, error) from error
        ranks = math.prod(mesh)
        flat = [output.reshape(ranks, *output.shape[len(mesh) :]) for output in outputs]
        return [[output[rank] for output in flat] for rank in range(ranks)]

    def close(self) -> None:
        pass
