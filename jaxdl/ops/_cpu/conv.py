"""Reduces any supported convolution to the plain 2-D ones that the kernels compute."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import choice, depthwise, direct, polyphase, winograd
from jaxdl.ops._cpu.chunks import in_chunks
from jaxdl.ops._geometry import Axes, Axis, is_static


def supports(spec: ConvSpec) -> bool:
    if len(spec.axes) not in (1, 2) or spec.groups not in (1, spec.inputs):
        return False
    if max(spec.input_dilation) == 1:
        return True
    return all(axis.stride == 1 for axis in spec.axes) and spec.groups in (1, spec.outputs)


def compute(
    a: Array, b: Array, *, role: Role, spec: ConvSpec, dtype: Any, distributed: bool
) -> Array:
    wide = jnp.promote_types(spec.output_dtype, jnp.float32)
    return _compute(a.astype(wide), b.astype(wide), role, spec, distributed).astype(dtype)


def _compute(a: Array, b: Array, role: Role, spec: ConvSpec, distributed: bool) -> Array:
    arrays = dict(zip(role.operands, (a, b), strict=True))
    if len(spec.axes) == 1:
        dims = {Role.INPUT: 1, Role.KERNEL: 0, Role.OUTPUT: 1}
        spec = spec._replace(
            axes=(Axis(1, 1), *spec.axes), input_dilation=(1, *spec.input_dilation)
        )
        a, b = (jnp.expand_dims(array, dims[other]) for other, array in arrays.items())
        return _compute(a, b, role, spec, distributed).squeeze(dims[role])
    if max(spec.input_dilation) > 1:
        # A transposed convolution is a strided one run backwards, which skips the holes.
        flip = (lambda kernel: kernel[::-1, ::-1]) if spec.groups > 1 else _flip
        if role == Role.KERNEL:
            return flip(_compute(b, a, role, _untransposed(spec), distributed))
        if role == Role.OUTPUT:
            return _compute(flip(b), a, Role.INPUT, _untransposed(spec), distributed)
        return _compute(b, flip(a), Role.OUTPUT, _untransposed(spec), distributed)

    images = a if role == Role.OUTPUT else b
    batch = images.shape[0] if is_static(images.shape[0]) else None
    plan = choice.plan(role, spec, batch)
    # Cutting up a sharded batch would gather it onto every device.
    whole_batch = distributed or batch is None
    kernel = partial(_kernel(plan, role, spec, whole_batch), axes=spec.axes)
    return kernel(a, b) if whole_batch else in_chunks(kernel, role, spec, a, b, plan.chunk)


def _kernel(
    plan: choice.Plan, role: Role, spec: ConvSpec, whole_batch: bool
) -> Callable[..., Array]:
    kernels: tuple[Callable[..., Array], ...]
    if plan.method == "depthwise":
        input_gradient = partial(depthwise.input_gradient, inputs=spec.inputs)
        kernels = input_gradient, depthwise.kernel_gradient, depthwise.forward
    elif plan.method == "winograd":
        return partial(_winograd, role=role, tile=plan.tile)
    else:
        forward = direct.builtin_forward if plan.method == "builtin" else direct.forward
        backward = direct.input_gradient if plan.method == "scatter" else partial(_reverse, forward)
        gradient = (
            direct.split_kernel_gradient if plan.method == "split" else direct.kernel_gradient
        )
        kernels = backward, partial(gradient, whole_batch=whole_batch), forward
    return kernels[role]


def _winograd(a: Array, b: Array, axes: Axes, role: Role, tile: winograd.Tile) -> Array:
    plain = polyphase.unstrided(axes)
    if role == Role.INPUT:
        dx = winograd.input_gradient(polyphase.pack_kernel(a, axes), b, plain, tile)
        return polyphase.unpack_input(dx, axes)
    x = polyphase.pack_input(a, axes)
    if role == Role.KERNEL:
        return polyphase.unpack_kernel(winograd.kernel_gradient(x, b, plain, tile), axes)
    return winograd.forward(x, polyphase.pack_kernel(b, axes), plain, tile)


def _reverse(forward: Callable[..., Array], kernel: Array, dy: Array, axes: Axes) -> Array:
    """At stride 1, the input's gradient is itself a convolution."""
    return forward(dy, _flip(kernel), tuple(axis.reversed() for axis in axes))


def _flip(kernel: Array) -> Array:
    return lax.rev(kernel, (0, 1)).swapaxes(2, 3)


def _untransposed(spec: ConvSpec) -> ConvSpec:
    steps = zip(spec.axes, spec.input_dilation, strict=True)
    axes = tuple(axis.reversed()._replace(stride=step) for axis, step in steps)
    return spec._replace(axes=axes, input_dilation=(1, 1), inputs=spec.outputs, outputs=spec.inputs)
