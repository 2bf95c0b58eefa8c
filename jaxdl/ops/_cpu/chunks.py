"""Running a convolution on part of the batch at a time, to bound its scratch memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._cpu.loops import own_loop

# Wrapping a negative start would turn a plain copy into a slower loop.
_IN_RANGE: dict[str, Any] = {"allow_negative_indices": False}


class Results(NamedTuple):
    """Either may be None."""

    images: Any = None  # One for each image of the batch.
    total: Any = None  # A sum over the batch.


def in_chunks(f: Callable[..., Results], operands: Sequence[Any], size: int | None) -> Results:
    """`f(*operands)` on `size` images at a time, or on all if it is None.

    Any operand but the last may be None. A total must be linear in the first operand, and the
    images beside it must not depend on that.
    """
    batch = operands[-1].shape[0]
    if size is None or size >= batch:
        return f(*operands)

    def step(index: Array, so_far: Results) -> Results:
        # The last chunk overlaps the one before it, so that all have one shape.
        start = jnp.minimum(index * size, batch - size)
        first, *others = jax.tree.map(partial(_read, start=start, size=size), operands)
        if batch % size and so_far.total is not None:
            fresh = start + jnp.arange(size) >= index * size
            first = jnp.where(jnp.expand_dims(fresh, range(1, first.ndim)), first, 0)
        images, total = f(first, *others)
        if images is not None:
            images = lax.dynamic_update_slice_in_dim(so_far.images, images, start, 0, **_IN_RANGE)
        return Results(images, None if total is None else so_far.total + total)

    f = jax.jit(f)  # Traced once for its shapes and for the loop.
    chunk = jax.tree.map(lambda a: jax.ShapeDtypeStruct((size, *a.shape[1:]), a.dtype), operands)
    images, total = jax.eval_shape(f, *chunk)
    # Any filler will do, but XLA would fill the results of all layers with a constant at the start.
    filler = operands[-1][(0,) * operands[-1].ndim]
    images = jax.tree.map(lambda a: jnp.full((batch, *a.shape[1:]), filler, a.dtype), images)
    start = Results(images, jax.tree.map(jnp.zeros_like, total))
    return lax.fori_loop(0, -(-batch // size), step, start)


def _read(images: Array, start: Array, size: int) -> Array:
    """Copies each image as a whole: a loop over its few channels would be scalar."""
    cut = partial(lax.dynamic_slice_in_dim, slice_size=size, **_IN_RANGE)
    return own_loop(cut, images.reshape(len(images), -1), start).reshape(size, *images.shape[1:])
