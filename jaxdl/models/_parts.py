"""Pieces that several architectures share. Call them inside a compact method."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import nn


def hidden_layers(
    x: Array,
    widths: Sequence[int],
    activation: Callable[[Array], Array],
    dtype: Dtype | None,
    dropout: float = 0.0,
    train: bool = False,
) -> Array:
    for width in widths:
        x = nn.Dense(width, activation=activation, dtype=dtype)(x)
        x = nn.Dropout(dropout, deterministic=not train)(x)
    return x


def output_layer(x: Array, num_classes: int, dtype: Dtype | None) -> Array:
    """One class gives one number a row, the shape of binary labels and regression targets."""
    logits = nn.Dense(num_classes, dtype=dtype)(x)
    return logits[..., 0] if num_classes == 1 else logits


def check_images(model: linen.Module, x: Any) -> Array:
    x = jnp.asarray(x)
    if x.ndim != 4:
        raise ValueError(
            f"{type(model).__name__}: images must be (batch, height, width, channels), got "
            f"{x.shape}. For grey images, pass x[..., None]; for one image, x[None]."
        )
    return x
