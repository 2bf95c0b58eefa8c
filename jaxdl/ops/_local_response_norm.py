"""Local response normalization (Krizhevsky, Sutskever and Hinton, 2012)."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxdl._arrays import wide_type


@partial(jax.jit, static_argnames="size")
def local_response_norm(
    x: ArrayLike, size: int = 5, alpha: float = 1e-4, beta: float = 0.75, k: float = 2.0
) -> Array:
    """x / (k + alpha * the sum of squares over `size` neighbouring channels) ** beta.

    Channels are last. This is the paper's formula; PyTorch's divides alpha by `size`.

    >>> local_response_norm(jnp.array([1.0, 1.0]), size=3, alpha=1, beta=1).tolist()
    [0.25, 0.25]
    """
    x = jnp.asarray(x)
    squares = jnp.square(x.astype(wide_type(x)))
    padded = jnp.pad(squares, [(0, 0)] * (x.ndim - 1) + [(size // 2, (size - 1) // 2)])
    sums = sum(lax.slice_in_dim(padded, i, i + x.shape[-1], axis=-1) for i in range(size))
    return (x * (k + alpha * sums) ** -beta).astype(jnp.result_type(x, float))
