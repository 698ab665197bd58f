"""The backward pass of a JAX function. See `Autodiff` in functions/backward.py."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from shardcheck.functions.backward import Cotangent, Reach
from shardcheck.functions.ranks import Arrays, Body


def differentiable(body: Body, arrays: Arrays, inputs: Sequence[int]) -> Arrays:
    outputs = body(arrays)
    reach = [Reach.PLAIN if jnp.issubdtype(x.dtype, jnp.inexact) else Reach.NONE for x in outputs]
    # The backward pass runs too, to show whether it has collectives.
    ones = {
        Cotangent("", i, ()): jnp.ones_like(x)
        for i, x in enumerate(outputs)
        if reach[i] != Reach.NONE
    }
    vjp(body, arrays, inputs, ones)
    return [*outputs, jnp.array(reach, jnp.int32)]


def vjp(
    body: Body, arrays: Arrays, inputs: Sequence[int], given: dict[Cotangent, Any]
) -> tuple[Arrays, Arrays]:
    def forward(*sources: Any) -> tuple[Arrays, Arrays]:
        replaced = dict(zip(inputs, sources, strict=True))
        outputs = body([replaced.get(i, array) for i, array in enumerate(arrays)])
        return [_varying_as(value, outputs[c.output]) for c, value in given.items()], outputs

    chosen, pull_back, outputs = jax.vjp(forward, *(arrays[i] for i in inputs), has_aux=True)
    return outputs, pull_back(list(map(_cotangent_of, chosen, given, given.values())))


def _cotangent_of(output: Any, cotangent: Cotangent, value: Any) -> Any:
    """JAX sums over the replicas of an output that it types as varying, such as `all_gather`'s."""
    mesh = jax.sharding.get_abstract_mesh()
    copies = math.prod(
        mesh.shape[name]
        for axis, name in enumerate(mesh.axis_names)
        if axis in cotangent.replicated and name in _varying(output) - _varying(value)
    )
    return _varying_as(output, (value / copies).astype(output.dtype))


def _varying(array: Any) -> frozenset[str]:
    return frozenset(jax.typeof(array).mat.varying)


def _varying_as(other: Any, array: Any) -> Any:
    """Under `shard_map`, an output and its cotangent must vary along the same axes."""
    missing = tuple(sorted(_varying(other) - _varying(array)))
    return jax.lax.pcast(array, missing, to="varying") if missing else array
