"""Convolutions with batch norm: the units that deep networks are stacked from."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flax import linen
from flax.typing import Dtype, PaddingLike
from jax import Array

from jaxdl.nn._batch_norm import BatchNorm
from jaxdl.nn._conv import Conv
from jaxdl.ops._computed_once import computed_once

# He et al. (2015): keeps the variance through a ReLU.
he_normal = linen.initializers.variance_scaling(2.0, "fan_in", "normal")


def block_norm(train: bool, dtype: Dtype | None, **options: Any) -> BatchNorm:
    """Batch norm whose running statistics are usable from the first step on."""
    return BatchNorm(not train, momentum=0.9, warm_start=True, dtype=dtype, **options)


class ConvBlock(linen.Module):
    """A 2-D convolution without bias, named "conv"; batch norm, named "norm"; and an activation.

    >>> import jax
    >>> x = np.ones((1, 8, 8, 3))
    >>> ConvBlock(16, 3, strides=2).init_with_output(jax.random.key(0), x)[0].shape
    (1, 4, 4, 16)
    """

    features: int
    kernel_size: int | Sequence[int] = 3
    strides: int = 1
    padding: PaddingLike = "SAME"
    groups: int = 1
    activation: Callable[[Array], Array] | None = linen.relu
    epsilon: float = 1e-5
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = Conv(
            self.features,
            tuple(np.broadcast_to(self.kernel_size, 2).tolist()),
            self.strides,
            self.padding,
            feature_group_count=self.groups,
            use_bias=False,
            dtype=self.dtype,
            kernel_init=he_normal,
            name="conv",
        )(x)
        x = block_norm(train, self.dtype, epsilon=self.epsilon, name="norm")(x)
        return self.activation(x) if self.activation else x


class SeparableBlock(linen.Module):
    """MobileNet's unit (Howard et al., 2017): a depthwise `ConvBlock`, then a pointwise one.

    >>> import jax
    >>> x = np.ones((1, 8, 8, 3))
    >>> SeparableBlock(16, strides=2).init_with_output(jax.random.key(0), x)[0].shape
    (1, 4, 4, 16)
    """

    features: int
    kernel_size: int | Sequence[int] = 3
    strides: int = 1
    activation: Callable[[Array], Array] = linen.relu
    epsilon: float = 1e-5
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        shared: dict[str, Any] = {"activation": self.activation, "epsilon": self.epsilon}
        shared["dtype"], channels = self.dtype, x.shape[-1]
        window = (self.kernel_size, self.strides)
        x = ConvBlock(channels, *window, groups=channels, name="depthwise", **shared)(x, train)
        return ConvBlock(self.features, 1, name="pointwise", **shared)(x, train)


class ResidualBlock(linen.Module):
    """relu(x + f(x)), where f is two 3x3 `ConvBlock`s (He et al., 2016).

    The shortcut is a 1x1 `ConvBlock` if the shape changes. Padding is symmetric, as in PyTorch.

    Attributes:
        features: The channels of the output.
        bottleneck: If given, f is 1x1, 3x3 and 1x1, with this many channels inside. The 3x3
            convolution takes the stride, as in torchvision.

    >>> import jax
    >>> x = np.ones((1, 8, 8, 3))
    >>> ResidualBlock(16, 2, bottleneck=4).init_with_output(jax.random.key(0), x)[0].shape
    (1, 4, 4, 16)
    """

    features: int
    strides: int = 1
    bottleneck: int | None = None
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        def unit(x: Array, name: str, features: int, size: int, stride: int) -> Array:
            options: dict[str, Any] = {"activation": None, "dtype": self.dtype, "name": name}
            return ConvBlock(features, size, stride, size // 2, **options)(x, train)

        steps = [(self.features, 3, self.strides), (self.features, 3, 1)]
        if inner := self.bottleneck:
            steps = [(inner, 1, 1), (inner, 3, self.strides), (self.features, 1, 1)]
        y = unit(x, "unit1", *steps[0])
        for number, step in enumerate(steps[1:], start=2):
            y = unit(linen.relu(y), f"unit{number}", *step)
        if self.strides > 1 or x.shape[-1] != self.features:
            x = unit(x, "shortcut", self.features, 1, self.strides)
        return computed_once(linen.relu(x + y))  # Not again by each block further down the chain.
