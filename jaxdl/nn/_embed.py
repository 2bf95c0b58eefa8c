"""Embedding tables, and pooling over a padded sequence of embeddings."""

from typing import Literal

import jax.numpy as jnp
from flax import linen
from jax import Array
from jax.typing import ArrayLike

from jaxdl import ops
from jaxdl._arrays import wide_type


class Embed(linen.Embed):
    """`flax.linen.Embed`, whose table gets row-sparse gradients from `make_step` and `fit`.

    An id outside the table gives NaN and updates no row, where Flax takes -1 as the last row.

    >>> import jax
    >>> Embed(10, 4).init_with_output(jax.random.key(0), jnp.array([[1, 7]]))[0].shape
    (1, 2, 4)
    """

    def __call__(self, inputs: Array) -> Array:
        # The rows are cast, not the table, which would copy it.
        rows = ops.lookup(self.embedding, inputs)
        return jnp.asarray(self.promote_dtype(rows, dtype=self.dtype, inexact=False)[0])


def masked_pool(
    embeddings: ArrayLike, mask: ArrayLike, mode: Literal["sum", "mean", "max"] = "mean"
) -> Array:
    """Pools (..., length, features) over the positions where `mask` (..., length) is true.

    A sequence that is all padding gives zeros.

    >>> masked_pool(jnp.array([[1.0], [3.0], [9.0]]), jnp.array([5, 2, 0]) != 0).tolist()
    [2.0]
    """
    x, mask = jnp.asarray(embeddings), jnp.asarray(mask, bool)[..., None]
    if mask.shape[:-1] != x.shape[:-1]:
        raise ValueError(
            f"masked_pool: embeddings {x.shape} need a mask of shape {x.shape[:-1]}, "
            f"got {mask.shape[:-1]}."
        )
    if mode == "max":
        return jnp.where(mask.any(-2), jnp.where(mask, x, -jnp.inf).max(-2, initial=-jnp.inf), 0)
    if mode not in ("sum", "mean"):
        raise ValueError(f"masked_pool: mode must be 'sum', 'mean' or 'max', got {mode!r}.")
    sums = jnp.where(mask, x, 0).sum(-2, dtype=wide_type(x))
    pooled = sums if mode == "sum" else sums / jnp.maximum(mask.sum(-2), 1)
    return pooled.astype(jnp.result_type(x, float))
