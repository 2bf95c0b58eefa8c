"""Dense 2-D convolution as one matrix product over copied windows (im2col)."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._cpu.loops import long_total, own_loop
from jaxdl.ops._cpu.products import contract
from jaxdl.ops._cpu.windows import (
    Tap,
    grid,
    pad_spatial,
    pad_to_reach,
    reader,
    reader_keys,
    take,
    tap_line,
)
from jaxdl.ops._geometry import Axes, Axis


def forward(x: Array, kernel: Array, axes: Axes, padded: bool) -> Array:
    """`padded` fills the last vector of outputs, which is faster, and crops the result."""
    outputs = kernel.shape[-1]
    kernel = jnp.pad(kernel, [(0, 0)] * 3 + [(0, -outputs % 8 * padded)])
    y = _patches(x, axes) @ lax.collapse(kernel, 0, 3)
    return y.reshape(x.shape[0], *(axis.windows for axis in axes), kernel.shape[-1])[..., :outputs]


def builtin_forward(
    x: Array, kernel: Array, axes: Axes, input_dilation: Sequence[int] = (1, 1)
) -> Array:
    """XLA's own convolution, in the one layout that is as fast inside a loop as outside."""
    padding = [(axis.low, axis.high) for axis in axes]
    if min(map(min, padding)) < 0:  # Some versions of XLA would read the wrong values.
        x, padding = pad_spatial(x, padding), [(0, 0)] * 2
    # A sequence goes without its added axis, as it does in lax.
    skipped = int(axes[0] == Axis(1, 1))
    spatial = "HW"[skipped:]
    y = lax.conv_general_dilated(
        x[:, 0] if skipped else x,
        kernel[0] if skipped else kernel,
        [axis.stride for axis in axes[skipped:]],
        padding[skipped:],
        input_dilation[skipped:],
        [axis.dilation for axis in axes[skipped:]],
        (f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
    )
    return y[:, None] if skipped else y


def input_gradient(kernel: Array, dy: Array, axes: Axes) -> Array:
    patches = lax.collapse(dy, 0, 3) @ lax.collapse(kernel, 0, 3).T

    def term(key: Tap, patches: Array) -> Array:
        window, tap, reads = reader(axes, key)
        return jnp.where(reads, take(patches, *window, *tap), 0)

    return long_total(term, reader_keys(axes), patches.reshape(dy.shape[:3] + kernel.shape[:3]))


def kernel_gradient(x: Array, dy: Array, axes: Axes, shards: int | None) -> Array:
    gradient = contract(_patches(x, axes), lax.collapse(dy, 0, 3), shards)
    return gradient.reshape(*(axis.taps for axis in axes), x.shape[-1], dy.shape[-1])


def split_kernel_gradient(x: Array, dy: Array, axes: Axes, shards: int | None) -> Array:
    """Copies `x` for each column of taps and `dy` for each row, not `x` for every tap."""
    rows, columns = axes
    across = _patches(x, (Axis(rows.size, 1), columns))
    down = _patches(dy, (rows.reversed(), Axis(columns.windows, 1)))
    gradient = contract(across, down, shards)
    return jnp.moveaxis(gradient.reshape(columns.taps, -1, rows.taps, dy.shape[-1]), 2, 0)[::-1]


def _patches(x: Array, axes: Axes) -> Array:
    """A matrix with one row for each window."""
    rows, columns = axes
    width = rows.taps * columns.taps * x.shape[-1]

    def gather(x: Array) -> Array:
        row, column, i, j = grid(rows.windows, columns.windows, rows.taps, columns.taps)
        row = row * rows.stride + i * rows.dilation
        column = column * columns.stride + j * columns.dilation
        return take(pad_to_reach(x, axes), row, column)

    def stack(dim: int, x: Array) -> Array:
        axis = axes[dim - 1]
        return jnp.stack([tap_line(x, dim, axis, tap) for tap in range(axis.taps)], 3)

    if width == x.shape[-1]:
        return pad_to_reach(x, axes)[:, :: rows.stride, :: columns.stride].reshape(-1, width)
    if x.shape[-1] == 1 and max(rows.taps, columns.taps) <= 8:
        # A gather would copy single values. Stacking the columns first makes runs to copy.
        runs = own_loop(lambda x: stack(2, x), x[..., 0])
        return own_loop(lambda runs: stack(1, runs), runs).reshape(-1, width)
    return own_loop(gather, x).reshape(-1, width)
