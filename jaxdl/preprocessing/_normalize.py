"""Pure, jit-compiled scaling by an array's own statistics."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxdl._arrays import wide_type
from jaxdl.preprocessing._columns import numeric_array

type Axis = int | tuple[int, ...] | None


def standardize(x: ArrayLike, axis: Axis = 0) -> Array:
    """(x - mean) / standard deviation along `axis`, in at least float32.

    NaN is left out of the statistics and stays NaN. A constant slice gives zeros. No epsilon is
    added, so the result does not depend on the unit.

    >>> standardize([1.0, jnp.nan, 3.0]).tolist()
    [-1.0, nan, 1.0]
    """
    return _standardize(_centred_if_wide(x, axis), axis)


def min_max_scale(
    x: ArrayLike, feature_range: tuple[float, float] = (0, 1), axis: Axis = 0
) -> Array:
    """Maps the least and greatest value along `axis` to the ends of `feature_range`.

    NaN is left out of the statistics and stays NaN. A constant slice gives the lower end.

    >>> min_max_scale([2, 4, 10]).tolist()
    [0.0, 0.25, 1.0]
    """
    check_range(feature_range)
    return _min_max_scale(_centred_if_wide(x, axis), *feature_range, axis)


def check_range(feature_range: tuple[Any, Any]) -> None:
    low, high = feature_range
    if not any(isinstance(end, jax.core.Tracer) for end in feature_range) and not low < high:
        raise ValueError(f"feature_range must be (low, high) with low < high, got {feature_range}.")


def minus(x: Any, anchor: Any) -> Any:
    """`x - anchor` in the anchor's type, without first rounding a large integer to that type."""
    if jnp.issubdtype(x.dtype, jnp.integer) and x.dtype.itemsize >= max(4, anchor.dtype.itemsize):
        low = x & 0xFFF
        return ((x - low).astype(anchor.dtype) - anchor) + low.astype(anchor.dtype)
    return x.astype(anchor.dtype, copy=False) - anchor


def _centred_if_wide(x: Any, axis: Axis) -> Any:
    """JAX would narrow 64-bit NumPy data, so its offset, which cancels anyway, goes first."""
    if any(isinstance(leaf, Array) for leaf in jax.tree.leaves(x)):
        return jnp.asarray(x)
    x = numeric_array(x)
    if x.dtype.itemsize < 8 or not x.size:
        return x
    return (x - np.fmin.reduce(x, axis, keepdims=True)).astype(np.float64)


@partial(jax.jit, static_argnums=3)
def _min_max_scale(x: Array, low: Array, high: Array, axis: Axis) -> Array:
    return _to_unit(x, axis) * (high - low) + low


@partial(jax.jit, static_argnums=1)
def _standardize(x: Array, axis: Axis) -> Array:
    # From [0, 1], squares can neither overflow nor underflow, and a constant is exactly zero.
    unit = _to_unit(x, axis)
    known = ~jnp.isnan(x)
    count = jnp.maximum(known.sum(axis, keepdims=True), 1)
    unit = jnp.where(known, unit, 0)
    centred = jnp.where(known, unit - unit.sum(axis, keepdims=True) / count, 0)
    variance = jnp.square(centred).sum(axis, keepdims=True) / count
    return jnp.where(known, centred * lax.rsqrt(jnp.where(variance == 0, 1, variance)), jnp.nan)


def _to_unit(x: Array, axis: Axis) -> Array:
    dtype = wide_type(x)
    known = ~jnp.isnan(x)
    anchor = jnp.where(known, x.astype(dtype), jnp.inf).min(axis, keepdims=True)
    x = jnp.where(known, minus(x, lax.stop_gradient(anchor)), 0)
    x -= jnp.where(known, x, jnp.inf).min(axis, keepdims=True)
    x = jnp.where(known, x, 0)
    extent = x.max(axis, keepdims=True)
    return jnp.where(known, x / jnp.where(extent == 0, 1, extent), jnp.nan)
