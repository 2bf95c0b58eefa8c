"""Batch norm's two building blocks, each the transpose of the other.

`affine_p(x, mean, coefficients)` is (x - mean) * coefficients[0] + coefficients[1], and
`sums_p(x, mean, g)` is the sums of g * (x - mean) and of g over the axes `reduced`.
Per-feature arrays keep those axes, with size 1.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from jaxdl.ops._cpu import norm as cpu
from jaxdl.ops._primitive import call_sharded, leading_axis, platform_primitive

type Reduced = tuple[int, ...]


def affine(x: Array, mean: Array, gain: Array, bias: Array, reduced: Reduced) -> Array:
    return _call(affine_p, _affine, (x, mean, _pair(gain, bias)), reduced)


def deviation_sums(x: Array, mean: Array, reduced: Reduced) -> Array:
    """`sums_p` for g = x - mean. It has no derivative."""
    return _call(sums_p, _sums, (x, mean), reduced)


def rough_sum(x: Array, reduced: Reduced) -> Array:
    """The sum, or on CPU an estimate that is good enough to centre on. It has no derivative."""
    return _call(rough_sum_p, _sum, (x,), reduced)


def _pair(first: Array, second: Array) -> Array:
    """`jnp.stack`, which would refuse a sharded `vmap` axis that only one of them has."""
    return jnp.stack([jnp.where(is_first, first, second) for is_first in (True, False)])


def _call(primitive: Primitive, stock: Any, operands: Sequence[Array], reduced: Reduced) -> Array:
    result = jax.make_jaxpr(partial(stock, reduced=reduced))(*operands).out_avals[0]
    return call_sharded(partial(primitive.bind, reduced=reduced), result, *operands)


def _affine(x: Array, mean: Array, coefficients: Array, **_: Any) -> Array:
    return (x - mean) * coefficients[0] + coefficients[1]


def _terms(x: Array, mean: Array, g: Array | None = None) -> tuple[Array, Array]:
    g = x - mean if g is None else g
    return g * (x - mean), g


def _sums(*operands: Array, reduced: Reduced) -> Array:
    return jnp.stack([_sum(term, reduced) for term in _terms(*operands)])


def _sums_on_cpu(*operands: Array, reduced: Reduced, devices: int) -> Array:
    if cpu.supports(operands[0], reduced):
        return cpu.sums(*_terms(*operands))
    return _sums(*operands, reduced=reduced)


def _sum(x: Array, reduced: Reduced) -> Array:
    return x.sum(reduced, keepdims=True)


def _rough_sum_on_cpu(x: Array, reduced: Reduced, devices: int) -> Array:
    return cpu.rough_sum(x) if cpu.supports(x, reduced) else _sum(x, reduced)


def _affine_jvp(primals: Sequence[Array], dots: Sequence[Any], reduced: Reduced) -> Any:
    x, mean, coefficients = primals
    x_dot, mean_dot, coefficients_dot = dots
    y, gain = affine_p.bind(*primals, reduced=reduced), coefficients[0]
    if isinstance(mean_dot, ad.Zero) and isinstance(coefficients_dot, ad.Zero):
        return y, ad.instantiate_zeros(x_dot) * gain
    # Moving the mean is moving the bias, so that their gradients share one sum.
    shift = _pair(jnp.zeros_like(gain), ad.instantiate_zeros(mean_dot) * gain)
    dot = affine_p.bind(x, mean, ad.instantiate_zeros(coefficients_dot) - shift, reduced=reduced)
    return y, dot if isinstance(x_dot, ad.Zero) else dot + x_dot * gain


def _sums_jvp(primals: Sequence[Array], dots: Sequence[Any], reduced: Reduced) -> Any:
    return jax.jvp(partial(_sums, reduced=reduced), primals, tuple(map(ad.instantiate_zeros, dots)))


def _transpose(
    other: Primitive, cotangent: Any, x: Array, mean: Array, _: Any, reduced: Reduced
) -> list[Any]:
    return [None, None, other.bind(x, mean, ad.instantiate_zeros(cotangent), reduced=reduced)]


def _batch(
    primitive: Primitive, operands: Sequence[Array], dims: Sequence[Any], reduced: Reduced
) -> tuple[Array, int]:
    """The mapped axis becomes one more feature axis."""
    operands, reduced = leading_axis(operands, dims), tuple(dim + 1 for dim in reduced)
    if primitive is affine_p:
        operands[2] = operands[2].swapaxes(0, 1)
    return primitive.bind(*operands, reduced=reduced), int(primitive is sums_p)


affine_p = platform_primitive("affine", _affine, _affine)
sums_p = platform_primitive("centred_sums", _sums, _sums_on_cpu)
rough_sum_p = platform_primitive("rough_sum", _sum, _rough_sum_on_cpu)
ad.primitive_jvps[affine_p] = _affine_jvp
ad.primitive_jvps[sums_p] = _sums_jvp
ad.primitive_transposes[affine_p] = partial(_transpose, sums_p)
ad.primitive_transposes[sums_p] = partial(_transpose, affine_p)
for each in (affine_p, sums_p, rough_sum_p):
    batching.primitive_batchers[each] = partial(_batch, each)
