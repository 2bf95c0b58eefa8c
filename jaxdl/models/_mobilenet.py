"""MobileNet (Howard et al., 2017)."""

from typing import Any

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._image_model import ImageModel

_BLOCKS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5]
_BLOCKS += [(1024, 2), (1024, 1)]


class MobileNetV1(ImageModel):
    """A strided convolution and 13 `nn.SeparableBlock`s. `width` is the width multiplier."""

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        options: dict[str, Any] = {"activation": linen.relu6, "epsilon": 1e-3, "dtype": self.dtype}
        x = nn.ConvBlock(self._scaled(32), 3, 2, name="stem", **options)(x, train)
        for features, stride in _BLOCKS:
            x = nn.SeparableBlock(self._scaled(features), 3, stride, **options)(x, train)
        return x.mean((1, 2))
