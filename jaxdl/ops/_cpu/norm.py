"""Batch norm's sums in one pass.

XLA's fast reduction takes only whole arrays, so it would write out every product first.
A loop that adds up short runs of pixels leaves it a fraction of the data.
"""

from math import prod

import jax.numpy as jnp
from jax import Array

from jaxdl.ops._cpu.loops import own_loop, total
from jaxdl.ops._geometry import is_static


def supports(x: Array, reduced: tuple[int, ...]) -> bool:
    channels_last = reduced == tuple(range(x.ndim - 1))
    return channels_last and x.ndim > 2 and is_static(*x.shape[1:]) and _run_length(x) > 1


def terms(x: Array, mean: Array, g: Array | None) -> list[Array]:
    """What is summed: g * (x - mean) and g, or without a g the squared deviation alone."""
    return [jnp.square(x - mean)] if g is None else [g * (x - mean), g]


def sums(x: Array, mean: Array, g: Array | None = None) -> Array:
    length = _run_length(x)

    def runs(values: Array) -> Array:
        return values.reshape(x.shape[0], prod(x.shape[1:-1]) // length, length, x.shape[-1])

    def run_sums(x: Array, mean: Array, g: Array | None) -> Array:
        steps = (terms(x[:, :, i], mean, g if g is None else g[:, :, i]) for i in range(length))
        return jnp.stack([total(each) for each in zip(*steps, strict=True)], 1)

    partial_sums = own_loop(run_sums, runs(x), mean.reshape(1, 1, -1), g if g is None else runs(g))
    return partial_sums.sum((0, 2)).reshape(-1, *mean.shape)


def _run_length(x: Array) -> int:
    return next(length for length in range(16, 0, -1) if prod(x.shape[1:-1]) % length == 0)
