"""Max and average pooling over channels-last arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxdl._arrays import wide_type
from jaxdl.ops._geometry import Axes, Axis, is_static
from jaxdl.ops._pool_primitive import max_p, stock_max, stock_sum, sum_p
from jaxdl.ops._primitive import call_sharded

type Padding = str | Sequence[tuple[int, int]]


def max_pool(
    inputs: ArrayLike,
    window_shape: Sequence[int],
    strides: Sequence[int],
    padding: Padding = "VALID",
) -> Array:
    """The largest value in each window of a (*batch, *spatial, channels) array.

    As `flax.linen.max_pool`, except that `strides` is required: Flax defaults to 1, Keras and
    PyTorch to the window. The gradient of a tie goes to its first entry, as in lax.

    >>> x = jnp.array([1.0, 5.0, 2.0, 4.0, 9.0])[:, None]
    >>> max_pool(x, (2,), (2,)).ravel().tolist()
    [5.0, 4.0]
    """
    inputs = jnp.asarray(inputs)
    return _max_pool(inputs, _axes("max_pool", inputs.shape, window_shape, strides, padding))


def avg_pool(
    inputs: ArrayLike,
    window_shape: Sequence[int],
    strides: Sequence[int],
    padding: Padding = "VALID",
    count_include_pad: bool = True,
) -> Array:
    """The mean of each window of a (*batch, *spatial, channels) array.

    As `flax.linen.avg_pool`, except that `strides` is required, and that integers and half
    precision are summed in float32. Padding counts as zeros unless `count_include_pad` is false.

    >>> x = jnp.array([1.0, 5.0, 2.0])[:, None]
    >>> avg_pool(x, (2,), (2,), "SAME", count_include_pad=False).ravel().tolist()
    [3.0, 2.0]
    """
    inputs = jnp.asarray(inputs)
    axes = _axes("avg_pool", inputs.shape, window_shape, strides, padding)
    return _avg_pool(inputs, axes, count_include_pad)


@partial(jax.jit, static_argnums=1)
def _max_pool(x: Array, axes: Axes) -> Array:
    return _pool(x, axes, stock_max, max_p.bind)


@partial(jax.jit, static_argnums=(1, 2))
def _avg_pool(x: Array, axes: Axes, count_include_pad: bool) -> Array:
    dtype = x.dtype if jnp.issubdtype(x.dtype, jnp.inexact) else jnp.result_type(float)
    wide = wide_type(dtype)
    sums = _pool(x.astype(wide), axes, stock_sum, partial(sum_p.bind, transposed=False))
    if count_include_pad:
        return (sums / prod(axis.taps for axis in axes)).astype(dtype)
    counts = stock_sum(jnp.ones((1, *(axis.size for axis in axes), 1), wide), axes)
    return (sums / lax.broadcast_to_rank(counts[0], sums.ndim)).astype(dtype)


def _pool(x: Array, axes: Axes, stock: Callable[..., Array], tuned: Callable[..., Array]) -> Array:
    batch_shape = x.shape[: x.ndim - len(axes) - 1]
    x = lax.collapse(x, 0, len(batch_shape))
    result = jax.make_jaxpr(partial(stock, axes=axes))(x).out_avals[0]
    usable = jnp.issubdtype(x.dtype, jnp.floating) and is_static(*x.shape[1:])
    if usable and 0 not in (*x.shape, *result.shape):
        y = call_sharded(partial(tuned, axes=axes), result, x)
    else:
        y = stock(x, axes)
    return y.reshape(batch_shape + y.shape[1:])


def _axes(
    name: str, shape: Sequence[int], window: Sequence[int], strides: Sequence[int], padding: Padding
) -> Axes:
    if np.ndim(window) != 1 or np.shape(window) != np.shape(strides) or min(*window, *strides) < 1:
        raise ValueError(
            f"{name}: window_shape {window} and strides {strides} must each have one positive "
            "entry for every spatial axis, such as (2, 2) for images."
        )
    if len(shape) <= len(window):
        raise ValueError(
            f"{name}: a window of {window} needs inputs with {len(window)} spatial axes and then "
            f"channels, got shape {shape}. For a single channel, pass inputs[..., None]."
        )
    sizes = shape[-len(window) - 1 : -1]
    if isinstance(padding, str):
        padding = lax.padtype_to_pads(sizes, window, strides, padding)
    if np.shape(padding) != (len(window), 2):
        raise ValueError(
            f"{name}: padding must be 'VALID', 'SAME' or {len(window)} (low, high) pairs, "
            f"got {padding}."
        )
    return tuple(
        Axis(size, int(taps), int(stride), 1, *(int(n) if np.isscalar(n) else n for n in pair))
        for size, taps, stride, pair in zip(sizes, window, strides, padding, strict=True)
    )
