"""The public convolution: lax's arguments in, a channels-last primitive out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

from jaxdl.ops._conv_primitive import convolve
from jaxdl.ops._conv_spec import ConvSpec
from jaxdl.ops._cpu import conv as cpu
from jaxdl.ops._geometry import is_static
from jaxdl.ops._primitive import call_sharded

type Padding = str | Sequence[tuple[int, int]]


def conv_general_dilated(
    lhs: ArrayLike,
    rhs: ArrayLike,
    window_strides: Sequence[int],
    padding: Padding,
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: lax.ConvGeneralDilatedDimensionNumbers = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: lax.PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """`jax.lax.conv_general_dilated`, with faster kernels and gradients on CPU.

    Dense and depthwise floating-point convolutions in one or two dimensions are tuned;
    the rest, and everything on other platforms, is lax's. Some 2-D shapes use Winograd's
    algorithm, whose rounding error follows the largest value in a tile of up to 8x8 pixels.
    `precision=HIGHEST` rules it out.

    >>> x, kernel = jnp.arange(4.0).reshape(1, 1, 4), jnp.ones((1, 1, 2))
    >>> conv_general_dilated(x, kernel, (1,), "VALID").tolist()
    [[[1.0, 3.0, 5.0]]]
    """
    window = (window_strides, padding, lhs_dilation, rhs_dilation, dimension_numbers)
    rest = (feature_group_count, batch_group_count, precision, preferred_element_type, out_sharding)
    return _conv(lhs, rhs, _hashable(window + rest))


def conv_transpose(
    lhs: ArrayLike,
    rhs: ArrayLike,
    strides: Sequence[int],
    padding: Padding,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: lax.ConvGeneralDilatedDimensionNumbers = None,
    transpose_kernel: bool = False,
    precision: lax.PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """`jax.lax.conv_transpose` on the kernels of `conv_general_dilated`.

    >>> x, kernel = jnp.array([1.0, 2.0]), jnp.array([1.0, 10.0, 100.0])
    >>> conv_transpose(x[None, :, None], kernel[:, None, None], (2,), "VALID").ravel().tolist()
    [100.0, 10.0, 201.0, 20.0, 2.0]
    """
    options = (strides, padding, rhs_dilation, dimension_numbers, transpose_kernel)
    return _conv_transpose(lhs, rhs, _hashable((*options, precision, preferred_element_type)))


@partial(jax.jit, static_argnums=2)
def _conv(lhs: Array, rhs: Array, options: tuple[Any, ...]) -> Array:
    def stock(lhs: Array, rhs: Array) -> Array:
        return lax.conv_general_dilated(lhs, rhs, *options)

    # Tracing lax checks the arguments, with its own errors, and spells out every default.
    traced = jax.make_jaxpr(stock)(lhs, rhs)
    params, result = traced.eqns[-1].params, traced.out_avals[0]
    lhs_order, rhs_order, out_order = _channels_last(params["dimension_numbers"])
    x, kernel = lhs.transpose(lhs_order), rhs.transpose(rhs_order)
    spec = ConvSpec.from_lax(x.shape, kernel.shape, result.dtype, params)
    if not (
        params["batch_group_count"] == 1
        and jnp.issubdtype(x.dtype, jnp.floating)
        and jnp.issubdtype(result.dtype, jnp.floating)
        and is_static(*x.shape[1:], *kernel.shape)
        and 0 not in (*x.shape, *result.shape)
        and cpu.supports(spec)
    ):
        return stock(lhs, rhs)

    def tuned(x: Array, kernel: Array) -> Array:
        return convolve(x, kernel, spec).transpose(np.argsort(out_order))

    return call_sharded(tuned, result, x, kernel)


@partial(jax.jit, static_argnums=2)
def _conv_transpose(lhs: Array, rhs: Array, options: tuple[Any, ...]) -> Array:
    # lax works out the padding and the layout; only the convolution that it ends in is replaced.
    traced = jax.make_jaxpr(lambda lhs, rhs: lax.conv_transpose(lhs, rhs, *options))(lhs, rhs)
    params = traced.eqns[-1].params
    if options[4]:
        outputs, inputs, *spatial = params["dimension_numbers"].rhs_spec
        rhs = jnp.flip(rhs, spatial).swapaxes(outputs, inputs)
    return conv_general_dilated(lhs, rhs, **params)


def _channels_last(numbers: lax.ConvDimensionNumbers) -> tuple[list[int], ...]:
    """The axis orders that give (batch, *spatial, channels) and (*spatial, inputs, outputs)."""
    lhs, rhs, out = numbers
    return [lhs[0], *lhs[2:], lhs[1]], [*rhs[2:], rhs[1], rhs[0]], [out[0], *out[2:], out[1]]


def _hashable(value: Any) -> Any:
    """Turns nested lists and arrays into tuples, which can be static arguments."""
    if isinstance(value, np.ndarray | np.integer):
        value = value.tolist()
    if isinstance(value, lax.ConvDimensionNumbers):
        return lax.ConvDimensionNumbers(*map(_hashable, value))
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
