"""JAX's collectives, under `shard_map` on CPU devices of our own."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib import xla_client

from shardcheck.functions.ranks import Arrays, Axes, Body, Layouts, RankError, Unsupported
from shardcheck.jax.lockstep import check_lockstep, run_in_lockstep
from shardcheck.jax.staging import NEEDS_VALUES, ROUND_EVERY_STEP

# For each input, the axes along which it varies. With None, `shard_map` tracks no such types.
VaryingAxes: TypeAlias = tuple[tuple[str, ...], ...] | None
# From the inputs of all ranks, stacked: their outputs, and the flags for `check_lockstep`.
Program: TypeAlias = Callable[..., tuple[Arrays, dict[str, Any]]]

# Each compiled program takes memory maps, of which a process has only so many.
_KEPT_PROGRAMS = 256


class JaxRanks:
    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self._names = axes.names or tuple(f"axis{axis}" for axis in range(axes.count))
        self._programs = functools.lru_cache(_KEPT_PROGRAMS)(_build)

    def run(
        self,
        mesh: tuple[int, ...],
        bodies: Sequence[Body],
        inputs: Sequence[Arrays],
        layouts: Layouts | None = None,
    ) -> Sequence[Arrays]:
        shards = [list(map(np.asarray, arrays)) for arrays in zip(*inputs, strict=True)]
        if any(len({shard.shape for shard in locals_}) > 1 for locals_ in shards):
            raise Unsupported("JAX's shard_map needs shards of equal shape")
        devices = _device_mesh(mesh, self._names)
        errors: list[Exception] = []
        for varying in self._varying_axes_to_try(layouts, len(shards)):
            try:
                outputs = self._run(devices, bodies[0], shards, varying)
            except (RankError, Unsupported) as error:
                errors.append(error)
            else:
                ranks = range(devices.size)
                return [jax.device_put([output[rank, ...] for output in outputs]) for rank in ranks]
        raise next((error for error in errors if isinstance(error, RankError)), errors[0])

    def close(self) -> None:
        self._programs.cache_clear()

    def _varying_axes_to_try(self, layouts: Layouts | None, count: int) -> list[VaryingAxes]:
        """The types to try. They decide where `grad` adds a `psum`, and what `pcast` accepts."""
        if layouts is None:
            # On one rank every collective is the identity, so all types give the same values. Most
            # functions run with none, but a Python branch and `unreduced` values need some.
            return [None, ((),) * count, (self._names,) * count]
        placed = [zip(self._names, layout, strict=True) for layout in layouts]
        return [tuple(tuple(axis for axis, p in pairs if not p.is_replicate) for pairs in placed)]

    def _run(
        self, mesh: Mesh, body: Body, shards: Sequence[Arrays], varying: VaryingAxes
    ) -> Arrays:
        axes = varying or ((),) * len(shards)
        stacked = [_stack(mesh, *pair) for pair in zip(shards, axes, strict=True)]
        types = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding) for x in stacked)
        with jax.set_mesh(mesh):
            program = self._programs(mesh, body, varying, types)
            if isinstance(program, Exception):
                raise program.with_traceback(None)
            try:
                outputs, flags = jax.device_get(program(*stacked))
            except Exception as error:
                raise _classify(error) from error
        check_lockstep(flags)
        return list(outputs)


@functools.cache
def _device_mesh(sizes: tuple[int, ...], names: tuple[str, ...]) -> Mesh:
    return Mesh(np.reshape(_devices(math.prod(sizes)), sizes), names)


@functools.cache
def _devices(count: int) -> list[Any]:
    """JAX's own devices are fixed once it starts, and most users have one. So start a client."""
    client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=count)
    return list(client.devices())


def _stack(mesh: Mesh, shards: Arrays, varying: tuple[str, ...]) -> jax.Array:
    """The ranks' shards along a new first dimension, with one copy of those that are replicas."""
    shape = shards[0].shape
    distinct = tuple(slice(None) if axis in varying else slice(1) for axis in mesh.axis_names)
    stacked = np.stack(shards).reshape(mesh.axis_sizes + shape)[distinct]
    count = math.prod(mesh.shape[axis] for axis in varying)
    sharding = NamedSharding(mesh, PartitionSpec(varying))
    return jax.device_put(stacked.reshape(count, *shape), sharding)  # type: ignore[no-any-return]


def _build(
    mesh: Mesh, body: Body, varying: VaryingAxes, types: tuple[Any, ...]
) -> Program | Exception:
    """Compiles `body` for the mesh. A failure is returned, so that it is cached too."""

    def mapped(run: Callable[[Arrays], Any]) -> Program:
        def local(*stacked: Any) -> Any:
            return jax.tree.map(_as_rank_output, run([array[0] for array in stacked]))

        return jax.shard_map(
            local,
            mesh=mesh,
            in_specs=tuple(map(PartitionSpec, varying)) if varying else PartitionSpec(),
            out_specs=PartitionSpec(mesh.axis_names),
            check_vma=varying is not None,
        )

    def guarded(arrays: Arrays) -> Any:
        return run_in_lockstep(jax.make_jaxpr(lambda *inputs: body(inputs))(*arrays), arrays)

    try:
        traced = jax.jit(mapped(guarded)).trace(*types)
    except NEEDS_VALUES:
        return mapped(lambda arrays: (body(arrays), {}))
    except Exception as error:
        return _classify(error)
    try:
        return traced.lower().compile(ROUND_EVERY_STEP)  # type: ignore[no-any-return]
    except (NotImplementedError, jax.errors.JaxRuntimeError) as error:
        return Unsupported(f"XLA cannot compile this for the CPU: {_first_line(error)}")
    except Exception as error:
        return _classify(error)


def _as_rank_output(output: Any) -> Any:
    """Types `output` as varying, so that `shard_map` returns every rank's copy to be compared."""
    output = jnp.asarray(output)
    kind = jax.typeof(output).mat
    if kind.unreduced:
        raise Unsupported("the shares of an unreduced result cannot be read")
    return jax.lax.pcast(output, tuple(kind.reduced), to="varying")[None]


def _classify(error: Exception) -> Exception:
    if isinstance(error, NEEDS_VALUES):
        return Unsupported(f"under shard_map Python cannot read this value: {_first_line(error)}")
    # All ranks run the one program, so all would raise.
    return error if isinstance(error, Unsupported) else RankError(0, error)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
