"""A strided 2-D convolution as a stride-1 one whose channels are the pixels of each stride."""

from jax import Array, lax

from jaxdl.ops._cpu.loops import own_loop
from jaxdl.ops._cpu.windows import grid, pad_spatial, take
from jaxdl.ops._geometry import Axes, Axis


def unstrided(axes: Axes) -> Axes:
    def one(axis: Axis) -> Axis:
        size = -(-(axis.size + axis.low % axis.stride) // axis.stride)
        taps, low = -(-axis.taps // axis.stride), axis.low // axis.stride
        return Axis(size, taps, 1, 1, low, axis.windows + taps - 1 - low - size)

    return tuple(map(one, axes))


def pack_input(x: Array, axes: Axes) -> Array:
    return _pack(x, axes, _input_padding(axes))


def unpack_input(x: Array, axes: Axes) -> Array:
    return _unpack(x, axes, _input_padding(axes))


def pack_kernel(kernel: Array, axes: Axes) -> Array:
    packed = _pack(lax.collapse(kernel, 2, 4)[None], axes, _kernel_padding(axes))[0]
    return packed.reshape(*packed.shape[:2], -1, kernel.shape[-1])


def unpack_kernel(packed: Array, axes: Axes) -> Array:
    kernel = _unpack(lax.collapse(packed, 2, 4)[None], axes, _kernel_padding(axes))[0]
    return kernel.reshape(*kernel.shape[:2], -1, packed.shape[-1])


def _input_padding(axes: Axes) -> list[tuple[int, int]]:
    return [(axis.low % axis.stride, -(axis.size + axis.low) % axis.stride) for axis in axes]


def _kernel_padding(axes: Axes) -> list[tuple[int, int]]:
    return [(0, -axis.taps % axis.stride) for axis in axes]


def _pack(x: Array, axes: Axes, padding: list[tuple[int, int]]) -> Array:
    down, across = (axis.stride for axis in axes)

    def move(x: Array) -> Array:
        x = pad_spatial(x, padding)
        row, column, i, j = grid(x.shape[1] // down, x.shape[2] // across, down, across)
        return take(x, row * down + i, column * across + j)  # A transpose would be scalar code.

    return x if down == across == 1 else lax.collapse(own_loop(move, x), 3, 6)


def _unpack(x: Array, axes: Axes, padding: list[tuple[int, int]]) -> Array:
    down, across = (axis.stride for axis in axes)

    def move(x: Array) -> Array:
        x = lax.collapse(lax.collapse(x.swapaxes(2, 3), 3, 5), 1, 3)
        return pad_spatial(x, [(-low, -high) for low, high in padding])

    blocks = x.reshape(*x.shape[:3], down, across, x.shape[3] // (down * across))
    return x if down == across == 1 else own_loop(move, blocks)
