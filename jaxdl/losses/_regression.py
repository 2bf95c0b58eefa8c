"""Losses for real-valued targets, one value for each element."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxdl.losses._arguments import elementwise
from jaxdl.losses._compiled import compiled


@compiled
def squared_error(predictions: ArrayLike, targets: ArrayLike | None = None) -> Array:
    """(predictions - targets)^2. The targets default to zero.

    >>> squared_error([1.0, 5.0], [0, 2]).tolist()
    [1.0, 9.0]
    """
    return _errors("squared_error", predictions, targets) ** 2


@compiled
def huber_loss(
    predictions: ArrayLike, targets: ArrayLike | None = None, *, delta: ArrayLike = 1.0
) -> Array:
    """error^2 / 2 up to `delta`, and delta * (|error| - delta / 2) beyond it.

    >>> huber_loss([0.5, 3.0]).tolist()
    [0.125, 2.5]
    """
    error = _errors("huber_loss", predictions, targets)
    slope = jnp.where(abs(error) > delta, jnp.sign(error) * delta, error)
    return slope * (error - slope / 2)


def _errors(name: str, predictions: ArrayLike, targets: ArrayLike | None) -> Array:
    targets = 0 if targets is None else targets
    predictions, targets = elementwise(name, predictions=predictions, targets=targets)
    return predictions - targets
