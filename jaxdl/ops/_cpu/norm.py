"""Batch norm's sums in one pass.

A reduction of two arrays at once is the one loop with two results, and XLA fuses whatever makes
them into it. Over a few pixels at a time it is vectorised, and leaves a fraction of the data.
"""

from math import prod

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdl.ops._geometry import is_static

_LONGEST_RUN = 8  # LLVM must unroll it to vectorise over the channels.
_SAMPLED = 16


def supports(x: Array, reduced: tuple[int, ...]) -> bool:
    channels_last = reduced == tuple(range(x.ndim - 1))
    return channels_last and x.ndim > 2 and is_static(*x.shape[1:]) and prod(x.shape[1:-1]) > 1


def rough_sum(x: Array) -> Array:
    """The sum over all but the channels, estimated from some of the rows.

    The mean of one value in n is never more than sqrt(n) deviations from the mean of all.
    """
    sample = x[:, ::_SAMPLED]
    return sample.sum(range(x.ndim - 1), keepdims=True) * (x.shape[1] / sample.shape[1])


def sums(*terms: Array) -> Array:
    """Of each term over all but the channels, stacked."""
    batch, *spatial, channels = terms[0].shape
    pixels = prod(spatial)
    length = next(
        (n for n in range(_LONGEST_RUN, 3, -1) if pixels % n == 0), min(pixels, _LONGEST_RUN)
    )
    count = -(-pixels // length)
    padding = [(0, 0), (0, count * length - pixels), (0, 0)]
    flat = (jnp.pad(term.reshape(batch, pixels, channels), padding) for term in terms)
    # Pixels far apart are added, so that memory is read as a few steady streams.
    runs = [each.reshape(batch, length, count, channels) for each in flat]
    zeros = [np.zeros((), term.dtype) for term in terms]
    run_sums = lax.reduce(runs, zeros, lambda a, b: list(map(lax.add, a, b, strict=True)), (1,))
    totals = jnp.stack([each.sum((0, 1)) for each in run_sums])
    return totals.reshape(len(terms), *[1] * (1 + len(spatial)), channels)
