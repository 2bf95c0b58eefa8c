"""Running a convolution on part of the batch at a time, to bound its scratch memory."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._conv_spec import ConvSpec, Role


def in_chunks(
    kernel: Callable[[Array, Array], Array],
    role: Role,
    spec: ConvSpec,
    a: Array,
    b: Array,
    most: int,
) -> Array:
    """`kernel(a, b)` on at most `most` images at a time."""
    operands = dict(zip(role.operands, (a, b), strict=True))
    batch = (a if role == Role.OUTPUT else b).shape[0]
    if batch <= most:
        return kernel(a, b)
    count = -(-batch // most)
    size = -(-batch // count)

    def step(index: Array, result: Array) -> Array:
        # The last chunk overlaps the one before it, so that all have one shape.
        start = jnp.minimum(index * size, batch - size)
        a, b = (
            array if other == Role.KERNEL else lax.dynamic_slice_in_dim(array, start, size)
            for other, array in operands.items()
        )
        if role != Role.KERNEL:
            return lax.dynamic_update_slice_in_dim(result, kernel(a, b), start, 0)
        fresh = start + jnp.arange(size) >= index * size
        return result + kernel(a, jnp.where(fresh[:, None, None, None], b, 0))

    return lax.fori_loop(0, count, step, jnp.zeros(spec.shape(role, batch), a.dtype))
