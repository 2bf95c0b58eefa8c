"""Skip-gram with negative sampling (Mikolov et al., 2013)."""

from collections.abc import Mapping
from typing import Any, Self

import jax.numpy as jnp
from flax import linen
from jax import Array, lax
from jax.typing import ArrayLike

from jaxdl import nn, ops
from jaxdl.preprocessing import MISSING, TextEncoder


class Word2Vec(linen.Module):
    """Scores the first id of each row against the others, as logits that they occur near it.

    Train it on `preprocessing.SkipGrams` with `sigmoid_binary_cross_entropy`.

    >>> import jax
    >>> Word2Vec(50).init_with_output(jax.random.key(0), jnp.array([[7, 8, 30, 41]]))[0].shape
    (1, 3)
    """

    vocabulary_size: int
    embedding_size: int = 100

    @classmethod
    def from_encoder(cls, encoder: TextEncoder, **options: Any) -> Self:
        return cls(encoder.size_, **options)

    @linen.compact
    def __call__(self, ids: Array) -> Array:
        shape, init = (self.vocabulary_size, self.embedding_size), linen.initializers
        words = nn.Embed(*shape, embedding_init=init.normal(1 / shape[1]), name="words")
        contexts = nn.Embed(*shape, embedding_init=init.zeros, name="contexts")
        return (words(ids[:, :1]) * contexts(ids[:, 1:])).sum(-1)

    @linen.nowrap
    def vectors(self, variables: Mapping[str, Any]) -> Array:
        """The vector of each id."""
        return variables["params"]["words"]["embedding"]

    @linen.nowrap
    def neighbours(
        self, variables: Mapping[str, Any], ids: ArrayLike, count: int = 10
    ) -> tuple[Array, Array]:
        """For each id, the `count` other words with the most similar vectors, and the cosines."""
        vectors, ids = jnp.asarray(self.vectors(variables)), jnp.asarray(ids)
        unit = vectors / jnp.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-30)
        others = lax.broadcast_to_rank(jnp.arange(len(unit)), ids.ndim + 1)
        is_other_word = (others > MISSING) & (others != ids[..., None])
        cosines = jnp.where(is_other_word, ops.lookup(unit, ids) @ unit.T, -jnp.inf)
        cosines, nearest = lax.top_k(cosines, min(count, len(unit) - MISSING - 2))
        return nearest, cosines
