"""Network in Network (Lin, Chen and Yan, 2014)."""

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._image_model import ImageModel


class NiN(ImageModel):
    """The CIFAR-10 network: three convolutions, each followed by a perceptron at every pixel.

    The last layer has no ReLU, so that it gives logits. It then commutes with the spatial mean,
    and is applied after it.

    Attributes:
        inner_dropout: The rate after each of the two pools.
    """

    num_classes: int = 10
    inner_dropout: float = 0.5

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        def mlp_conv(x: Array, size: int, *widths: int) -> Array:
            for layer, features in enumerate(widths):
                x = linen.relu(self._conv(features, 1 if layer else size)(x))
            return x

        drop = nn.Dropout(self.inner_dropout, deterministic=not train)
        x = drop(nn.max_pool(mlp_conv(x, 5, 192, 160, 96), (3, 3), (2, 2), "SAME"))
        x = drop(nn.avg_pool(mlp_conv(x, 5, 192, 192, 192), (3, 3), (2, 2), "SAME", False))
        return mlp_conv(x, 3, 192, 192).mean((1, 2))
