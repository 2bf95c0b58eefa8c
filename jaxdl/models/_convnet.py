"""Small image classifiers: [convolution, optional pool] x N, then dense x M."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import nn
from jaxdl.models._parts import check_images, hidden_layers
from jaxdl.nn._blocks import block_norm

type PerStage = int | Sequence[int]


class _Stages(linen.Module):
    """The options that both networks share."""

    num_classes: int = 10
    features: Sequence[int] = (32, 64)
    pool: bool | Sequence[bool] = True
    hidden: Sequence[int] = (128,)
    kernel_size: PerStage = 3
    strides: PerStage = 1
    pool_size: int = 2
    pool_strides: int = 2
    dropout: float = 0.0
    activation: Callable[[Array], Array] = linen.relu
    dtype: Dtype | None = None

    @linen.nowrap
    def _stages(self) -> list[tuple[Any, ...]]:
        """Each stage's features, kernel size, stride and whether it pools."""
        columns: list[Any] = [self.features]
        for name in ("kernel_size", "strides", "pool"):
            value = getattr(self, name)
            if np.shape(value) not in ((), (len(self.features),)):
                raise ValueError(
                    f"{type(self).__name__}: {name} must be one value, or one for each of the "
                    f"{len(self.features)} stages in features, got {value}."
                )
            columns.append(np.broadcast_to(value, len(self.features)).tolist())
        return list(zip(*columns, strict=True))

    @linen.nowrap
    def _pool(self, x: Array) -> Array:
        if min(x.shape[1:3]) < self.pool_size:
            raise ValueError(
                f"{type(self).__name__}: a {x.shape[1]}x{x.shape[2]} feature map is too small to "
                "pool. Images must have channels last, and small ones need fewer pools."
            )
        return nn.max_pool(x, (self.pool_size,) * 2, (self.pool_strides,) * 2)

    @linen.nowrap
    def _head(self, x: Array, train: bool) -> Array:
        x = hidden_layers(x, self.hidden, self.activation, self.dtype)
        x = nn.Dropout(self.dropout, deterministic=not train)(x)
        return nn.Dense(self.num_classes, dtype=self.dtype)(x)


class ConvNet(_Stages):
    """A plain convolutional classifier of (batch, height, width, channels) images.

    Attributes:
        features: The channels of each stage: a convolution, the activation and maybe a max pool.
        pool: Whether to pool. Like `kernel_size` and `strides`, one value or one for each stage.
        hidden: The widths of the dense layers between the flattened features and the logits.
        dropout: The rate before the last layer.
        dtype: The type to compute in. Parameters stay float32.

    >>> import jax
    >>> x = np.zeros((5, 28, 28, 1), "float32")
    >>> ConvNet(num_classes=10).init_with_output(jax.random.key(0), x)[0].shape
    (5, 10)
    """

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = check_images(self, x, may_be_signal=True)
        for features, size, stride, pool in self._stages():
            x = nn.Conv(features, (size, size), stride, dtype=self.dtype)(x)
            if pool and self.activation is linen.relu:
                x = linen.relu(self._pool(x))  # The same as the other order, on fewer values.
            else:
                x = self._pool(self.activation(x)) if pool else self.activation(x)
        return self._head(x.reshape(x.shape[0], np.prod(x.shape[1:])), train)


class SeparableConvNet(_Stages):
    """A classifier of depthwise-separable stages, with `ConvNet`'s options.

    A plain 3x3 convolution to `stem` channels comes first. Each stage is a depthwise and a
    pointwise convolution, each with batch norm and the activation. The head averages over space.

    >>> import jax
    >>> x = np.zeros((5, 28, 28, 1), "float32")
    >>> jax.eval_shape(SeparableConvNet().init_with_output, jax.random.key(0), x)[0].shape
    (5, 10)
    """

    features: Sequence[int] = (64, 128, 128, 256)
    pool: bool | Sequence[bool] | None = None  # type: ignore[assignment]
    hidden: Sequence[int] = ()
    stem: int = 32

    def __post_init__(self) -> None:
        if self.pool is None:  # After the first stage, and every second one from there.
            self.pool = tuple(stage % 2 == 0 for stage in range(len(self.features)))
        super().__post_init__()

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        def finish(x: Array) -> Array:
            return self.activation(block_norm(train, self.dtype)(x))

        x = check_images(self, x, may_be_signal=True)
        options: dict[str, Any] = {"use_bias": False, "dtype": self.dtype}
        x = finish(nn.Conv(self.stem, (3, 3), **options)(x))
        for features, size, stride, pool in self._stages():
            x = finish(nn.DepthwiseConv((size, size), stride, **options)(x))
            x = finish(nn.Conv(features, (1, 1), **options)(x))
            x = self._pool(x) if pool else x
        return self._head(x.mean((1, 2)), train)
