"""Dense 2-D convolution by Winograd's minimal filtering (Lavin and Gray, 2015).

A tile of m outputs under a kernel of r taps takes m + r - 1 products instead of m * r:
input and kernel are evaluated at that many points, multiplied, and interpolated back.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdl.ops._cpu import polyphase
from jaxdl.ops._cpu.chunks import Chunks, Results, in_chunks
from jaxdl.ops._cpu.loops import MIN_READS, own_loop, stored, total
from jaxdl.ops._cpu.windows import tap_line
from jaxdl.ops._geometry import Axes, Axis

# The finite points for each number of products; the last point is at infinity. These amplify
# rounding error least among short binary fractions, which keep the transforms exact.
_POINTS = {
    2: (0,),
    3: (0, 1),
    4: (0, 1, -1),
    5: (0, 0.625, -1, 1.75),
    6: (0, 0.625, -0.625, 1.5, -1.5),
    7: (0, 0.375, -0.625, 1, -1.5, 2.5),
    8: (0, 0.5, -0.5, 1, -1, 2, -2),
}

type Tile = tuple[int, ...]


class _Transform(NamedTuple):
    """Matrices with one row a point, and how the tiles slide along the input and the output."""

    input: np.ndarray
    kernel: np.ndarray
    output: np.ndarray
    input_tiles: Axis
    output_tiles: Axis


def forward(x: Array, kernel: Array, axes: Axes, tile: Tile, chunks: Chunks | None) -> Array:
    transforms = list(map(_transform, polyphase.unstrided(axes), tile, strict=True))
    x = polyphase.pack_input(x, axes)
    weights = _kernel_to_points(stored(kernel, after=x), axes, transforms, flipped=False)

    def convolve(x: Array) -> Results:
        tiles = _to_points(x, [(each.input, each.input_tiles) for each in transforms])
        return Results(_from_points(jnp.einsum("ptc,pco->pto", tiles, weights), transforms, 1))

    return in_chunks(convolve, [x], chunks).images


def gradients(
    x: Array | None, kernel: Array | None, dy: Array, axes: Axes, tile: Tile, chunks: Chunks | None
) -> tuple[Any, Any]:
    """The input's gradient if `kernel` is given, and the kernel's if `x` is.

    Both are taken as the convolution of `dy` with the flipped kernel, and share its transform.
    """
    reversed_axes = [axis.reversed() for axis in polyphase.unstrided(axes)]
    transforms, phases = list(map(_transform, reversed_axes, tile, strict=True)), axes[0].stride
    dy, weights = stored(dy)[:, :, None], None
    if kernel is not None:
        weights = _kernel_to_points(stored(kernel, after=dy), axes, transforms, flipped=True)

    def both(x: Array | None, dy: Array) -> Results:
        tiles = _to_points(dy, [(each.input, each.input_tiles) for each in transforms])
        dx = products = None
        if weights is not None:
            dx = _from_points(jnp.einsum("pto,pco->ptc", tiles, weights), transforms, phases)
        if x is not None:
            rows, columns = ((each.output, each.output_tiles) for each in transforms)
            inputs = _to_points(x, [rows, _long_enough(*columns, x.shape[-1])])
            products = jnp.einsum("ptc,pto->pco", inputs, tiles)
        return Results(dx, products)

    x = None if x is None else polyphase.pack_input(x, axes, after=dy)
    dx, products = in_chunks(both, [x, dy], chunks)
    return (
        None if dx is None else polyphase.unpack_input(dx, axes),
        None if products is None else _kernel_from_points(products, axes, transforms),
    )


def _transform(axis: Axis, outputs: int) -> _Transform:
    count = outputs + axis.taps - 1
    tiles = -(-axis.windows // outputs)
    high = tiles * outputs + axis.taps - 1 - axis.low - axis.size
    input_tiles = Axis(axis.size, count, outputs, 1, axis.low, high)
    output_tiles = Axis(axis.windows, outputs, outputs, 1, 0, tiles * outputs - axis.windows)
    points = np.array(_POINTS.get(count, ()), float)

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    # Lagrange's polynomials interpolate; their denominators go to the small kernel transform.
    roots = [*(np.delete(points, i) for i in range(len(points))), points]
    polynomials = np.zeros((count, count))
    for row, these in zip(polynomials, roots, strict=True):
        row[: len(these) + 1] = np.polynomial.polynomial.polyfromroots(these)
    denominators = (polynomials * evaluation(count)).sum(1, keepdims=True)
    kernel = evaluation(axis.taps) / denominators
    return _Transform(polynomials, kernel, evaluation(outputs), input_tiles, output_tiles)


def _kernel_to_points(
    kernel: Array, axes: Axes, transforms: Sequence[_Transform], flipped: bool
) -> Array:
    """(point, inputs, outputs). `flipped` reverses the taps, without copying them."""
    taps = polyphase.pack_kernel(kernel, axes)
    weights = _kernel_matrix(transforms, kernel, flipped) @ lax.collapse(taps, 1, 3)
    return weights.reshape(-1, *taps.shape[1:])


def _kernel_from_points(products: Array, axes: Axes, transforms: Sequence[_Transform]) -> Array:
    taps = _kernel_matrix(transforms, products, flipped=True).T @ lax.collapse(products, 1, 3)
    return polyphase.unpack_kernel(taps.reshape(-1, *products.shape[1:]), axes)


def _kernel_matrix(transforms: Sequence[_Transform], like: Array, flipped: bool) -> Array:
    rows, columns = (each.kernel for each in transforms)
    matrix = np.einsum("pi,qj->qpij", rows, columns).reshape(len(rows) * len(columns), -1)
    return jnp.asarray(matrix[:, ::-1] if flipped else matrix, like.dtype)


def _to_points(x: Array, steps: Sequence[tuple[np.ndarray, Axis]]) -> Array:
    """(batch, row, phase of the row, column, channels) to (point, tile, phase and channels).

    Columns go first, which leaves the larger pass whole rows for its inner loop.
    """
    (down, rows), (across, columns) = steps

    def along_columns(x: Array) -> Array:
        lines = (tap_line(x, 3, columns, tap).swapaxes(2, 3) for tap in range(columns.taps))
        return _combine(across, lines, 2)

    def along_rows(x: Array) -> Array:
        lines = (jnp.moveaxis(tap_line(x, 1, rows, tap), 2, 0) for tap in range(rows.taps))
        return _combine(down, lines, 1)

    tiles = own_loop(along_rows, lax.collapse(own_loop(along_columns, x), 3, 6))
    count = x.shape[0] * rows.windows * columns.windows
    return tiles.reshape(len(down) * len(across), count, x.shape[2] * x.shape[4])


def _long_enough(matrix: np.ndarray, tiles: Axis, channels: int) -> tuple[np.ndarray, Axis]:
    """With up to two more taps of zero, if those keep the loop over the channels vectorised."""
    extra = -(-MIN_READS // channels) - tiles.taps
    if not 0 < extra <= 2:
        return matrix, tiles
    longer = tiles._replace(taps=tiles.taps + extra, high=tiles.high + extra)
    return np.pad(matrix, [(0, 0), (0, extra)]), longer


def _from_points(products: Array, transforms: Sequence[_Transform], phases: int) -> Array:
    """(point, tile, phase and channels) to (batch, row with its phases, column, channels)."""
    rows, columns = transforms
    down, across, width = rows.output_tiles, columns.output_tiles, products.shape[-1]
    products = products.reshape(
        len(columns.output), len(rows.output), -1, down.windows, across.windows * width
    )
    y = own_loop(lambda products: _combine(rows.output.T, products.swapaxes(0, 1), 3), products)
    y = y.reshape(*y.shape[:2], down.reach, across.windows, phases, width // phases)

    def finish(y: Array) -> Array:
        y = lax.collapse(_combine(columns.output.T, y.swapaxes(3, 4), 4), 3, 5)
        return lax.collapse(y[:, : down.size, :, : across.size], 1, 3)

    return own_loop(finish, y)


def _combine(matrix: np.ndarray, parts: Iterable[Array], dim: int) -> Array:
    """`matrix @ parts` on a new axis `dim`, as one loop: a matrix product would be slower."""

    def term(column: np.ndarray, part: Array) -> Array:
        shape = (*part.shape[:dim], len(column), *part.shape[dim:])
        others = [each for each in range(len(shape)) if each != dim]
        factors = lax.broadcast_in_dim(column.astype(part.dtype), shape, [dim])
        return lax.mul(lax.broadcast_in_dim(part, shape, others), factors)

    return total(map(term, matrix.T, parts, strict=True))
