"""Fully convolutional networks for segmentation (Long, Shelhamer and Darrell, 2015)."""

from collections.abc import Sequence
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._vgg import VGG


class FCN8s(VGG):
    """VGG-16 with convolutions for dense layers, which gives logits for every pixel.

    Scores from strides 32, 16 and 8 are added and enlarged by learned transposed convolutions
    that start as bilinear interpolation. Where the paper pads the image by 100 pixels and crops,
    every layer here is padded. The features are the last map, at stride 32.

    Attributes:
        grid: The kernel size of the first former dense layer.
        hidden: The channels of both former dense layers, before `width`.

    >>> import jax
    >>> x = np.ones((1, 45, 70, 3))
    >>> jax.eval_shape(FCN8s.small(3).init_with_output, jax.random.key(0), x)[0].shape
    (1, 45, 70, 3)
    """

    num_classes: int = 21
    hidden: int = 4096

    smallest = 1

    @classmethod
    def small(cls, num_classes: int = 21, **options: Any) -> Self:
        """A narrow one with batch norm, which trains from scratch on a CPU."""
        small: dict[str, Any] = {"width": 0.25, "blocks": (1, 1, 2, 2, 2), "hidden": 512, "grid": 3}
        small |= {"batch_norm": True, "dropout": 0.0}
        return cls(num_classes, **small | options)

    @linen.compact
    def __call__(self, x: Array, train: bool = False, *, return_features: bool = False) -> Array:
        def score(x: Array) -> Array:
            return nn.Conv(self.num_classes, (1, 1), dtype=self.dtype)(x)

        def enlarge(x: Array, factor: int, like: Array) -> Array:
            options: dict[str, Any] = {"kernel_init": _bilinear, "dtype": self.dtype}
            window = (2 * factor, 2 * factor), (factor, factor)
            x = nn.ConvTranspose(self.num_classes, *window, use_bias=False, **options)(x)
            return x[:, : like.shape[1], : like.shape[2]]

        images = self._checked(x)
        *_, pool3, pool4, x = self._stages(images, train, "SAME")
        for size in (self.grid, 1):
            x = linen.relu(self._conv(self.hidden, size)(x))
            x = nn.Dropout(self.dropout, deterministic=not train)(x)
        if return_features:
            return x
        x = score(x)
        for skip in (pool4, pool3):
            x = enlarge(x, 2, skip) + score(skip)
        return enlarge(x, 8, images)


def _bilinear(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
    size = shape[0]
    tent = 1 - abs(2 * np.arange(size) + 1 - size) / size
    return jnp.asarray(np.einsum("i,j,co->ijco", tent, tent, np.eye(shape[2])), dtype)
