"""A convolution and its two gradients as one bilinear primitive.

The parameter `role` says which of input, kernel and output is computed from the other two.
Transposing in an operand just swaps roles with it, so derivatives of any order stay tuned.
The usual case, a layer differentiated in both its input and its kernel, takes a shorter way.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.interpreters import ad, batching

from jaxdl.ops._composite import composite_primitive, transpose_parts
from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import conv as cpu
from jaxdl.ops._primitive import fold_into_batch, platform_primitive, transpose_linear

# One entry for each enclosing vmap, outermost first: the roles that have its axis in front.
type Maps = tuple[frozenset[Role], ...]


def convolve(x: Array, kernel: Array, spec: ConvSpec) -> Array:
    return conv_p.bind(x, kernel, role=Role.OUTPUT, spec=spec, maps=(), dtype=spec.output_dtype)


def _stock(a: Array, b: Array, role: Role, spec: ConvSpec, dtype: Any) -> Array:
    spatial = "HW"[: len(spec.axes)]

    def forward(x: Array, kernel: Array) -> Array:
        return lax.conv_general_dilated(
            x,
            kernel,
            [axis.stride for axis in spec.axes],
            [(axis.low, axis.high) for axis in spec.axes],
            spec.input_dilation,
            [axis.dilation for axis in spec.axes],
            (f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
            spec.groups,
            precision=spec.precision,
            preferred_element_type=spec.output_dtype,
        )

    if role == Role.OUTPUT:
        return forward(a, b)
    a = a.astype(b.dtype)
    linear = partial(forward, a) if role == Role.KERNEL else lambda x: forward(x, a)
    return transpose_linear(linear, spec.shape(role, b.shape[0]), b).astype(dtype)


def _mapped(
    f: Callable[..., Array], a: Array, b: Array, *, role: Role, maps: Maps, **params: Any
) -> Array:
    if not maps:
        return f(a, b, role=role, **params)
    inner: Callable[..., Array] = partial(_mapped, f, role=role, maps=maps[1:], **params)
    result = jax.vmap(inner, [0 if other in maps[0] else None for other in role.operands])(a, b)
    return result if role in maps[0] else result.sum(0)


def _transpose(
    cotangent: Any, a: Any, b: Any, *, role: Role, dtype: Any, **params: Any
) -> list[Array | None]:
    if isinstance(cotangent, ad.Zero):
        return [None, None]
    arrays = dict(zip(role.operands, (a, b), strict=True)) | {role: cotangent}
    wanted = role.operands[0 if ad.is_undefined_primal(a) else 1]
    operands = (arrays[other] for other in wanted.operands)
    gradient = conv_p.bind(*operands, role=wanted, dtype=arrays[wanted].aval.dtype, **params)
    return [gradient if other == wanted else None for other in role.operands]


def _batch(
    operands: Sequence[Array], dims: Sequence[int | None], *, role: Role, maps: Maps, **params: Any
) -> tuple[Array, int]:
    arrays = dict(zip(role.operands, operands, strict=True))
    mapped = {other: dim for other, dim in zip(arrays, dims, strict=True) if dim is not None}
    if role == Role.KERNEL or Role.KERNEL in mapped:
        arrays |= {other: jnp.moveaxis(arrays[other], dim, 0) for other, dim in mapped.items()}
        maps = (frozenset([role, *mapped]), *maps)
        return conv_p.bind(*arrays.values(), role=role, maps=maps, **params), 0

    # With one kernel for all, more examples are just a larger batch.
    ((images, dim),) = mapped.items()
    before, after = (sum(other in roles for roles in maps) for other in (images, role))

    def bind(merged: Array) -> Array:
        return conv_p.bind(*(arrays | {images: merged}).values(), role=role, maps=maps, **params)

    return fold_into_batch(bind, [jnp.moveaxis(arrays[images], dim, before)], before, after), after


def _jvp(primals: Sequence[Array], dots: Sequence[Any], **params: Any) -> tuple[Array, Array]:
    (a, b), (a_dot, b_dot) = primals, dots
    if params["role"] == Role.OUTPUT and not isinstance(b_dot, ad.Zero):
        params["spec"] = params["spec"]._replace(differentiated=True)
    y = conv_p.bind(a, b, **params)
    if isinstance(a_dot, ad.Zero):
        return y, conv_p.bind(a, b_dot, **params)
    if isinstance(b_dot, ad.Zero):
        return y, conv_p.bind(a_dot, b, **params)
    if params["role"] == Role.OUTPUT and not params["maps"]:
        return y, tangent_p.bind(*primals, *dots, spec=params["spec"])[0]
    return y, conv_p.bind(a_dot, b, **params) + conv_p.bind(a, b_dot, **params)


def _tangent(
    x: Array, kernel: Array, x_dot: Array, kernel_dot: Array, spec: ConvSpec
) -> list[Array]:
    return [convolve(x_dot, kernel, spec) + convolve(x, kernel_dot, spec)]


def _gradients(x: Array, kernel: Array, dy: Array, spec: ConvSpec) -> list[Array]:
    return [
        conv_p.bind(kernel, dy, role=Role.INPUT, spec=spec, maps=(), dtype=x.dtype),
        conv_p.bind(x, dy, role=Role.KERNEL, spec=spec, maps=(), dtype=kernel.dtype),
    ]


def _transpose_tangent(cotangents: Any, *operands: Any, spec: ConvSpec) -> list[Any]:
    usual = list(map(ad.is_undefined_primal, operands)) == [False, False, True, True]
    if usual and not isinstance(cotangents[0], ad.Zero):
        return [None, None, *gradients_p.bind(*operands[:2], cotangents[0], spec=spec)]
    return transpose_parts(_tangent, cotangents, *operands, spec=spec)


conv_p = platform_primitive("conv", partial(_mapped, _stock), partial(_mapped, cpu.compute))
ad.primitive_jvps[conv_p] = _jvp
ad.primitive_transposes[conv_p] = _transpose
batching.primitive_batchers[conv_p] = _batch

# JAX would transpose the two terms of a tangent apart, and their gradients could share no work.
tangent_p = composite_primitive("conv_tangent", _tangent)
gradients_p = composite_primitive("conv_gradients", _gradients, cpu.gradients)
ad.primitive_transposes[tangent_p] = _transpose_tangent
