"""A multilayer perceptron."""

from collections.abc import Callable, Sequence
from math import prod

from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl.models._parts import hidden_layers, output_layer


class MLP(linen.Module):
    """Dense layers over each flattened row. With `num_classes=1`, the result is one number a row.

    >>> import jax, numpy as np
    >>> MLP(num_classes=3).init_with_output(jax.random.key(0), np.ones((5, 8)))[0].shape
    (5, 3)
    """

    num_classes: int = 1
    hidden: Sequence[int] = (100, 50)
    dropout: float = 0.0
    activation: Callable[[Array], Array] = linen.relu
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        if not hasattr(x, "shape"):
            raise ValueError("MLP takes one array. For a TabularEncoder's output, use WideDeep.")
        x = x.reshape(x.shape[0], prod(x.shape[1:]))
        x = hidden_layers(x, self.hidden, self.activation, self.dtype, self.dropout, train)
        return output_layer(x, self.num_classes, self.dtype)
