"""Wide & deep learning (Cheng et al., 2016)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
import optax
from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import nn, optim
from jaxdl.models._parts import hidden_layers, output_layer
from jaxdl.ops._computed_once import computed_once
from jaxdl.preprocessing import PADDING, TabularEncoder


class WideDeep(linen.Module):
    """A linear model over all ids, plus an MLP over embeddings and numeric values.

    It takes a `TabularEncoder`'s output. On a plain array it is the simple form: the input and
    the last hidden layer, side by side, feed the output layer.

    Attributes:
        num_classes: 1 gives one logit or regression value a row; more give that many a row.
        embedding_size: For each categorical and multi-valued column.
        categorical: How many ids each such column has. Likewise `buckets`, `crosses` and
            `multi_valued`; `from_encoder` fills them in.

    >>> import jax
    >>> variables = WideDeep(hidden=(30, 30)).init(jax.random.key(0), np.ones((1, 8)))
    >>> sum(leaf.size for leaf in jax.tree.leaves(variables))
    1239
    """

    num_classes: int = 1
    hidden: Sequence[int] = (100, 50)
    embedding_size: int = 16
    dropout: float = 0.0
    activation: Callable[[Array], Array] = linen.relu
    dtype: Dtype | None = None
    categorical: Sequence[int] = ()
    buckets: Sequence[int] = ()
    crosses: Sequence[int] = ()
    multi_valued: Sequence[int] = ()

    @classmethod
    def from_encoder(cls, encoder: TabularEncoder, **options: Any) -> Self:
        """A model for a fitted encoder's columns."""
        return cls(**encoder.sizes_, **options)  # type: ignore[arg-type]

    @linen.nowrap
    def optimizer(
        self, wide_rate: Any = 0.5, deep_rate: Any = 0.1, l1: Any = 0.0, l2: Any = 0.0
    ) -> optax.GradientTransformation:
        """FTRL for the wide part and AdaGrad for the rest. Both touch only a batch's rows."""
        return optim.partition(
            {"wide": optim.ftrl(wide_rate, l1, l2), "deep": optim.adagrad(deep_rate)},
            lambda params: {name: "wide" if name == "wide" else "deep" for name in params},
        )

    @linen.compact
    def __call__(self, x: Array | Mapping[str, Any], train: bool = False) -> Array:
        def mlp(x: Array) -> Array:
            return hidden_layers(x, self.hidden, self.activation, self.dtype, self.dropout, train)

        self._check(x)
        if not isinstance(x, Mapping):
            return output_layer(jnp.concatenate([x, mlp(x)], -1), self.num_classes, self.dtype)

        # All columns share two tables, so a step has two sparse updates however many there are.
        embedded = [*self.categorical, *self.multi_valued]
        sizes = [*embedded, *self.buckets, *self.crosses]
        wide = nn.Embed(
            _rows_for(sizes),
            self.num_classes,
            self.dtype,
            embedding_init=linen.initializers.zeros,
            name="wide",
        )
        deep = nn.Embed(
            _rows_for(embedded), self.embedding_size, self.dtype, embedding_init=_SMALL, name="deep"
        )
        scores, features, start = [], [x["numeric"]] if "numeric" in x else [], 0
        lists = zip(x.get("multi_valued", ()), self.multi_valued, strict=True)
        for group, ids, counts in [
            ("categorical", x.get("categorical"), self.categorical),
            *(("multi_valued", ids, [count]) for ids, count in lists),
            ("buckets", x.get("buckets"), self.buckets),
            ("crosses", x.get("crosses"), self.crosses),
        ]:
            if ids is None:
                continue
            rows, start = _table_rows(ids, counts, start), start + sum(counts)
            if group == "multi_valued":
                scores.append(nn.masked_pool(wide(rows), ids != PADDING, "sum"))
                features.append(nn.masked_pool(deep(rows), ids != PADDING, "mean"))
                continue
            scores.append(wide(rows).sum(1))
            if group == "categorical":
                features.append(deep(rows).reshape(-1, len(counts) * self.embedding_size))
        hidden = mlp(jnp.concatenate(features, -1))
        logits = sum(scores, nn.Dense(self.num_classes, dtype=self.dtype)(hidden))
        return logits[:, 0] if self.num_classes == 1 else logits

    @linen.nowrap
    def _check(self, x: Array | Mapping[str, Any]) -> None:
        groups = ("categorical", "buckets", "crosses", "multi_valued")
        expected = {name: len(getattr(self, name)) for name in groups if getattr(self, name)}
        given = {
            name: len(value) if name == "multi_valued" else value.shape[-1]
            for name, value in (x.items() if isinstance(x, Mapping) else ())
            if name != "numeric"
        }
        if given != expected:
            raise ValueError(
                f"WideDeep: the model has the id columns {expected}, but the input has {given}. "
                "Build it with WideDeep.from_encoder(encoder), and pass preprocess=encoder to fit."
            )


# An id that training never saw, such as the unknown one, then has next to no effect.
_SMALL = linen.initializers.normal(0.01)


def _rows_for(counts: Sequence[int]) -> int:
    """Rounded up, so that `shard_tables` can split the table over any power of two up to 64."""
    return -(-sum(counts) // 64) * 64


def _table_rows(ids: Array, counts: Sequence[int], start: int) -> Array:
    """An id that its column does not have gets no row, rather than one of the next column's."""
    limits = np.array([counts])
    rows = jnp.where((ids >= 0) & (ids < limits), ids + (start + limits.cumsum(1) - limits), -1)
    return computed_once(rows)
