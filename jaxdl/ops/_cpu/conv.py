"""Reduces any supported convolution to the plain 2-D ones that the kernels compute."""

from collections.abc import Callable, Sequence
from functools import partial
from math import gcd
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxdl._arrays import wide_type
from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import abreast, choice, depthwise, direct, polyphase, winograd
from jaxdl.ops._cpu.bands import Bands
from jaxdl.ops._cpu.chunks import Chunks, Results, in_chunks
from jaxdl.ops._cpu.loops import stored
from jaxdl.ops._geometry import Axes, Axis, is_static
from jaxdl.ops._primitive import transpose_linear


def supports(spec: ConvSpec) -> bool:
    if len(spec.axes) not in (1, 2) or spec.groups not in (1, spec.inputs):
        return False
    if max(spec.input_dilation) == 1:
        return True
    return all(axis.stride == 1 for axis in spec.axes) and spec.groups in (1, spec.outputs)


def compute(a: Array, b: Array, *, role: Role, spec: ConvSpec, dtype: Any, devices: int) -> Array:
    wide = wide_type(spec.output_dtype)
    return _compute(a.astype(wide), b.astype(wide), role, spec, devices).astype(dtype)


def _compute(a: Array, b: Array, role: Role, spec: ConvSpec, devices: int) -> Array:
    arrays = dict(zip(role.operands, (a, b), strict=True))
    if len(spec.axes) == 1:
        dims = {Role.INPUT: 1, Role.KERNEL: 0, Role.OUTPUT: 1}
        spec = spec._replace(
            axes=(Axis(1, 1), *spec.axes), input_dilation=(1, *spec.input_dilation)
        )
        a, b = (jnp.expand_dims(array, dims[other]) for other, array in arrays.items())
        return _compute(a, b, role, spec, devices).squeeze(dims[role])
    if max(spec.input_dilation) > 1:
        return _transposed(a, b, role, spec, devices)
    images = a if role == Role.OUTPUT else b
    if bands := _bands([role], spec, images, devices):
        return bands.run(lambda a, b: [_compute(a, b, role, bands.spec, 1)], arrays, [role])[0]
    follow = partial(_follow, a=a, b=b, role=role, spec=spec, devices=devices)
    batch = _local_batch(images, devices)
    plan = choice.plan(role, spec, batch)
    if batch is None and (single := choice.plan(role, spec, 1)) != plan._replace(chunk=1):
        # An export often serves one image. XLA drops the other branch once it knows the batch.
        is_single = jnp.asarray(images.shape[0]) == 1
        return lax.cond(is_single, partial(follow, single), partial(follow, plan))
    return follow(plan)


def _transposed(a: Array, b: Array, role: Role, spec: ConvSpec, devices: int) -> Array:
    """A strided convolution run backwards, which skips the holes."""
    flip, strided = (lambda k: k[::-1, ::-1]) if spec.groups > 1 else _flip, spec.mirror
    if role == Role.KERNEL:
        return flip(_compute(b, a, role, strided, devices))
    if role == Role.INPUT:
        return _compute(b, flip(a), Role.OUTPUT, strided, devices)
    if _bands([Role.INPUT], strided, a, devices):
        return _compute(flip(b), a, Role.INPUT, strided, devices)
    if plan := choice.plan_transposed(strided, _local_batch(a, devices)):
        return _follow(plan, flip(b), a, Role.INPUT, strided, devices)
    return direct.builtin_forward(a, b, spec.axes, spec.input_dilation)


def _follow(
    plan: choice.Plan, a: Array, b: Array, role: Role, spec: ConvSpec, devices: int
) -> Array:
    if plan.mirrored:
        plan = plan._replace(mirrored=False)
        if role == Role.KERNEL:
            return _flip(_follow(plan, b, a, role, spec.mirror, devices))
        return _follow(plan, _flip(b), a, Role.INPUT, spec.mirror, devices)
    if (count := plan.abreast) > 1:
        plan, wide = plan._replace(abreast=1), abreast.widened(spec, count)
        widen = partial(abreast.widen_kernel, spec=spec, count=count)
        if role == Role.KERNEL:
            # Made in the wider shape, it would take a scalar loop.
            dy = stored(b).reshape(wide.shape(Role.OUTPUT, b.shape[0]))
            gradient = _follow(plan, a, dy, role, wide, devices)
            return transpose_linear(widen, spec.shape(role, 1), gradient)
        y = _follow(plan, a, widen(b), role, wide, devices)
        return y.reshape(spec.shape(role, a.shape[0]))
    images = a if role == Role.OUTPUT else b
    chunks = _chunks(plan, images, devices)
    if plan.method == "winograd":
        if role == Role.OUTPUT:
            return winograd.forward(a, b, spec.axes, plan.tile, chunks)
        x, kernel = (a, None) if role == Role.KERNEL else (None, a)
        dx, dkernel = winograd.gradients(x, kernel, b, spec.axes, plan.tile, chunks)
        return dkernel if role == Role.KERNEL else dx
    f = partial(_kernel(plan, role, spec, shards=chunks and chunks.shards), axes=spec.axes)
    if role == Role.KERNEL:
        return in_chunks(lambda x, dy: Results(total=f(x, dy)), [a, b], chunks).total
    with_kernel = partial(f, a) if role == Role.INPUT else lambda x: f(x, b)
    return in_chunks(lambda images: Results(with_kernel(images)), [images], chunks).images


def gradients(x: Array, kernel: Array, dy: Array, *, spec: ConvSpec, devices: int) -> list[Array]:
    """Those of the input and the kernel, which Winograd's algorithm can take together."""
    wide = wide_type(spec.output_dtype)
    dx, dkernel = _gradients(x.astype(wide), kernel.astype(wide), dy.astype(wide), spec, devices)
    return [dx.astype(x.dtype), dkernel.astype(kernel.dtype)]


def _gradients(x: Array, kernel: Array, dy: Array, spec: ConvSpec, devices: int) -> Sequence[Array]:
    roles = Role.OUTPUT.operands
    if len(spec.axes) == 2 and max(spec.input_dilation) == 1:
        if bands := _bands(roles, spec, x, devices):
            arrays = dict(zip(Role, (x, kernel, dy), strict=True))
            return bands.run(partial(_gradients, spec=bands.spec, devices=1), arrays, roles)
        if plan := choice.plan_together(spec, _local_batch(x, devices)):
            chunks = _chunks(plan, x, devices)
            return winograd.gradients(x, kernel, dy, spec.axes, plan.tile, chunks)
    dy = stored(dy)  # Or XLA would work it out once for each gradient.
    return (
        _compute(kernel, dy, Role.INPUT, spec, devices),
        _compute(x, dy, Role.KERNEL, spec, devices),
    )


def _local_batch(images: Array, devices: int) -> int | None:
    """How many images each device holds, if the batch is spread as widely as it can be."""
    return len(images) // gcd(len(images), devices) if is_static(images.shape[0]) else None


def _chunks(plan: choice.Plan, images: Array, devices: int) -> Chunks | None:
    batch = _local_batch(images, devices)
    return Chunks(plan.chunk, len(images) // batch) if batch else None


def _bands(roles: list[Role], spec: ConvSpec, images: Array, devices: int) -> Bands | None:
    """Taking a sharded batch an image at a time would gather it everywhere."""
    divisible = devices == 1 and is_static(images.shape[0])
    return choice.bands(roles, spec, len(images)) if divisible else None


def _kernel(
    plan: choice.Plan, role: Role, spec: ConvSpec, shards: int | None
) -> Callable[..., Array]:
    if spec.groups > 1:
        input_gradient = partial(depthwise.input_gradient, inputs=spec.inputs)
        return (input_gradient, depthwise.kernel_gradient, depthwise.forward)[role]
    if role == Role.KERNEL:
        f = direct.split_kernel_gradient if plan.method == "split" else direct.kernel_gradient
        return partial(f, shards=shards)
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
