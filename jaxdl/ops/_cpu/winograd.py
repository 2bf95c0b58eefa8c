"""Stride-1 dense 2-D convolution by Winograd's minimal filtering (Lavin and Gray, 2015).

A tile of m outputs under a kernel of r taps takes m + r - 1 products instead of m * r:
input and kernel are evaluated at that many points, multiplied, and interpolated back.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxdl.ops._cpu.loops import own_loop, total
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

Tile = tuple[int, ...]


class _Transform(NamedTuple):
    """Matrices with one row a point, and how the tiles slide along the input and the output."""

    input: np.ndarray
    kernel: np.ndarray
    output: np.ndarray
    input_tiles: Axis
    output_tiles: Axis


def forward(x: Array, kernel: Array, axes: Axes, tile: Tile) -> Array:
    return _convolve(x, kernel, axes, tile, flipped=False)


def input_gradient(kernel: Array, dy: Array, axes: Axes, tile: Tile) -> Array:
    return _convolve(dy, kernel, tuple(axis.reversed() for axis in axes), tile, flipped=True)


def _convolve(x: Array, kernel: Array, axes: Axes, tile: Tile, flipped: bool) -> Array:
    """`flipped` reverses the kernel's taps and swaps its channels, without copying it."""
    rows, columns = transforms = list(map(_transform, axes, tile))
    tiles = _to_points(x, [(each.input, each.input_tiles) for each in transforms])
    taps = lax.collapse(lax.collapse(kernel, 2, 4), 0, 2)
    weights = (_kernel_matrix(transforms, x, flipped) @ taps).reshape(-1, *kernel.shape[2:])
    products = jnp.einsum(
        "ptc,poc->pto" if flipped else "ptc,pco->pto", _as_matrices(tiles), weights
    )
    products = products.reshape(*tiles.shape[:-1], products.shape[-1])

    def finish(y: Array) -> Array:
        y = lax.collapse(_combine(columns.output.T, y, 3), 2, 4)
        return y[:, : axes[0].windows, : axes[1].windows]

    y = own_loop(lambda products: _combine(rows.output.T, products, 3), products)
    return own_loop(finish, lax.collapse(y, 2, 4))


def kernel_gradient(x: Array, dy: Array, axes: Axes, tile: Tile) -> Array:
    """Taken in reverse, so that it shares the transform of `dy` with the input's gradient."""
    transforms = [_transform(axis.reversed(), size) for axis, size in zip(axes, tile, strict=True)]
    inputs = _to_points(x, [(each.output, each.output_tiles) for each in transforms])
    outputs = _to_points(dy, [(each.input, each.input_tiles) for each in transforms])
    products = jnp.einsum("ptc,pto->pco", _as_matrices(inputs), _as_matrices(outputs))
    gradient = _kernel_matrix(transforms, x, flipped=True).T @ lax.collapse(products, 1, 3)
    return gradient.reshape(*(axis.taps for axis in axes), *products.shape[1:])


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


def _kernel_matrix(transforms: Sequence[_Transform], like: Array, flipped: bool) -> Array:
    matrix = np.kron(*(each.kernel for each in transforms))
    return jnp.asarray(matrix[:, ::-1] if flipped else matrix, like.dtype)


def _to_points(x: Array, steps: Sequence[tuple[np.ndarray, Axis]]) -> Array:
    """(batch, height, width, channels) to (point, point, batch, tile, tile, channels)."""

    def along(dim: int, x: Array) -> Array:
        matrix, axis = steps[dim]
        lines = [tap_line(x, 2 * dim + 1, axis, tap) for tap in range(axis.taps)]
        return _combine(matrix, lines, dim)

    return own_loop(lambda x: along(1, x), own_loop(lambda x: along(0, x), x))


def _combine(matrix: np.ndarray, parts: Iterable[Array], dim: int) -> Array:
    """`matrix @ parts` on a new axis `dim`, as one loop: a matrix product would be slower."""

    def term(column: np.ndarray, part: Array) -> Array:
        shape = (*part.shape[:dim], len(column), *part.shape[dim:])
        others = [each for each in range(len(shape)) if each != dim]
        factors = lax.broadcast_in_dim(column.astype(part.dtype), shape, [dim])
        return lax.mul(lax.broadcast_in_dim(part, shape, others), factors)

    return total(map(term, matrix.T, parts))


def _as_matrices(tiles: Array) -> Array:
    return lax.collapse(lax.collapse(tiles, 0, 2), 1, 4)
