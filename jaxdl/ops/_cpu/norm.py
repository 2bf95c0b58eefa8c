"""Batch norm's sums in one pass.

XLA's fast reduction takes only whole arrays, so it would write out every product first.
A loop that adds up short runs of pixels leaves it a fraction of the data.
"""

from functools import partial
from math import prod

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._cpu.loops import own_loop, total
from jaxdl.ops._cpu.windows import pad_spatial
from jaxdl.ops._geometry import is_static


def supports(x: Array, reduced: tuple[int, ...]) -> bool:
    channels_last = reduced == tuple(range(x.ndim - 1))
    return channels_last and x.ndim > 2 and is_static(*x.shape[1:]) and prod(x.shape[1:-1]) > 1


def terms(x: Array, mean: Array, g: Array | None) -> list[Array]:
    """What is summed: g * (x - mean) and g, or without a g the squared deviation alone."""
    return [jnp.square(x - mean)] if g is None else [g * (x - mean), g]


def sums(x: Array, mean: Array, g: Array | None = None) -> Array:
    pixels = prod(x.shape[1:-1])
    length = _run_length(pixels)
    runs = -(-pixels // length)

    def run_sums(x: Array, mean: Array, g: Array | None) -> Array:
        def step(i: int) -> list[Array]:
            # A single channel is vectorised over the runs, so those must be neighbours.
            at = (i, pixels, length) if x.shape[-1] > 1 else (i * runs, (i + 1) * runs, 1)
            start, stop, stride = slice(*at).indices(pixels)
            cut = partial(
                lax.slice_in_dim, start_index=start, limit_index=stop, stride=stride, axis=1
            )
            parts = terms(cut(x), mean, g if g is None else cut(g))
            return [pad_spatial(part, [(0, runs - part.shape[1])]) for part in parts]

        return jnp.stack([total(each) for each in zip(*map(step, range(length)), strict=True)], 1)

    x, g = jax.tree.map(lambda a: lax.collapse(a, 1, a.ndim - 1), (x, g))
    partial_sums = own_loop(run_sums, x, mean.reshape(1, 1, -1), g)
    return partial_sums.sum((0, 2)).reshape(-1, *mean.shape)


def _run_length(pixels: int) -> int:
    """Up to 16, and one that leaves no short last run if there is any."""
    return next((n for n in range(16, 5, -1) if pixels % n == 0), min(pixels, 16))
