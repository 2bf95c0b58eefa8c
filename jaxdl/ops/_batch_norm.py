"""Batch normalization, with derivatives written so that the backward pass has two reductions."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.lib.array_utils import normalize_axis_tuple

from jaxdl._arrays import wide_type
from jaxdl.ops._computed_once import computed_once
from jaxdl.ops._norm_primitive import Reduced, affine, deviation_sums, rough_sum
from jaxdl.ops._primitive import vary_like

type AxisName = Hashable | None
type IndexGroups = Sequence[Sequence[int]] | None
type Total = Callable[[Array], Array]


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
    if jnp.iscomplexobj(x):
        raise TypeError(
            f"batch_stats: x must be real, got {x.dtype}. Concatenate x.real and x.imag."
        )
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
    mean, var = _moments(x, mask, jnp.maximum(size, 1), reduced, across_devices)
    return BatchStats(*(each.squeeze(reduced) for each in (mean, var, size)))


@partial(jax.custom_jvp, nondiff_argnums=(3, 4))
def _moments(
    x: Array, mask: Array | None, count: Array, reduced: Reduced, across_devices: Total
) -> tuple[Array, Array]:
    """Sums about any point near the mean give both moments in one pass, without cancellation."""
    rough = rough_sum(x, reduced) if mask is None else x.sum(reduced, keepdims=True)
    centre = across_devices(rough) / count
    x = x if mask is None else jnp.where(mask, x, centre)
    sums = deviation_sums(x, vary_like(centre, jax.typeof(x)), reduced)
    square, offset = across_devices(sums) / count[None]
    # Or every loop over x would work out the mean again for each value.
    mean = computed_once(jnp.where(jnp.isinf(centre), centre, centre + offset))
    return mean, jnp.where(jnp.isinf(square), square, jnp.maximum(square - offset**2, 0))


@_moments.defjvp
def _moments_jvp(
    reduced: Reduced, across_devices: Total, primals: Sequence[Any], dots: Sequence[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    (x, mask, count), dot = primals, dots[0]
    mean, var = _moments(x, mask, count, reduced, across_devices)
    # The deviations sum to zero, so a change of the mean has no effect on the variance.
    sums = [across_devices(term.sum(reduced, keepdims=True)) for term in (dot, (x - mean) * dot)]
    return (mean, var), (sums[0] / count, 2 * sums[1] / count)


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
