"""Pooling as a chain of elementwise operations over shifted slices, in any number of dimensions."""

from functools import reduce

import jax.numpy as jnp
from jax import Array

from jaxdl.ops._cpu.loops import long_total, own_loop
from jaxdl.ops._cpu.windows import Tap, all_taps, pad_to_reach, reader, reader_keys, take, tap_view
from jaxdl.ops._geometry import Axes


def window_max(x: Array, axes: Axes) -> Array:
    return own_loop(lambda x: reduce(jnp.maximum, _views(x, axes, -jnp.inf)), x)


def window_sum(x: Array, axes: Axes) -> Array:
    padded = pad_to_reach(x, axes)
    return long_total(lambda tap, padded: tap_view(padded, axes, tap), all_taps(axes), padded)


def select(x: Array, values: Array, axes: Axes) -> Array:
    """From each window of `values`, the entry at which `x` is largest."""
    return own_loop(lambda x, values: _at_maximum(x, _views(values, axes, 0), axes), x, values)


def select_transposed(x: Array, dy: Array, axes: Axes) -> Array:
    taps = all_taps(axes)
    # Numbering the taps with floats lets LLVM vectorise the comparison below.
    numbers = [jnp.asarray(number, dy.dtype) for number in range(len(taps))]
    winner = own_loop(lambda x: _at_maximum(x, numbers, axes), x)

    def term(key: Tap, winner: Array, dy: Array) -> Array:
        window, tap, reads = reader(axes, key)
        number = jnp.ravel_multi_index(tap, [axis.taps for axis in axes], mode="clip")
        number = jnp.where(reads, number[None, ..., None], -1).astype(dy.dtype)
        return jnp.where(take(winner, *window) == number, take(dy, *window), 0)

    return long_total(term, reader_keys(axes), winner, dy)


def window_sum_transposed(dy: Array, axes: Axes) -> Array:
    def term(key: Tap, dy: Array) -> Array:
        window, _, reads = reader(axes, key)
        return jnp.where(reads, take(dy, *window), 0)

    return long_total(term, reader_keys(axes), dy)


def _views(x: Array, axes: Axes, fill: float) -> list[Array]:
    padded = pad_to_reach(x, axes, fill)
    return [tap_view(padded, axes, tap) for tap in all_taps(axes)]


def _at_maximum(x: Array, values: list[Array], axes: Axes) -> Array:
    """The value of the tap with the largest `x`. As in lax, the first of equals wins."""
    best, *others = _views(x, axes, -jnp.inf)
    chosen = jnp.broadcast_to(values[0], best.shape)
    for view, value in zip(others, values[1:], strict=True):
        keep = best >= view
        best, chosen = jnp.where(keep, best, view), jnp.where(keep, chosen, value)
    return chosen
