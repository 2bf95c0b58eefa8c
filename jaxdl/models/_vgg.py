"""VGG (Simonyan and Zisserman, 2015)."""

from collections.abc import Sequence

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._image_model import ImageModel, flatten_to_grid
from jaxdl.nn._blocks import block_norm


class VGG(ImageModel):
    """Five stages of 3x3 convolutions and a pool, and two dense layers. Images are 32x32 or more.

    Attributes:
        blocks: The number of convolutions in each stage.
        batch_norm: Put batch norm after each convolution.
        grid: The last feature map is averaged to this many cells a side. At 224x224 it has 7;
            for small images, a smaller grid saves most of the parameters.
    """

    dropout: float = 0.5
    blocks: Sequence[int] = (2, 2, 3, 3, 3)
    batch_norm: bool = False
    grid: int = 7

    smallest = 32

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        x = self._dense(flatten_to_grid(self._stages(x, train, "VALID")[-1], self.grid), 4096)
        return self._dense(nn.Dropout(self.dropout, deterministic=not train)(x), 4096)

    @linen.nowrap
    def _stages(self, x: Array, train: bool, pool_padding: str) -> list[Array]:
        if len(self.blocks) != 5:
            raise ValueError(
                f"{type(self).__name__}: blocks must have 5 stages, got {self.blocks}."
            )
        outputs = []
        for count, features in zip(self.blocks, (64, 128, 256, 512, 512), strict=True):
            for block in range(1, count + 1):
                x = self._conv(features, 3)(x)
                x = block_norm(train, self.dtype)(x) if self.batch_norm else x
                # Pooling before the ReLU gives the same result from fewer values.
                x = nn.max_pool(x, (2, 2), (2, 2), pool_padding) if block == count else x
                x = linen.relu(x)
            outputs.append(x)
        return outputs


class VGG11(VGG):
    """The paper's configuration A."""

    blocks: Sequence[int] = (1, 1, 2, 2, 2)


class VGG16(VGG):
    """The paper's configuration D."""


class VGG19(VGG):
    """The paper's configuration E."""

    blocks: Sequence[int] = (2, 2, 4, 4, 4)
