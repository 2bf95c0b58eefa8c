"""Dropout whose rate may be traced, so that one compiled step serves a whole search."""

import jax
import jax.numpy as jnp
from flax import linen
from jax import Array

# What SELU saturates at: -scale * alpha (Klambauer et al., 2017).
_SATURATION = -1.0507009873554805 * 1.6732632423543772


class Dropout(linen.Dropout):
    """`flax.linen.Dropout`, with the same masks, that also takes a traced `rate`.

    >>> Dropout(0.5).apply({}, jnp.ones(100), False, jax.random.key(0)).max().item()
    2.0
    """

    @linen.compact
    def __call__(
        self, inputs: Array, deterministic: bool | None = None, rng: Array | None = None
    ) -> Array:
        deterministic = linen.merge_param("deterministic", self.deterministic, deterministic)
        traced = isinstance(self.rate, jax.core.Tracer)
        if not traced and not 0 <= self.rate <= 1:
            raise ValueError(f"{type(self).__name__}: rate must be in [0, 1], got {self.rate}.")
        if deterministic or (not traced and self.rate == 0):
            return inputs
        shape = list(inputs.shape)
        for dim in self.broadcast_dims:
            shape[dim] = 1
        rng = self.make_rng(self.rng_collection) if rng is None else rng
        kept = jax.random.bernoulli(rng, 1.0 - self.rate, shape)
        # At rate 1 nothing is kept, and the scale must not divide by zero.
        outputs = self._drop(inputs, kept, jnp.where(self.rate == 1, 1.0, 1.0 - self.rate))
        return outputs.astype(jnp.result_type(inputs, float))

    @linen.nowrap
    def _drop(self, inputs: Array, kept: Array, keep_rate: Array) -> Array:
        return jnp.where(kept, inputs / keep_rate, 0)


class AlphaDropout(Dropout):
    """Dropout for SELU networks, which keeps a mean of 0 and a variance of 1.

    Dropped values become SELU's lowest, s, and then y = (x - rate * s) / sqrt(q + rate * q * s^2),
    where q = 1 - rate.

    >>> y = AlphaDropout(0.2).apply({}, jnp.ones(100), False, jax.random.key(0))
    >>> round(y.max().item(), 4), round(y.min().item(), 4)
    (1.1879, -1.2362)
    """

    @linen.nowrap
    def _drop(self, inputs: Array, kept: Array, keep_rate: Array) -> Array:
        centred = jnp.where(kept, inputs, _SATURATION) - self.rate * _SATURATION
        return centred / jnp.sqrt(keep_rate * (1 + self.rate * _SATURATION**2))
