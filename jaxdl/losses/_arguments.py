"""What every loss does with its arguments: widen, check shapes, and keep 0 * inf at zero."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.lib.array_utils import normalize_axis_tuple

from jaxdl._arrays import wide_type

type Axis = int | tuple[int, ...] | None


def wide(x: ArrayLike) -> Array:
    """As an array of at least float32."""
    x = jnp.asarray(x)
    return x.astype(wide_type(x))


def class_axes(axis: Axis, x: Array) -> tuple[int, ...]:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def elementwise(name: str, **pair: ArrayLike) -> tuple[Array, Array]:
    """Predictions and targets, which have the same shape unless the target is a scalar."""
    (first, predictions), (second, targets) = ((key, wide(value)) for key, value in pair.items())
    if targets.ndim and targets.shape != predictions.shape:
        one_unit = predictions.shape == (*targets.shape, 1)
        hint = f" For a one-unit head, pass {first}[..., 0]." * one_unit
        raise ValueError(
            f"{name}: {first} {predictions.shape} and {second} {targets.shape} must have the "
            f"same shape.{hint}"
        )
    return predictions, jnp.broadcast_to(targets, predictions.shape)


def distributions(name: str, axis: Axis, **pair: ArrayLike) -> tuple[Array, Array]:
    """Like `elementwise`, but one floating-point target distribution may serve many examples."""
    (first, predictions), (second, targets) = ((key, jnp.asarray(x)) for key, x in pair.items())
    if jnp.issubdtype(targets.dtype, jnp.floating) and targets.ndim <= predictions.ndim:
        shape = (1,) * (predictions.ndim - targets.ndim) + targets.shape
        classes = class_axes(axis, predictions)
        sizes = enumerate(zip(shape, predictions.shape, strict=True))
        if all(own == size or (own == 1 and dim not in classes) for dim, (own, size) in sizes):
            targets = jnp.broadcast_to(targets, predictions.shape)
            if shape != predictions.shape:  # Float class numbers can pass for a distribution.
                total = wide(targets).sum(classes, keepdims=True)
                targets = jnp.where(abs(total - 1) < 0.05, targets, jnp.nan)
    if targets.shape != predictions.shape:
        raise ValueError(
            f"{name}: {first} {predictions.shape} and {second} {targets.shape} must have the "
            "same shape. For class numbers, use softmax_cross_entropy_with_integer_labels; for "
            "a one-unit head, use a binary cross-entropy."
        )
    return wide(predictions), wide(targets)


def class_mask(where: ArrayLike | None, x: Array, axes: tuple[int, ...]) -> Array | None:
    """`where` in the shape of `x`. As in optax, one without the class axes masks whole examples."""
    if where is None:
        return None
    where = jnp.asarray(where, bool)
    if where.ndim == x.ndim - len(axes):
        where = jnp.expand_dims(where, axes)
    return jnp.broadcast_to(where, x.shape)


def masked(where: Array | None, x: Array, fill: float = 0) -> Array:
    return x if where is None else jnp.where(where, x, fill)


def times(weight: ArrayLike, value: Array) -> Array:
    """`weight * value`, and zero for a zero weight even if the value is infinite."""
    return jnp.where((weight == 0) & jnp.isinf(value), 0, value) * weight


def times_log(weight: Array, p: Array) -> Array:
    """`weight * log(p)`, with 0 * log(0) = 0 and finite derivatives there."""
    return weight * lax.log(jnp.where((weight == 0) & (p == 0), 1, p))
