"""Convolution layers on the tuned kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen
from flax.linen.linear import default_kernel_init
from flax.typing import Dtype, Initializer, PaddingLike, PrecisionLike
from jax import Array

from jaxdl import ops


class Conv(linen.Conv):
    """`flax.linen.Conv` on `ops.conv_general_dilated`: the same arguments and variables.

    >>> import jax
    >>> variables = Conv(8, (3, 3)).init(jax.random.key(0), jnp.ones((1, 5, 5, 2)))
    >>> variables["params"]["kernel"].shape
    (3, 3, 2, 8)
    """

    conv_general_dilated: Callable[..., Array] | None = ops.conv_general_dilated


class DepthwiseConv(linen.Module):
    """Convolves each channel on its own, with `channel_multiplier` kernels.

    It is `Conv` with `feature_group_count` set to the number of input channels, and has that
    layer's variables. Output channel c * channel_multiplier + m comes from input channel c.

    >>> import jax
    >>> layer = DepthwiseConv((3, 3), channel_multiplier=2)
    >>> layer.init(jax.random.key(0), jnp.ones((1, 5, 5, 4)))["params"]["kernel"].shape
    (3, 3, 1, 8)
    """

    kernel_size: int | Sequence[int]
    strides: int | Sequence[int] = 1
    padding: PaddingLike = "SAME"
    kernel_dilation: int | Sequence[int] = 1
    channel_multiplier: int = 1
    use_bias: bool = True
    dtype: Dtype | None = None
    param_dtype: Dtype = jnp.float32
    precision: PrecisionLike = None
    kernel_init: Initializer = default_kernel_init
    bias_init: Initializer = linen.initializers.zeros_init()

    @linen.compact
    def __call__(self, inputs: Array) -> Array:
        if np.ndim(self.kernel_size) == 0 and inputs.ndim > 3:
            raise ValueError(
                f"kernel_size={self.kernel_size} is one-dimensional, as in Flax, but the input is "
                f"{inputs.shape}. For images, pass ({self.kernel_size}, {self.kernel_size}); for "
                f"sequences, ({self.kernel_size},)."
            )
        channels = inputs.shape[-1]
        options = _fields(self, *_WINDOW, *_WEIGHTS, "use_bias")
        conv = Conv(channels * self.channel_multiplier, feature_group_count=channels, **options)
        linen.share_scope(self, conv)
        return conv(inputs)


class SeparableConv(linen.Module):
    """A `DepthwiseConv`, named "depthwise", then a 1x1 `Conv` to `features`, named "pointwise".

    Only the second has a bias. For N features and a KxK kernel, it takes 1/N + 1/K^2 of the
    weights and multiply-adds of a `Conv`.

    >>> import jax
    >>> layer = SeparableConv(64, (3, 3), use_bias=False)
    >>> variables = layer.init(jax.random.key(0), jnp.ones((1, 5, 5, 32)))
    >>> sum(leaf.size for leaf in jax.tree.leaves(variables))
    2336
    """

    features: int
    kernel_size: int | Sequence[int]
    strides: int | Sequence[int] = 1
    padding: PaddingLike = "SAME"
    kernel_dilation: int | Sequence[int] = 1
    channel_multiplier: int = 1
    use_bias: bool = True
    dtype: Dtype | None = None
    param_dtype: Dtype = jnp.float32
    precision: PrecisionLike = None
    kernel_init: Initializer = default_kernel_init
    bias_init: Initializer = linen.initializers.zeros_init()

    @linen.compact
    def __call__(self, inputs: Array) -> Array:
        options = _fields(self, *_WINDOW, *_WEIGHTS, "channel_multiplier")
        x = DepthwiseConv(**options, use_bias=False, name="depthwise")(inputs)
        ones = (1,) * np.size(self.kernel_size)
        return Conv(self.features, ones, **_fields(self, *_WEIGHTS, "use_bias"), name="pointwise")(
            x
        )


_WINDOW = ("kernel_size", "strides", "padding", "kernel_dilation")
_WEIGHTS = ("dtype", "param_dtype", "precision", "kernel_init", "bias_init")


def _fields(module: linen.Module, *names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names}
