"""Running a convolution on part of the batch at a time, to bound its scratch memory."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._cpu.loops import own_loop
from jaxdl.ops._primitive import vary_like

# Wrapping a negative start would turn a plain copy into a slower loop.
_IN_RANGE: dict[str, Any] = {"allow_negative_indices": False}


class Results(NamedTuple):
    """Either may be None."""

    images: Any = None  # One for each image of the batch.
    total: Any = None  # A sum over the batch.


class Chunks(NamedTuple):
    """Each takes `size` images from every one of the batch's `shards`, so none changes device."""

    size: int
    shards: int


def in_chunks(f: Callable[..., Results], operands: Sequence[Any], chunks: Chunks | None) -> Results:
    """`f(*operands)` on a chunk at a time, or on the whole batch if there are none.

    Any operand but the last may be None. A total must be linear in the first operand, and the
    images beside it must not depend on that.
    """
    if chunks is None or prod(chunks) >= len(operands[-1]):
        return f(*operands)
    size, shards = chunks
    batch = len(operands[-1]) // shards

    def by_shard(images: Array) -> Array:
        return images.reshape(shards, -1, *images.shape[1:])

    def read(start: Array | int) -> Sequence[Any]:
        return jax.tree.map(lambda images: _read(by_shard(images), start, size), operands)

    def step(index: Array, so_far: Results) -> Results:
        # The last chunk overlaps the one before it, so that all have one shape.
        start = jnp.minimum(index * size, batch - size)
        first, *others = read(start)
        if batch % size and so_far.total is not None:
            fresh = start + jnp.arange(size * shards) % size >= index * size
            first = jnp.where(jnp.expand_dims(fresh, range(1, first.ndim)), first, 0)
        images, total = f(first, *others)
        if images is not None:
            images = by_shard(images)
            images = lax.dynamic_update_slice_in_dim(so_far.images, images, start, 1, **_IN_RANGE)
        return Results(images, None if total is None else so_far.total + total)

    f = jax.jit(f)  # Traced once for its shapes and for the loop.
    images, total = jax.eval_shape(lambda: f(*read(0)))
    if images is not None:
        # Any filler will do, but XLA would write a constant for all layers at the very start.
        filler = operands[-1].reshape(shards, -1)[:, 0].astype(images.dtype)
        images = lax.broadcast_in_dim(filler, (shards, batch, *images.shape[1:]), [0])
    if total is not None:
        total = vary_like(jnp.zeros(total.shape, total.dtype), jax.typeof(operands[-1]))
    images, total = lax.fori_loop(0, -(-batch // size), step, Results(images, total))
    return Results(None if images is None else lax.collapse(images, 0, 2), total)


def _read(shards: Array, start: Array | int, size: int) -> Array:
    """Copies each image as a whole: a loop over its few channels would be scalar."""
    cut = partial(lax.dynamic_slice_in_dim, slice_size=size, axis=1, **_IN_RANGE)
    return own_loop(cut, lax.collapse(shards, 2), start).reshape(-1, *shards.shape[2:])
