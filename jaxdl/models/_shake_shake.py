"""The Shake-Shake network for CIFAR-10 (Gastaldi, 2017)."""

from collections.abc import Sequence

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._image_model import ImageModel, stage_strides


class ShakeShake26(ImageModel):
    """26 2x32d: three stages of `nn.ShakeShakeBlock`s. `width=3` gives the paper's 2x96d.

    Attributes:
        blocks: The number of blocks in each stage.
    """

    num_classes: int = 10
    blocks: Sequence[int] = (4, 4, 4)

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        stem = min(16, self._scaled(16))  # The paper's wider networks keep this stem.
        x = nn.ConvBlock(stem, activation=None, dtype=self.dtype, name="stem")(x, train)
        for name, stage, stride in stage_strides(self.blocks):
            features = self._scaled(32 * 2**stage)
            x = nn.ShakeShakeBlock(features, stride, self.dtype, name=name)(x, train)
        return linen.relu(x).mean((1, 2))
