"""Pooling primitives over (batch, *spatial, channels) arrays.

`sum_p` adds up windows and `select_p` picks from each the entry where another array is
largest. Both are linear, and `transposed=True` gives their gradients. `max_p` differentiates
into `select_p`.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from jaxdl._arrays import wide_type
from jaxdl.ops._cpu import pool as cpu
from jaxdl.ops._cpu.loops import MAX_TERMS
from jaxdl.ops._geometry import Axes, reduce_window
from jaxdl.ops._primitive import fold_into_batch, leading_axis, platform_primitive, transpose_linear


def stock_max(x: Array, axes: Axes) -> Array:
    lowest = jnp.iinfo(x.dtype).min if jnp.issubdtype(x.dtype, jnp.integer) else -np.inf
    return reduce_window(x, axes, lowest, lax.max)


def stock_sum(x: Array, axes: Axes, transposed: bool = False) -> Array:
    if not transposed:
        return reduce_window(x, axes, 0, lax.add)
    shape = (x.shape[0], *(axis.size for axis in axes), x.shape[-1])
    return transpose_linear(partial(stock_sum, axes=axes), shape, x)


def _stock_select(x: Array, values: Array, axes: Axes, transposed: bool) -> Array:
    if transposed:
        return jax.vjp(partial(stock_max, axes=axes), x)[1](values)[0]
    return jax.jvp(partial(stock_max, axes=axes), (x,), (values,))[1]


def _pool_primitive(
    name: str,
    unrolled: Callable[[Iterable[int]], int],
    stock: Callable[..., Array],
    forward: Callable[..., Array],
    backward: Callable[..., Array] | None = None,
) -> Primitive:
    """`unrolled` gives the most values that one loop reads, from the window's sides."""

    def on_cpu(*operands: Array, axes: Axes, devices: int, **params: bool) -> Array:
        kernel = backward if backward and params["transposed"] else forward
        if kernel is not cpu.window_sum_transposed and unrolled(a.taps for a in axes) > MAX_TERMS:
            return stock(*operands, axes=axes, **params)
        dtype = operands[0].dtype
        wide = wide_type(dtype)
        return kernel(*(operand.astype(wide) for operand in operands), axes).astype(dtype)

    def batch(operands: Sequence[Array], dims: Sequence[Any], **params: Any) -> tuple[Array, int]:
        return fold_into_batch(partial(primitive.bind, **params), leading_axis(operands, dims)), 0

    def transpose(cotangent: Any, *operands: Any, axes: Axes, transposed: bool) -> list[Any]:
        fixed, cotangent = operands[:-1], ad.instantiate_zeros(cotangent)
        gradient = primitive.bind(*fixed, cotangent, axes=axes, transposed=not transposed)
        return [*(None for _ in fixed), gradient]

    primitive = platform_primitive(name, stock, on_cpu)
    batching.primitive_batchers[primitive] = batch
    if backward:
        ad.primitive_transposes[primitive] = transpose
    return primitive


max_p = _pool_primitive("window_max", max, stock_max, cpu.window_max)
sum_p = _pool_primitive("window_sum", max, stock_sum, cpu.window_sum, cpu.window_sum_transposed)
select_p = _pool_primitive("window_select", prod, _stock_select, cpu.select, cpu.select_transposed)

ad.defjvp(max_p, lambda dot, x, axes: select_p.bind(x, dot, axes=axes, transposed=False))
ad.defjvp(sum_p, lambda dot, x, **params: sum_p.bind(dot, **params))
ad.defjvp(select_p, None, lambda dot, x, values, **params: select_p.bind(x, dot, **params))
