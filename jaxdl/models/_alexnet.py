"""AlexNet (Krizhevsky, Sutskever and Hinton, 2012)."""

from collections.abc import Sequence
from typing import Any, Self

from flax import linen
from jax import Array

from jaxdl import nn, ops
from jaxdl.models._image_model import ImageModel, flatten_to_grid


class AlexNet(ImageModel):
    """Five convolutions and two dense layers, with torchvision's widths. Images are 63x63 or more.

    Attributes:
        features: The channels of the five convolutions.
        local_response_norm: Normalize after the first two, as the paper does.
        grid: The last feature map is averaged to this many cells a side. At 224x224 it has 6.

    >>> AlexNet.paper().features
    (96, 256, 384, 384, 256)
    """

    dropout: float = 0.5
    features: Sequence[int] = (64, 192, 384, 256, 256)
    local_response_norm: bool = False
    grid: int = 6

    smallest = 63

    @classmethod
    def paper(cls, **options: Any) -> Self:
        """With the paper's widths and normalization, in one column rather than its two."""
        paper: dict[str, Any] = {"features": (96, 256, 384, 384, 256), "local_response_norm": True}
        return cls(**paper | options)

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        windows = [(11, 4, 2), (5, 1, 2), (3, 1, 1), (3, 1, 1), (3, 1, 1)]
        for layer, (features, window) in enumerate(zip(self.features, windows, strict=True), 1):
            x = linen.relu(self._conv(features, *window)(x))
            if self.local_response_norm and layer <= 2:
                x = ops.local_response_norm(x)
            if layer in (1, 2, 5):
                x = nn.max_pool(x, (3, 3), (2, 2))
        x = self._dense(flatten_to_grid(x, self.grid), 4096)
        return self._dense(nn.Dropout(self.dropout, deterministic=not train)(x), 4096)
