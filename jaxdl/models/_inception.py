"""Inception-v3 (Szegedy et al., 2016)."""

from typing import Any

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._image_model import ImageModel

type Branches = list[list[Any]]


def _at_35(pooled: int) -> Branches:
    return [[(64, 1)], [(48, 1), (64, 5)], [(64, 1), (96, 3), (96, 3)], ["avg", (pooled, 1)]]


def _at_17(n: int) -> Branches:
    once = [(n, 1), (n, (1, 7)), (192, (7, 1))]
    twice = [(n, 1), (n, (7, 1)), (n, (1, 7)), (n, (7, 1)), (192, (1, 7))]
    return [[(192, 1)], once, twice, ["avg", (192, 1)]]


_FORK = (384, (1, 3), (3, 1))
_AT_8: Branches = [[(320, 1)], [(384, 1), _FORK], [(448, 1), (384, 3), _FORK], ["avg", (192, 1)]]

# The branches and the stride of each block. Names give the size for a 299x299 image.
_BLOCKS: list[tuple[Branches, int]] = [
    *((_at_35(pooled), 1) for pooled in (32, 64, 64)),
    ([[(384, 3)], [(64, 1), (96, 3), (96, 3)], ["max"]], 2),
    *((_at_17(n), 1) for n in (128, 160, 160, 192)),
    ([[(192, 1), (320, 3)], [(192, 1), (192, (1, 7)), (192, (7, 1)), (192, 3)], ["max"]], 2),
    *[(_AT_8, 1)] * 2,
]


class InceptionV3(ImageModel):
    """A stem and 11 `nn.InceptionBlock`s, with no auxiliary head. Images are 75x75 or more."""

    smallest = 75

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        def conv(x: Array, features: int, size: int, stride: int, padding: str) -> Array:
            window = (self._scaled(features), size, stride, padding)
            return nn.ConvBlock(*window, epsilon=1e-3, dtype=self.dtype)(x, train)

        def scaled(step: Any) -> Any:
            return step if isinstance(step, str) else (self._scaled(step[0]), *step[1:])

        x = conv(conv(conv(x, 32, 3, 2, "VALID"), 32, 3, 1, "VALID"), 64, 3, 1, "SAME")
        x = nn.max_pool(x, (3, 3), (2, 2))
        x = conv(conv(x, 80, 1, 1, "VALID"), 192, 3, 1, "VALID")
        x = nn.max_pool(x, (3, 3), (2, 2))
        for branches, stride in _BLOCKS:
            branches = [list(map(scaled, steps)) for steps in branches]
            x = nn.InceptionBlock(branches, stride, dtype=self.dtype)(x, train)
        return x.mean((1, 2))
