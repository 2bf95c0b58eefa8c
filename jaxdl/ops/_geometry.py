"""How a window slides over an array, for convolution and pooling alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jax import Array, lax


class Axis(NamedTuple):
    """A window's path along one spatial axis. The padding, `low` and `high`, may be negative."""

    size: int
    taps: int
    stride: int = 1
    dilation: int = 1
    low: int = 0
    high: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def windows(self) -> int:
        return (self.low + self.size + self.high - self.span) // self.stride + 1

    @property
    def reach(self) -> int:
        """The length from the start of the first window to the end of the last."""
        return (self.windows - 1) * self.stride + self.span

    def reversed(self) -> Axis:
        """The path of the flipped kernel that takes a stride-1 output back to its input."""
        low, high = self.span - 1 - self.low, self.span - 1 - self.high
        return Axis(self.windows, self.taps, 1, self.dilation, low, high)


type Axes = tuple[Axis, ...]


def reduce_window(x: Array, axes: Axes, initial: float, combine: Callable[..., Array]) -> Array:
    """XLA's own pooling of a (batch, *spatial, channels) array."""
    return lax.reduce_window(
        x,
        np.array(initial, x.dtype),
        combine,
        (1, *(axis.taps for axis in axes), 1),
        (1, *(axis.stride for axis in axes), 1),
        ((0, 0), *((axis.low, axis.high) for axis in axes), (0, 0)),
    )


def is_static(*sizes: object) -> bool:
    """False if any size is one of `jax.export`'s symbolic dimensions."""
    return all(isinstance(size, int) for size in sizes)
