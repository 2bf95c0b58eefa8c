"""Batch normalization, with derivatives written so that the backward pass has two reductions."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.lib.array_utils import normalize_axis_tuple

from jaxdl._arrays import wide_type
from jaxdl.ops._norm_primitive import affine, deviation_sums
from jaxdl.ops._primitive import vary_like

AxisName = Hashable | None
IndexGroups = Sequence[Sequence[int]] | None


class BatchStats(NamedTuple):
    """For each feature: the mean, the biased variance, and how many values gave them."""

    mean: Array
    var: Array
    size: Array


def batch_stats(
    x: ArrayLike,
    axis: int | Sequence[int] = -1,
    *,
    mask: ArrayLike | None = None,
    axis_name: AxisName = None,
    axis_index_groups: IndexGroups = None,
) -> BatchStats:
    """The statistics of each feature along `axis`, over all other axes, in at least float32.

    The variance is the mean of (x - mean)^2, which survives a large offset where
    mean(x^2) - mean^2 does not. Only entries where `mask` is true count, and the devices along
    `axis_name` are weighted by their counts. A feature with no entries gets zeros.

    >>> stats = batch_stats(jnp.array([[1.0], [3.0], [jnp.nan]]), mask=jnp.array([[1], [1], [0]]))
    >>> stats.mean.item(), stats.var.item()
    (2.0, 1.0)
    """
    x = jnp.asarray(x)
    groups = axis_index_groups and tuple(map(tuple, axis_index_groups))
    features = tuple(sorted(normalize_axis_tuple(axis, x.ndim)))
    return _batch_stats(x, _as_mask(mask, x), features, axis_name, groups)


def batch_norm(
    x: ArrayLike,
    scale: ArrayLike | None = None,
    bias: ArrayLike | None = None,
    *,
    mean: ArrayLike | None = None,
    var: ArrayLike | None = None,
    axis: int | Sequence[int] = -1,
    epsilon: ArrayLike = 1e-5,
    mask: ArrayLike | None = None,
    axis_name: AxisName = None,
    axis_index_groups: IndexGroups = None,
) -> Array:
    """(x - mean) / sqrt(var + epsilon) * scale + bias, for each feature along `axis`.

    `mean` and `var` default to those of `batch_stats`; pass running averages to evaluate.
    Masked entries are normalized too, any NaN or infinity among them as if it were zero, so
    that padding cannot spoil a gradient. The result has the floating-point type of `x`.

    >>> x = jnp.array([[9999.0], [10000.0], [10001.0]])
    >>> [round(value, 4) for value in batch_norm(x).ravel().tolist()]
    [-1.2247, 0.0, 1.2247]
    """
    x = jnp.asarray(x)
    if (mean is None) != (var is None):
        raise ValueError("batch_norm: pass both mean and var, or neither to use the batch's own.")
    if mean is None:
        mean, var, _ = batch_stats(
            x, axis, mask=mask, axis_name=axis_name, axis_index_groups=axis_index_groups
        )
    features = tuple(sorted(normalize_axis_tuple(axis, x.ndim)))
    shape = tuple(x.shape[dim] for dim in features)
    given = {"mean": mean, "var": var, "scale": scale, "bias": bias}
    arrays = {name: jnp.asarray(value) for name, value in given.items() if value is not None}
    for name, value in arrays.items():
        if value.shape != shape:
            raise ValueError(
                f"batch_norm: {name} has shape {value.shape}, but x {x.shape} has features "
                f"{shape} along axis {axis}. For channels-first data, pass axis=1."
            )
    return _batch_norm(x, _as_mask(mask, x), epsilon, features, **arrays)


@partial(jax.jit, static_argnums=(2, 3, 4))
def _batch_stats(
    x: Array,
    mask: Array | None,
    features: tuple[int, ...],
    axis_name: AxisName,
    groups: IndexGroups,
) -> BatchStats:
    x = x.astype(wide_type(x))
    reduced = tuple(dim for dim in range(x.ndim) if dim not in features)

    def across_devices(sums: Array) -> Array:
        return sums if axis_name is None else lax.psum(sums, axis_name, axis_index_groups=groups)

    if mask is None:
        size = jnp.ones_like(x).sum(reduced, keepdims=True)
    else:
        size = jnp.where(mask, jnp.ones_like(x), 0).sum(reduced, keepdims=True)
        x = jnp.where(mask, x, 0)
    size = across_devices(size)
    mean = across_devices(x.sum(reduced, keepdims=True)) / jnp.maximum(size, 1)
    x = x if mask is None else jnp.where(mask, x, mean)
    squares = _squared_deviations(x, vary_like(mean, jax.typeof(x)), reduced)
    var = across_devices(squares) / jnp.maximum(size, 1)
    return BatchStats(*(each.squeeze(reduced) for each in (mean, var, size)))


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _squared_deviations(x: Array, mean: Array, reduced: tuple[int, ...]) -> Array:
    return deviation_sums(x, mean, reduced)[0]


@_squared_deviations.defjvp
def _squared_deviations_jvp(
    reduced: tuple[int, ...], primals: Sequence[Array], dots: Sequence[Array]
) -> tuple[Array, Array]:
    x, mean = primals
    # Over all devices the deviations sum to zero, so a change of the mean has no effect.
    dot = 2 * ((x - mean) * dots[0]).sum(reduced, keepdims=True)
    return _squared_deviations(x, mean, reduced), dot


@partial(jax.jit, static_argnums=3)
def _batch_norm(
    x: Array,
    mask: Array | None,
    epsilon: Array,
    features: tuple[int, ...],
    mean: Array,
    var: Array,
    scale: Array | None = None,
    bias: Array | None = None,
) -> Array:
    dtype = x.dtype if jnp.issubdtype(x.dtype, jnp.inexact) else wide_type(x)
    x = x.astype(wide_type(x))
    if mask is not None:
        x = jnp.where(mask | jnp.isfinite(x), x, 0)
    gain = lax.rsqrt(var.astype(x.dtype) + epsilon) * (1 if scale is None else scale)
    bias = jnp.zeros_like(gain) if bias is None else bias
    reduced = tuple(dim for dim in range(x.ndim) if dim not in features)
    mean, gain, bias = (jnp.expand_dims(v.astype(x.dtype), reduced) for v in (mean, gain, bias))
    return affine(x, mean, gain, bias, reduced).astype(dtype)


def _as_mask(mask: ArrayLike | None, x: Array) -> Array | None:
    if mask is None:
        return None
    mask = jnp.asarray(mask, bool)
    aligned = zip(mask.shape[::-1], x.shape[::-1], strict=False)
    if mask.ndim > x.ndim or any(own not in (1, size) for own, size in aligned):
        raise ValueError(
            f"batch_norm: mask {mask.shape} must broadcast to x {x.shape}. "
            "For one flag an example, add an axis of size 1 for each other axis of x."
        )
    return lax.broadcast_to_rank(mask, x.ndim)
