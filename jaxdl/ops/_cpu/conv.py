"""Reduces any supported convolution to the plain 2-D ones that the kernels compute."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxdl._arrays import wide_type
from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import choice, depthwise, direct, polyphase, winograd
from jaxdl.ops._cpu.bands import Bands
from jaxdl.ops._cpu.chunks import Results, in_chunks
from jaxdl.ops._cpu.loops import stored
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
    wide = wide_type(spec.output_dtype)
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
        return _transposed(a, b, role, spec, distributed)
    images = a if role == Role.OUTPUT else b
    if bands := _bands([role], spec, images, distributed):
        return bands.run(lambda a, b: [_compute(a, b, role, bands.spec, False)], arrays, [role])[0]
    return _follow(choice.plan(role, spec, _known_batch(images)), a, b, role, spec, distributed)


def _transposed(a: Array, b: Array, role: Role, spec: ConvSpec, distributed: bool) -> Array:
    """A strided convolution run backwards, which skips the holes."""
    flip, strided = (lambda k: k[::-1, ::-1]) if spec.groups > 1 else _flip, spec.mirror
    if role == Role.KERNEL:
        return flip(_compute(b, a, role, strided, distributed))
    if role == Role.INPUT:
        return _compute(b, flip(a), Role.OUTPUT, strided, distributed)
    if _bands([Role.INPUT], strided, a, distributed):
        return _compute(flip(b), a, Role.INPUT, strided, distributed)
    if plan := choice.plan_transposed(strided, _known_batch(a)):
        return _follow(plan, flip(b), a, Role.INPUT, strided, distributed)
    return direct.builtin_forward(a, b, spec.axes, spec.input_dilation)


def _follow(
    plan: choice.Plan, a: Array, b: Array, role: Role, spec: ConvSpec, distributed: bool
) -> Array:
    if plan.mirrored:
        plan = plan._replace(mirrored=False)
        if role == Role.KERNEL:
            return _flip(_follow(plan, b, a, role, spec.mirror, distributed))
        return _follow(plan, _flip(b), a, Role.INPUT, spec.mirror, distributed)
    images = a if role == Role.OUTPUT else b
    chunk = _chunk(plan, images, distributed)
    if plan.method == "winograd":
        if role == Role.OUTPUT:
            return winograd.forward(a, b, spec.axes, plan.tile, chunk)
        x, kernel = (a, None) if role == Role.KERNEL else (None, a)
        dx, dkernel = winograd.gradients(x, kernel, b, spec.axes, plan.tile, chunk)
        return dkernel if role == Role.KERNEL else dx
    f = partial(_kernel(plan, role, spec, whole_batch=chunk is None), axes=spec.axes)
    if role == Role.KERNEL:
        return in_chunks(lambda x, dy: Results(total=f(x, dy)), [a, b], chunk).total
    with_kernel = partial(f, a) if role == Role.INPUT else lambda x: f(x, b)
    return in_chunks(lambda images: Results(with_kernel(images)), [images], chunk).images


def gradients(
    x: Array, kernel: Array, dy: Array, *, spec: ConvSpec, distributed: bool
) -> list[Array]:
    """Those of the input and the kernel, which Winograd's algorithm can take together."""
    wide = wide_type(spec.output_dtype)
    dx, dkernel = _gradients(
        x.astype(wide), kernel.astype(wide), dy.astype(wide), spec, distributed
    )
    return [dx.astype(x.dtype), dkernel.astype(kernel.dtype)]


def _gradients(
    x: Array, kernel: Array, dy: Array, spec: ConvSpec, distributed: bool
) -> Sequence[Array]:
    roles = Role.OUTPUT.operands
    if len(spec.axes) == 2 and max(spec.input_dilation) == 1:
        if bands := _bands(roles, spec, x, distributed):
            arrays = dict(zip(Role, (x, kernel, dy), strict=True))
            return bands.run(partial(_gradients, spec=bands.spec, distributed=False), arrays, roles)
        if plan := choice.plan_together(spec, _known_batch(x)):
            chunk = _chunk(plan, x, distributed)
            return winograd.gradients(x, kernel, dy, spec.axes, plan.tile, chunk)
    dy = stored(dy)  # Or XLA would work it out once for each gradient.
    return (
        _compute(kernel, dy, Role.INPUT, spec, distributed),
        _compute(x, dy, Role.KERNEL, spec, distributed),
    )


def _known_batch(images: Array) -> int | None:
    return images.shape[0] if is_static(images.shape[0]) else None


def _divisible(images: Array, distributed: bool) -> bool:
    """Cutting up a sharded batch would gather it everywhere."""
    return not distributed and is_static(images.shape[0])


def _chunk(plan: choice.Plan, images: Array, distributed: bool) -> int | None:
    return plan.chunk if _divisible(images, distributed) else None


def _bands(roles: list[Role], spec: ConvSpec, images: Array, distributed: bool) -> Bands | None:
    return choice.bands(roles, spec, len(images)) if _divisible(images, distributed) else None


def _kernel(
    plan: choice.Plan, role: Role, spec: ConvSpec, whole_batch: bool
) -> Callable[..., Array]:
    if spec.groups > 1:
        input_gradient = partial(depthwise.input_gradient, inputs=spec.inputs)
        return (input_gradient, depthwise.kernel_gradient, depthwise.forward)[role]
    if role == Role.KERNEL:
        f = direct.split_kernel_gradient if plan.method == "split" else direct.kernel_gradient
        return partial(f, whole_batch=whole_batch)
    if plan.method == "scatter":
        return direct.input_gradient
    # Cropping is free where an activation follows, as it does in training.
    padded = spec.differentiated and role == Role.OUTPUT and spec.outputs > 16
    forward: dict[str, Callable[..., Array]] = {
        "patches": partial(direct.forward, padded=padded),
        "shifted": depthwise.forward,
        "builtin": direct.builtin_forward,
    }
    return forward[plan.method] if role == Role.OUTPUT else partial(_reverse, forward[plan.method])


def _reverse(forward: Callable[..., Array], kernel: Array, dy: Array, axes: Axes) -> Array:
    """The input's gradient is itself a convolution, with an output for each phase of the stride."""
    plain = polyphase.unstrided(axes)
    taps = polyphase.pack_kernel(kernel, axes)
    flipped = _flip(taps.reshape(*(axis.taps for axis in plain), *taps.shape[1:]))
    dx = forward(dy, flipped, tuple(axis.reversed() for axis in plain))
    dx = dx.reshape(*dx.shape[:3], axes[0].stride, dx.shape[3] // axes[0].stride)
    return polyphase.unpack_input(lax.collapse(dx.swapaxes(2, 3), 1, 3), axes)


def _flip(kernel: Array) -> Array:
    return lax.rev(kernel, (0, 1)).swapaxes(2, 3)
