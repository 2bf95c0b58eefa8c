"""Depthwise 2-D convolution as shifted multiply-adds. Kernels are (height, width, 1, channels)."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdl.ops._cpu.loops import long_total, own_loop, total
from jaxdl.ops._cpu.windows import (
    Tap,
    all_taps,
    grid,
    pad_spatial,
    pad_to_reach,
    reader,
    reader_keys,
    take,
    tap_view,
)
from jaxdl.ops._geometry import Axes

_MAX_COLUMNS_SUMMED = 16


def forward(x: Array, kernel: Array, axes: Axes) -> Array:
    """Also a dense convolution of one input channel."""

    def term(tap: Tap, padded: Array, kernel: Array) -> Array:
        weights = lax.slice(kernel, (*tap, 0, 0), (*(i + 1 for i in tap), *kernel.shape[2:]))
        return lax.mul(tap_view(padded, axes, tap), weights)

    width = 1 if x.shape[-1] == 1 else kernel.shape[-1]  # One channel broadcasts without a copy.
    return long_total(term, all_taps(axes), _padded(x, axes, width), kernel)


def input_gradient(kernel: Array, dy: Array, axes: Axes, inputs: int) -> Array:
    def term(key: Tap, kernel: Array, dy: Array) -> Array:
        window, tap, reads = reader(axes, key)
        return jnp.where(reads, take(dy, *window) * take(kernel[None, :, :, 0], *tap), 0)

    if all(axis.stride == 1 for axis in axes):
        dx = forward(dy, kernel[::-1, ::-1], tuple(axis.reversed() for axis in axes))
    else:
        dx = long_total(term, reader_keys(axes), kernel, dy)
    return dx.reshape(*dx.shape[:3], inputs, dx.shape[3] // inputs).sum(-1)


def kernel_gradient(x: Array, dy: Array, axes: Axes) -> Array:
    """Sums runs of columns for all taps in one loop, which leaves XLA a small, plain reduction."""
    rows, columns = axes
    runs = -(-columns.windows // _MAX_COLUMNS_SUMMED)
    length = -(-columns.windows // runs)

    def partial_sums(padded: Array, dy: Array) -> Array:
        row, run, i, j = grid(rows.windows, runs, rows.taps, columns.taps)
        row = row * rows.stride + i * rows.dilation
        dy = pad_spatial(dy, [(0, 0), (0, runs * length - columns.windows)])

        def product(step: int) -> Array:
            window = np.minimum(run * length + step, columns.windows - 1)
            column = window * columns.stride + j * columns.dilation
            factor = lax.expand_dims(lax.slice_in_dim(dy, step, None, length, 2), (3, 4))
            return lax.mul(take(padded, row, column), factor)

        return total(map(product, range(length)))

    sums = own_loop(partial_sums, _padded(x, axes, dy.shape[-1]), dy)
    return sums.sum((0, 1, 2))[:, :, None]


def _padded(x: Array, axes: Axes, width: int) -> Array:
    """With each channel repeated, up to `width` in all."""
    return pad_to_reach(jnp.repeat(x, width // x.shape[-1], axis=-1), axes)
