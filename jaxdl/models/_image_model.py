"""What the published image classifiers have in common."""

from collections.abc import Sequence
from math import prod
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import nn
from jaxdl.models._parts import check_images
from jaxdl.nn._blocks import he_normal
from jaxdl.ops._geometry import is_static
from jaxdl.preprocessing import ImagePreprocessor


class ImageModel(linen.Module):
    """A body that gives features, then dropout and a dense layer, named "head", that gives logits.

    Attributes:
        width: A factor on the channels of every layer.
        dropout: The rate before the head.
        dtype: The type to compute in. Parameters stay float32.
        preprocess: What pretrained weights expect to be done to images first. The model only
            carries it: pass it to `fit`, or call its `transform`.
    """

    num_classes: int = 1000
    width: float = 1.0
    dropout: float = 0.0
    dtype: Dtype | None = None
    preprocess: ImagePreprocessor | None = None

    smallest: ClassVar[int] = 1  # The least height and width of an image.

    @linen.compact
    def __call__(self, x: Array, train: bool = False, *, return_features: bool = False) -> Array:
        """The logits for (batch, height, width, channels) images, or what the head would read."""
        features = self._body(self._checked(x), train)
        if return_features:
            return features
        features = nn.Dropout(self.dropout, deterministic=not train)(features)
        return nn.Dense(self.num_classes, dtype=self.dtype, name="head")(features)

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        raise NotImplementedError

    @linen.nowrap
    def _checked(self, x: Any) -> Array:
        x, name = check_images(self, x), type(self).__name__
        height, width = x.shape[1:3]
        if self.num_classes < 1:
            raise ValueError(f"{name}: for no head, pass return_features=True, not num_classes=0.")
        if self.preprocess and not jnp.issubdtype(x.dtype, jnp.floating):
            raise ValueError(
                f"{name}: these weights expect prepared images, got {x.dtype}. Pass "
                "preprocess=model.preprocess to fit, or call model.preprocess.transform."
            )
        if is_static(height, width) and min(height, width) < self.smallest:
            raise ValueError(
                f"{name}: images must be at least {self.smallest}x{self.smallest}, got "
                f"{height}x{width}. Resize or pad them."
            )
        return x

    @linen.nowrap
    def _scaled(self, channels: int) -> int:
        if not self.width > 0:
            raise ValueError(f"{type(self).__name__}: width must be positive, got {self.width}.")
        return max(1, round(channels * self.width))

    @linen.nowrap
    def _conv(self, features: int, size: int, *window: Any) -> nn.Conv:
        """With a bias, for networks that have no batch norm."""
        options: dict[str, Any] = {"kernel_init": he_normal, "dtype": self.dtype}
        return nn.Conv(self._scaled(features), (size, size), *window, **options)

    @linen.nowrap
    def _dense(self, x: Array, features: int) -> Array:
        layer = nn.Dense(self._scaled(features), kernel_init=he_normal, dtype=self.dtype)
        return linen.relu(layer(x))


def flatten_to_grid(x: Array, grid: int) -> Array:
    """Averages a feature map of any size down or up to `grid` x `grid` cells, and flattens it.

    The cells are those of PyTorch's adaptive pooling.
    """
    if x.shape[1:3] != (grid, grid):
        rows, columns = (_cell_weights(size, grid).astype(x.dtype) for size in x.shape[1:3])
        x = jnp.einsum("ih,jw,nhwc->nijc", rows, columns, x, precision="highest")
    return x.reshape(x.shape[0], prod(x.shape[1:]))


def _cell_weights(size: int, grid: int) -> np.ndarray:
    cell, position = np.ogrid[:grid, :size]
    inside = (position >= cell * size // grid) & (position * grid < (cell + 1) * size)
    return inside / inside.sum(1, keepdims=True)


def stage_strides(blocks: Sequence[int]) -> list[tuple[str, int, int]]:
    """Each block's name, stage and stride, where every stage after the first opens with 2."""
    return [
        (f"stage{stage + 1}_block{block}", stage, 2 if stage and not block else 1)
        for stage, count in enumerate(blocks)
        for block in range(count)
    ]
