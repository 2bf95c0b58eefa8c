"""Shake-Shake regularization (Gastaldi, 2017)."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import linen
from flax.typing import Dtype
from jax import Array, lax

from jaxdl.nn._blocks import ConvBlock, block_norm, he_normal
from jaxdl.nn._conv import Conv


def shake_shake(a: Array, b: Array, key: Array | None = None) -> Array:
    """alpha * a + (1 - alpha) * b, differentiated as if alpha were another number, beta.

    Both are uniform in [0, 1), independent, and drawn for each image. Without a key, both are 0.5.

    >>> shake_shake(jnp.array([[2.0]]), jnp.array([[4.0]])).item()
    3.0
    """
    if key is None:
        return (a + b) / 2
    alpha, beta = jax.random.uniform(key, (2, a.shape[0], *[1] * (a.ndim - 1))).astype(a.dtype)
    return b + beta * (a - b) + lax.stop_gradient((alpha - beta) * (a - b))


class FactorizedReduction(linen.Module):
    """A strided 1x1 projection that skips fewer pixels: half of it is shifted one down and right.

    A ReLU comes first and batch norm last. It is the shortcut of Shake-Shake and of NASNet.

    >>> layer = FactorizedReduction(6)
    >>> layer.init_with_output(jax.random.key(0), jnp.ones((1, 5, 5, 3)))[0].shape
    (1, 3, 3, 6)
    """

    features: int
    strides: int = 2
    epsilon: float = 1e-5
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x, half = linen.relu(x), self.features // 2
        options: dict[str, Any] = {"use_bias": False, "dtype": self.dtype, "kernel_init": he_normal}
        halves = [
            Conv(features, (1, 1), self.strides, [(-shift, shift)] * 2, **options)(x)
            for shift, features in enumerate([half, self.features - half])
            if features
        ]
        return block_norm(train, self.dtype, epsilon=self.epsilon)(jnp.concatenate(halves, -1))


class ShakeShakeBlock(linen.Module):
    """x + shake_shake(f(x), g(x)), where f and g are each (ReLU, 3x3 convolution, batch norm) x 2.

    In training, it draws from the "dropout" random stream.

    >>> block = ShakeShakeBlock(8, strides=2)
    >>> block.init_with_output(jax.random.key(0), jnp.ones((1, 6, 6, 4)))[0].shape
    (1, 3, 3, 8)
    """

    features: int
    strides: int = 1
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        def branch(x: Array) -> Array:
            x = ConvBlock(self.features, 3, self.strides, 1, dtype=self.dtype)(x, train)
            return ConvBlock(self.features, 3, activation=None, dtype=self.dtype)(x, train)

        key = self.make_rng("dropout") if train else None
        y = shake_shake(branch(linen.relu(x)), branch(linen.relu(x)), key)
        if self.strides > 1 or x.shape[-1] != self.features:
            x = FactorizedReduction(self.features, self.strides, dtype=self.dtype)(x, train)
        return x + y
