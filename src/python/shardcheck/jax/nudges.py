"""Changing rounded values by a few rounding errors, to see what depends on those."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from shardcheck._core import ShadowLog
from shardcheck.functions.ranks import Arrays
from shardcheck.values import INT64_END

# The lower half of a float64's digits, which an exact result seldom uses.
_LOW_BITS = np.uint64(2**26 - 1)

# These only move or choose elements, and so round nothing.
MOVES = {
    *("broadcast_in_dim", "concatenate", "pad", "reshape", "rev", "split", "squeeze", "stack"),
    *("tile", "transpose", "unstack", "dynamic_slice", "dynamic_update_slice", "gather", "slice"),
    *("abs", "clamp", "convert_element_type", "imag", "max", "min", "neg", "real", "select_n"),
    *("approx_top_k", "cummax", "cummin", "reduce_max", "reduce_min", "sort", "top_k"),
    *("reduce_window_max", "reduce_window_min", "scatter", "scatter-max", "scatter-min"),
    *("all_gather", "all_gather_invariant", "all_to_all", "pmax", "pmin", "ppermute", "pvary"),
    *("copy", "device_put", "name", "optimization_barrier", "stop_gradient"),
    *("empty_ref", "freeze", "get", "new_ref", "swap"),
}


def pack_nudge(log: ShadowLog) -> Any:
    """Its seed and size as 32-bit words, since a callback's own thread may have x64 off."""
    return np.array([(log.nudge, log.nudge_size)], "uint64, float64").view(np.uint32).reshape(2, 2)


def is_rounded(array: Any) -> Any:
    return jnp.isfinite(array) & (lax.bitcast_convert_type(array, jnp.uint64) & _LOW_BITS != 0)


@jax.jit
def nudged(array: Any, real: Any, nudge: Any, copied_from: Arrays) -> Any:
    """A step's float64 result, changed wherever it or the real step rounded. Seed 0 changes none.

    The change depends on the seed and the element's magnitude alone, so exact ties stay. So does an
    element that one of `copied_from` has in the same place, as in a sum with zero.
    """
    seed = lax.bitcast_convert_type(nudge[0], jnp.uint64)
    most = lax.bitcast_convert_type(nudge[1], jnp.float64)
    size = jnp.abs(array)
    changes = (seed != 0) & (is_rounded(array) | (array != real.astype(array.dtype)))
    for source in copied_from:
        changes &= size != jnp.abs(source)
    # SplitMix64, which compiles far sooner than JAX's generators.
    bits = lax.bitcast_convert_type(size, jnp.uint64) + seed * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    change = lax.bitcast_convert_type(bits, jnp.int64).astype(jnp.float64) * (
        most / float(INT64_END)
    )
    return jnp.where(changes, array * (1 + change), array)
