"""JAX's dtypes beside the engine's, and in a shadow."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from shardcheck._core import DType

# A shadow leaves float8 as it is, since a cast to that is meant to quantise.
_LEAST_WIDENED_BYTES = 2

float_info: Callable[[Any], Any] = jnp.finfo
integer_info: Callable[[Any], Any] = jnp.iinfo


def to_jax(dtype: DType) -> np.dtype[Any]:
    return np.dtype(dtype.name)


def from_jax(dtype: Any) -> DType:
    """The engine's dtype, or the nearest that it has."""
    if dtype.name in DType.__members__:
        return DType[dtype.name]
    if jnp.issubdtype(dtype, jnp.floating):
        return DType.float16
    if jnp.issubdtype(dtype, jnp.integer) and dtype.itemsize <= 2:
        return DType.int8 if dtype.itemsize == 1 else DType.int32
    return DType.int64


def is_inexact(typed: Any) -> bool:
    """Whether an array or an aval holds floats or complex numbers. A token has no dtype."""
    return hasattr(typed, "dtype") and jnp.issubdtype(typed.dtype, jnp.inexact)


def is_widened(typed: Any) -> bool:
    """Whether a shadow holds an array or an aval in double precision."""
    return is_inexact(typed) and typed.dtype.itemsize >= _LEAST_WIDENED_BYTES


def widen(dtype: Any) -> Any:
    if jnp.issubdtype(dtype, jnp.complexfloating):
        return np.dtype(np.complex128)
    is_float = jnp.issubdtype(dtype, jnp.floating) and dtype.itemsize >= _LEAST_WIDENED_BYTES
    return np.dtype(np.float64) if is_float else dtype
