"""Residual networks (He, Zhang, Ren and Sun, 2016), as torchvision and timm build them."""

from collections.abc import Sequence

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._image_model import ImageModel, stage_strides


class ResNet(ImageModel):
    """A stem, then stages of `nn.ResidualBlock`s. Each stage halves the size and doubles the width.

    Attributes:
        blocks: The number of blocks in each stage.
        features: The channels of the stem and of the first stage's 3x3 convolutions.
        bottleneck: Use three-layer blocks, whose outputs are four times as wide.
        small_stem: One 3x3 convolution, for small images, in place of a strided 7x7 and a pool.
    """

    blocks: Sequence[int] = (2, 2, 2, 2)
    features: int = 64
    bottleneck: bool = False
    small_stem: bool = False

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        size, stride = (3, 1) if self.small_stem else (7, 2)
        stem = (self._scaled(self.features), size, stride, size // 2)
        x = nn.ConvBlock(*stem, activation=None, dtype=self.dtype, name="stem")(x, train)
        x = linen.relu(x if self.small_stem else nn.max_pool(x, (3, 3), (2, 2), [(1, 1)] * 2))
        for name, stage, stride in stage_strides(self.blocks):
            inner = self._scaled(self.features * 2**stage)
            features, bottleneck = (4 * inner, inner) if self.bottleneck else (inner, None)
            x = nn.ResidualBlock(features, stride, bottleneck, self.dtype, name=name)(x, train)
        return x.mean((1, 2))


class ResNet18(ResNet):
    """Two-layer blocks: 2, 2, 2 and 2."""


class ResNet34(ResNet):
    """Two-layer blocks: 3, 4, 6 and 3."""

    blocks: Sequence[int] = (3, 4, 6, 3)


class ResNet50(ResNet):
    """Bottleneck blocks: 3, 4, 6 and 3."""

    blocks: Sequence[int] = (3, 4, 6, 3)
    bottleneck: bool = True


class ResNet20(ResNet):
    """The CIFAR-10 network, with projection shortcuts: three stages of 16, 32 and 64 channels."""

    num_classes: int = 10
    blocks: Sequence[int] = (3, 3, 3)
    features: int = 16
    small_stem: bool = True
