"""A strided 2-D convolution as a stride-1 one whose channels are the pixels of each stride."""

import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._cpu.loops import own_loop, stored
from jaxdl.ops._cpu.windows import grid, pad_spatial, take
from jaxdl.ops._geometry import Axes, Axis


def unstrided(axes: Axes) -> Axes:
    def one(axis: Axis) -> Axis:
        size = -(-(axis.size + axis.low % axis.stride) // axis.stride)
        taps, low = -(-axis.taps // axis.stride), axis.low // axis.stride
        high = axis.windows + (taps - 1) * axis.dilation - low - size
        return Axis(size, taps, 1, axis.dilation, low, high)

    return tuple(map(one, axes))


def pack_input(x: Array, axes: Axes, after: Array | None = None) -> Array:
    """(batch, row, its phase, column, its phase and the channel), which is only a view."""
    x = stored(pad_spatial(x, _input_padding(axes)), after)
    (rows, columns), (down, across) = unstrided(axes), (axis.stride for axis in axes)
    return x.reshape(x.shape[0], rows.size, down, columns.size, across * x.shape[3])


def unpack_input(x: Array, axes: Axes) -> Array:
    across = axes[1].stride
    x = x.reshape(*x.shape[:2], x.shape[2] * across, x.shape[3] // across)
    return pad_spatial(x, [(-low, -high) for low, high in _input_padding(axes)])


def pack_kernel(kernel: Array, axes: Axes) -> Array:
    """(tap, phases and input, output)."""
    down, across = (axis.stride for axis in axes)

    def move(kernel: Array) -> Array:
        padded = pad_spatial(kernel[None], [(0, -axis.taps % axis.stride) for axis in axes])
        row, column, i, j = grid(padded.shape[1] // down, padded.shape[2] // across, down, across)
        return take(padded, row * down + i, column * across + j)  # A transpose is scalar code.

    packed = kernel if down == across == 1 else own_loop(move, lax.collapse(kernel, 2, 4))
    return packed.reshape(-1, down * across * kernel.shape[2], kernel.shape[3])


def unpack_kernel(packed: Array, axes: Axes) -> Array:
    (rows, columns), (down, across) = unstrided(axes), (axis.stride for axis in axes)

    def move(blocks: Array) -> Array:
        kernel = lax.collapse(lax.collapse(jnp.swapaxes(blocks, 1, 2), 2, 4), 0, 2)
        return kernel[: axes[0].taps, : axes[1].taps]

    blocks = packed.reshape(rows.taps, columns.taps, down, across, -1)
    kernel = blocks if down == across == 1 else own_loop(move, blocks)
    return kernel.reshape(axes[0].taps, axes[1].taps, -1, packed.shape[-1])


def _input_padding(axes: Axes) -> list[tuple[int, int]]:
    return [(axis.low % axis.stride, -(axis.size + axis.low) % axis.stride) for axis in axes]
