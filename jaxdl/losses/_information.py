"""Information measures, in nats. Throughout, 0 * log(0) is 0."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxdl.losses._arguments import (
    Axis,
    class_axes,
    class_mask,
    distributions,
    masked,
    times,
    times_log,
    wide,
)
from jaxdl.losses._compiled import compiled
from jaxdl.losses._smoothing import is_off, smooth_labels


@compiled
def information_content(probabilities: ArrayLike) -> Array:
    """-log(p), for each element.

    >>> round(information_content(0.5).item(), 4)
    0.6931
    """
    return -jnp.log(wide(probabilities))


@compiled
def entropy(probabilities: ArrayLike, axis: Axis = -1, where: ArrayLike | None = None) -> Array:
    """H(p) = -sum(p * log(p)).

    >>> round(entropy([0.5, 0.5, 0.0]).item(), 4)
    0.6931
    """
    return cross_entropy(probabilities, probabilities, axis, where)


@compiled
def cross_entropy(
    probabilities: ArrayLike,
    labels: ArrayLike,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    *,
    label_smoothing: ArrayLike = 0.0,
    prior: ArrayLike | None = None,
) -> Array:
    """-sum(labels * log(probabilities)). Nothing is clipped or renormalized.

    For training, prefer `softmax_cross_entropy`: a probability can underflow to zero.

    >>> round(cross_entropy([0.0, 0.5, 0.5], [0, 1, 0]).item(), 4)
    0.6931
    """
    p, labels = distributions("cross_entropy", axis, probabilities=probabilities, labels=labels)
    axes = class_axes(axis, p)
    where = class_mask(where, p, axes)
    if not is_off(label_smoothing):
        labels = smooth_labels(labels, label_smoothing, axis=axes, where=where, prior=prior)
    return times_log(-masked(where, labels), masked(where, p, 1)).sum(axes)


@compiled
def kl_divergence(
    log_predictions: ArrayLike, targets: ArrayLike, axis: Axis = -1, where: ArrayLike | None = None
) -> Array:
    """KL(targets || predictions) = sum(targets * (log(targets) - log_predictions)).

    A class with probability zero in both adds nothing, where optax gives NaN.

    >>> round(kl_divergence(jnp.log(jnp.array([0, 0.5, 0.5])), [0, 0.25, 0.75]).item(), 5)
    0.13081
    """
    log_q, p = distributions(
        "kl_divergence", axis, log_predictions=log_predictions, targets=targets
    )
    axes = class_axes(axis, p)
    where = class_mask(where, p, axes)
    log_q, p = masked(where, log_q), masked(where, p)
    return times(p, jnp.log(jnp.where(p == 0, 1, p)) - log_q).sum(axes)
