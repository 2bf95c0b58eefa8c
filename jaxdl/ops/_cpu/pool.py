"""Pooling as a chain of elementwise operations over shifted slices, in any number of dimensions."""

from collections.abc import Callable
from functools import reduce
from math import prod

import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._cpu.loops import MAX_TERMS, long_total, own_loop, stored, total
from jaxdl.ops._cpu.windows import (
    Tap,
    all_taps,
    pad_to_reach,
    reader,
    reader_keys,
    take,
    tap_line,
    tap_view,
)
from jaxdl.ops._geometry import Axes, is_static, reduce_window


def window_max(x: Array, axes: Axes) -> Array:
    return stored(_reduce_by_axis(x, axes, lax.max, -jnp.inf))


def window_sum(x: Array, axes: Axes) -> Array:
    return _reduce_by_axis(x, axes, lax.add, 0)


def select(x: Array, values: Array, axes: Axes) -> Array:
    """From each window of `values`, the entry at which `x` is largest."""
    return own_loop(lambda x, values: _at_maximum(x, _views(values, axes, 0), axes), x, values)


def select_transposed(x: Array, dy: Array, axes: Axes) -> Array:
    taps = all_taps(axes)
    # Numbering the taps with floats lets LLVM vectorise the comparison below.
    numbers = [jnp.asarray(number, dy.dtype) for number in range(len(taps))]
    winner = stored(_at_maximum(_ready(x, axes), numbers, axes))

    def term(key: Tap, winner: Array, dy: Array) -> Array:
        window, tap, reads = reader(axes, key)
        steps = (prod(axis.taps for axis in axes[dim + 1 :]) for dim in range(len(axes)))
        parts = (
            jnp.asarray(index * step, dy.dtype) for index, step in zip(tap, steps, strict=True)
        )
        number = jnp.where(reads, total(parts)[None, ..., None], -1)
        return jnp.where(take(winner, *window) == number, take(dy, *window), 0)

    return long_total(term, reader_keys(axes), winner, dy)


def window_sum_transposed(dy: Array, axes: Axes) -> Array:
    if all(axis.stride == 1 and axis.taps <= MAX_TERMS for axis in axes):
        return window_sum(dy, tuple(axis.reversed() for axis in axes))

    def term(key: Tap, dy: Array) -> Array:
        window, _, reads = reader(axes, key)
        return jnp.where(reads, take(dy, *window), 0)

    return long_total(term, reader_keys(axes), dy)


def _reduce_by_axis(x: Array, axes: Axes, combine: Callable[..., Array], fill: float) -> Array:
    """One axis after the other, which reads k + k values of a k x k window."""
    few, once = prod(axis.taps for axis in axes) <= 4, _reads_once(axes)
    channels, x = x.shape[-1], _ready(x, axes)
    # Loops with so few reads become scalar code, unlike XLA's own for such small windows.
    if not once and (few or len(axes) == 1) and is_static(channels) and 4 <= channels <= 64:
        return reduce_window(x, axes, fill, combine)
    for dim, axis in enumerate(axes, start=1):
        x = x if dim == 1 or (few and once) else stored(x)
        x = reduce(combine, (tap_line(x, dim, axis, tap, fill) for tap in range(axis.taps)))
    return x


def _ready(x: Array, axes: Axes) -> Array:
    """Windows that read each value once can compute it as they go, with a bias or a ReLU."""
    return x if _reads_once(axes) else stored(x)


def _reads_once(axes: Axes) -> bool:
    return all(axis.taps <= axis.stride for axis in axes)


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
