"""Reading sliding windows from a (batch, *spatial, channels) array, and the reverse.

Slices and gathers compile to vectorised loops over the channels, whereas XLA's own windowed
operations and its scatter work an element at a time. So even the adjoint is a gather.
"""

import itertools
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdl.ops._geometry import Axes, Axis

type Tap = tuple[int, ...]


def all_taps(axes: Axes) -> list[Tap]:
    """Every position in the window, in row-major order."""
    return list(itertools.product(*(range(axis.taps) for axis in axes)))


def pad_spatial(x: Array, widths: Iterable[tuple[int, int]], fill: float = 0) -> Array:
    """Pads, or for negative widths crops, the axes that follow the batch."""
    config = [(0, 0, 0), *((low, high, 0) for low, high in widths)]
    return lax.pad(x, np.array(fill, x.dtype), config + [(0, 0, 0)] * (x.ndim - len(config)))


def pad_to_reach(x: Array, axes: Axes, fill: float = 0) -> Array:
    """Exactly the part of the padded input that the windows cover."""
    return pad_spatial(x, [(axis.low, axis.reach - axis.low - axis.size) for axis in axes], fill)


def tap_view(padded: Array, axes: Axes, tap: Tap) -> Array:
    """What one tap reads in every window, from the result of `pad_to_reach`."""
    for dim, (axis, index) in enumerate(zip(axes, tap, strict=True), start=1):
        start = index * axis.dilation
        stop = start + (axis.windows - 1) * axis.stride + 1
        padded = lax.slice_in_dim(padded, start, stop, axis.stride, dim)
    return padded


def tap_line(x: Array, dim: int, axis: Axis, tap: int, fill: float = 0) -> Array:
    """What one tap reads along `dim` of an unpadded array, with no padded copy made."""
    start = tap * axis.dilation - axis.low
    stop = start + (axis.windows - 1) * axis.stride + 1
    first = min(max(0, -(start // axis.stride)), axis.windows)
    inside = [i for i in range(start, stop, axis.stride) if 0 <= i < axis.size]
    begin, end = (inside[0], inside[-1] + 1) if inside else (0, 0)
    config = [(0, 0, 0)] * x.ndim
    config[dim] = (first, axis.windows - first - len(inside), 0)
    return lax.pad(
        lax.slice_in_dim(x, begin, end, axis.stride, dim), np.array(fill, x.dtype), config
    )


def grid(*sizes: int) -> tuple[np.ndarray, ...]:
    """An index for each size, shaped to broadcast against the others."""
    return np.ix_(*(np.arange(size, dtype=np.int32) for size in sizes))


def take(x: Array, *indices: np.ndarray) -> Array:
    """`x[:, *indices]` for indices known to be in range."""
    # With indices shared by all images, XLA would move the batch axis inside the others.
    shape = (x.shape[0], *np.broadcast_shapes(*(index.shape for index in indices)))
    spread = [lax.broadcast_in_dim(each, (*shape, 1), range(1, len(shape))) for each in indices]
    indexed, rest = tuple(range(1, 1 + len(indices))), x.shape[1 + len(indices) :]
    kept = tuple(range(len(shape), len(shape) + len(rest)))
    return lax.gather(
        x,
        lax.concatenate(spread, len(shape)),
        lax.GatherDimensionNumbers(kept, indexed, indexed, (0,), (0,)),
        (1,) * (1 + len(indices)) + rest,
        mode="promise_in_bounds",
    )


class Reader(NamedTuple):
    """For every input position: a window, its tap there, and whether it really reads it."""

    window: tuple[np.ndarray, ...]
    tap: tuple[np.ndarray, ...]
    reads: Array


def reader_keys(axes: Axes) -> list[Tap]:
    """One key for each window that can overlap a position: about (taps / stride) an axis."""
    counts = (axis.taps if axis.dilation > 1 else -(-axis.taps // axis.stride) for axis in axes)
    return list(itertools.product(*map(range, counts)))


def reader(axes: Axes, key: Tap) -> Reader:
    """Summing over all keys visits every read of every position once."""
    windows, taps, reads = [], [], []
    for axis, nth, position in zip(axes, key, grid(*(axis.size for axis in axes)), strict=True):
        position = position + axis.low
        if axis.dilation > 1:
            tap = np.full_like(position, nth)
        else:
            tap = position % axis.stride + nth * axis.stride
        window, offset = np.divmod(position - tap * axis.dilation, axis.stride)
        windows.append(window.clip(0, axis.windows - 1))
        taps.append(tap.clip(0, axis.taps - 1))
        reads.append((offset == 0) & (window >= 0) & (window < axis.windows) & (tap < axis.taps))
    return Reader(tuple(windows), tuple(taps), reduce(jnp.logical_and, reads)[None, ..., None])
