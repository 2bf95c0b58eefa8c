"""Label smoothing (Szegedy et al., 2016)."""

from math import prod

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxdl.losses._arguments import Axis, class_axes, class_mask, masked, wide
from jaxdl.losses._compiled import compiled


@compiled
def smooth_labels(
    labels: ArrayLike,
    alpha: ArrayLike,
    *,
    axis: Axis = -1,
    where: ArrayLike | None = None,
    prior: ArrayLike | None = None,
) -> Array:
    """(1 - alpha) * labels + alpha * prior, the prior being uniform unless one is given.

    `prior` has one weight for each class, such as its count, and is normalized over the classes
    that `where` leaves. Unlike in optax, the classes that it excludes get no share.

    >>> smooth_labels(jnp.array([0.0, 1.0]), 0.5).tolist()
    [0.25, 0.75]
    """
    labels = wide(labels)
    axes = class_axes(axis, labels)
    shares = class_prior(labels, axes, class_mask(where, labels, axes), prior)
    return (1 - alpha) * labels + alpha * shares


def class_prior(
    x: Array, axes: tuple[int, ...], where: Array | None, prior: ArrayLike | None
) -> Array:
    """The distribution to smooth towards, broadcastable against `x`."""
    classes = tuple(x.shape[dim] for dim in sorted(axes))
    if prior is None and where is None:
        return jnp.asarray(1 / prod(classes), x.dtype)
    prior = jnp.ones(classes, x.dtype) if prior is None else wide(prior)
    if prior.shape != classes:
        raise ValueError(f"prior {prior.shape} must have one weight for each class, {classes}.")
    prior = masked(where, jnp.expand_dims(prior, [dim for dim in range(x.ndim) if dim not in axes]))
    total = prior.sum(axes, keepdims=True)
    return prior / jnp.where(total == 0, 1, total)


def is_off(smoothing: ArrayLike) -> bool:
    return isinstance(smoothing, int | float) and smoothing == 0
