"""Pieces that several architectures share. Call them inside a compact method."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import nn
from jaxdl.ops._geometry import is_static


def hidden_layers(
    x: Array,
    widths: Sequence[int],
    activation: Callable[[Array], Array],
    dtype: Dtype | None,
    dropout: float = 0.0,
    train: bool = False,
) -> Array:
    for width in np.atleast_1d(widths).tolist():
        x = nn.Dense(width, activation=activation, dtype=dtype)(x)
        x = nn.Dropout(dropout, deterministic=not train)(x)
    return x


def output_layer(x: Array, num_classes: int, dtype: Dtype | None) -> Array:
    """One class gives one number a row, the shape of binary labels and regression targets."""
    logits = nn.Dense(num_classes, dtype=dtype)(x)
    return logits[..., 0] if num_classes == 1 else logits


def check_images(model: linen.Module, x: Any, *, may_be_signal: bool = False) -> Array:
    """A signal is one or three rows high, like the channels of an image, but is rarely square."""
    x, name = jnp.asarray(x), type(model).__name__
    if x.ndim != 4:
        raise ValueError(
            f"{name}: images must be (batch, height, width, channels), got {x.shape}. For grey "
            "images, pass x[..., None]; for one image, x[None]."
        )
    _, height, width, channels = x.shape
    planar = is_static(height, width) and height in (1, 3) and min(width, channels) > 4
    if planar and (width == channels or not may_be_signal):
        raise ValueError(
            f"{name}: images must have channels last, got {x.shape}. Pass x.transpose(0, 2, 3, 1)."
        )
    return x
