"""A bag-of-embeddings text classifier."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import nn
from jaxdl.models._parts import hidden_layers, output_layer
from jaxdl.preprocessing import PADDING, TextEncoder


class TextClassifier(linen.Module):
    """Pools the embeddings of (batch, length) ids, leaving out padding, and classifies the result.

    >>> import jax
    >>> encoder = TextEncoder().fit(["good", "not good"])
    >>> model = TextClassifier.from_encoder(encoder, num_classes=3)
    >>> model.init_with_output(jax.random.key(0), encoder.transform(["good"]))[0].shape
    (1, 3)
    """

    vocabulary_size: int
    num_classes: int = 1
    embedding_size: int = 128
    pooling: Literal["sum", "mean", "max"] = "mean"
    hidden: Sequence[int] = ()
    dropout: float = 0.0
    dtype: Dtype | None = None

    @classmethod
    def from_encoder(cls, encoder: TextEncoder, **options: Any) -> Self:
        return cls(encoder.size_, **options)

    @linen.compact
    def __call__(self, ids: Array, train: bool = False) -> Array:
        small = linen.initializers.normal(0.01)  # So that an unknown word has next to no effect.
        embed = nn.Embed(
            self.vocabulary_size, self.embedding_size, self.dtype, embedding_init=small
        )
        x = nn.masked_pool(embed(ids), ids != PADDING, self.pooling)
        x = nn.Dropout(self.dropout, deterministic=not train)(x)
        x = hidden_layers(x, self.hidden, linen.relu, self.dtype, self.dropout, train)
        return output_layer(x, self.num_classes, self.dtype)
