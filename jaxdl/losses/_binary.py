"""Cross-entropy for yes-or-no labels, one value for each element."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxdl.losses._arguments import elementwise, times, times_log, wide
from jaxdl.losses._compiled import compiled


@compiled
def sigmoid_binary_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    label_smoothing: ArrayLike = 0.0,
    prior: ArrayLike = 0.5,
) -> Array:
    """-y * log(sigmoid(x)) - (1 - y) * log(sigmoid(-x)), exact even for infinite logits.

    `label_smoothing` moves the labels towards `prior`, the probability of a 1.

    >>> sigmoid_binary_cross_entropy([jnp.inf, -100.0], [1, 1]).tolist()
    [0.0, 100.0]
    """
    x, y = elementwise("sigmoid_binary_cross_entropy", logits=logits, labels=labels)
    y = _smooth(y, label_smoothing, prior)
    return times(y, _softplus(-x)) + times(1 - y, _softplus(x))


@compiled
def binary_cross_entropy(
    probabilities: ArrayLike,
    labels: ArrayLike,
    *,
    label_smoothing: ArrayLike = 0.0,
    prior: ArrayLike = 0.5,
) -> Array:
    """-y * log(p) - (1 - y) * log(1 - p). Nothing is clipped: certain and wrong costs infinity.

    >>> binary_cross_entropy([1.0, 0.0], [1, 1]).tolist()
    [0.0, inf]
    """
    p, y = elementwise("binary_cross_entropy", probabilities=probabilities, labels=labels)
    y = _smooth(y, label_smoothing, prior)
    return times_log(-y, p) - (1 - y) * jnp.log1p(-jnp.where((y == 1) & (p == 1), 0, p))


def _smooth(labels: Array, alpha: ArrayLike, prior: ArrayLike) -> Array:
    return (1 - alpha) * labels + alpha * jnp.broadcast_to(wide(prior), labels.shape)


@jax.custom_jvp
def _softplus(x: Array) -> Array:
    return jnp.logaddexp(x, 0)


# The sigmoid and its own derivatives are finite at infinity; those of logaddexp are not.
_softplus.defjvps(lambda dot, _, x: dot * jax.nn.sigmoid(x))
