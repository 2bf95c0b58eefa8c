"""Cross-entropy from logits, over classes that exclude each other."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxdl.losses._arguments import Axis, class_axes, class_mask, distributions, masked, times, wide
from jaxdl.losses._compiled import compiled
from jaxdl.losses._smoothing import class_prior, is_off, smooth_labels


@compiled
def softmax_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    label_smoothing: ArrayLike = 0.0,
    prior: ArrayLike | None = None,
) -> Array:
    """-sum(labels * log_softmax(logits)), for one-hot or soft labels.

    A logit of -inf for a class with label 0 adds nothing, where optax gives NaN.
    `label_smoothing` and `prior` act as in `smooth_labels`.

    >>> round(softmax_cross_entropy([-jnp.inf, 0.0, 1.0], [0, 1, 0]).item(), 5)
    1.31326
    """
    logits, labels = distributions("softmax_cross_entropy", axis, logits=logits, labels=labels)
    axes = class_axes(axis, logits)
    where = class_mask(where, logits, axes)
    if not is_off(label_smoothing):
        labels = smooth_labels(labels, label_smoothing, axis=axes, where=where, prior=prior)
    logits, peak, log_sum = _normalizer(logits, axes, where)
    surprise = (peak - _below_infinity(logits)) + log_sum
    return times(masked(where, labels), masked(where, surprise)).sum(axes)


@compiled
def softmax_cross_entropy_with_integer_labels(
    logits: ArrayLike,
    labels: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    label_smoothing: ArrayLike = 0.0,
    prior: ArrayLike | None = None,
    ignore_label: int | None = None,
) -> Array:
    """-log_softmax(logits)[label], without a one-hot matrix even when smoothing.

    A label that is not a class gives NaN, never the loss of another class. One that equals
    `ignore_label` gives zero loss and gradient.

    >>> round(softmax_cross_entropy_with_integer_labels([1.0, 5.0, 4.0], 1).item(), 5)
    0.32656
    """
    logits, labels = wide(logits), jnp.asarray(labels)
    axes = class_axes(axis, logits)
    where = class_mask(where, logits, axes)
    labels = labels if jnp.issubdtype(labels.dtype, jnp.floating) else labels.astype(int)
    _check_shapes(logits, labels, axes)
    if ignore_label is not None:
        counted = class_mask(labels != ignore_label, logits, axes)
        where = counted if where is None else where & counted  # type: ignore[operator]

    def classes_last(x: Array) -> Array:
        return lax.collapse(jnp.moveaxis(x, axes, range(labels.ndim, x.ndim)), labels.ndim)

    logits, peak, log_sum = _normalizer(logits, axes, where)
    rows = classes_last(logits)
    classes = labels.astype(int).clip(0, rows.shape[-1] - 1)
    gap = peak.squeeze(axes) - _below_infinity(_pick(rows, classes))
    if not is_off(label_smoothing):
        if where is None and prior is None:
            typical_gap = _mean_gap(rows, classes_last(peak))
        else:
            shares = class_prior(logits, axes, where, prior)
            typical_gap = times(shares, peak - _below_infinity(logits)).sum(axes)
        gap = times(1 - label_smoothing, gap) + times(label_smoothing, typical_gap)
    loss = jnp.where(labels == classes, gap + log_sum.squeeze(axes), jnp.nan)
    return loss if where is None else jnp.where(where.any(axes), loss, 0)


def _normalizer(logits: Array, axes: tuple[int, ...], where: Array | None) -> tuple[Array, ...]:
    """The masked logits, their largest, and log(sum(exp(logits - largest)))."""
    if where is not None:
        # An example with no classes left gets harmless logits; its loss is zeroed later.
        logits = jnp.where(where, logits, jnp.where(where.any(axes, keepdims=True), -jnp.inf, 0))
    peak = _below_infinity(lax.stop_gradient(logits).max(axes, keepdims=True))
    return logits, peak, jnp.log(jnp.exp(_below_infinity(logits) - peak).sum(axes, keepdims=True))


def _mean_gap(rows: Array, peak: Array) -> Array:
    """The mean of peak - rows, in the way that XLA does fastest for their length."""
    width = rows.shape[-1]
    if isinstance(width, int) and width <= 32:
        shares = jnp.full(width, 1 / width, rows.dtype)
        return -jnp.matmul(_below_infinity(rows) - peak, shares, precision="highest")
    # Spelled unlike the subtraction in the normalizer, which XLA would store in order to share it.
    # The result is negative only if a logit is infinite.
    return abs(-(-peak + rows).mean(-1))


@jax.custom_jvp
def _below_infinity(x: Array) -> Array:
    return jnp.minimum(x, jnp.finfo(x.dtype).max)


_below_infinity.defjvps(lambda dot, *_: dot)


@jax.custom_jvp
def _pick(x: Array, labels: Array) -> Array:
    return jnp.take_along_axis(x, labels[..., None], -1, mode="promise_in_bounds")[..., 0]


@_pick.defjvp
def _pick_jvp(primals: Sequence[Array], dots: Sequence[Any]) -> tuple[Array, Array]:
    # This comparison fuses into the loop that writes the gradient; a scatter would not.
    x, labels = primals
    chosen = lax.broadcasted_iota(labels.dtype, x.shape, x.ndim - 1) == labels[..., None]
    return _pick(x, labels), jnp.where(chosen, dots[0], 0).sum(-1)


def _check_shapes(logits: Array, labels: Array, axes: tuple[int, ...]) -> None:
    name = "softmax_cross_entropy_with_integer_labels"
    examples = tuple(size for dim, size in enumerate(logits.shape) if dim not in axes)
    if labels.shape != examples:
        raise ValueError(
            f"{name}: logits {logits.shape} need labels of shape {examples}, got {labels.shape}. "
            "For one-hot labels, use softmax_cross_entropy; for one logit a row, "
            "sigmoid_binary_cross_entropy."
        )
    if all(logits.shape[dim] == 1 for dim in axes):
        raise ValueError(
            f"{name}: logits {logits.shape} have one class, so the loss would always be zero. "
            "For a one-unit head, use sigmoid_binary_cross_entropy."
        )
