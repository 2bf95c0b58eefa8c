"""Grid search."""

import math
from collections.abc import Mapping
from typing import Any

from jaxdl.search._space import Params
from jaxdl.search._strategy import Seeded


class Grid(Seeded):
    """Every combination once, in a seeded order, so that fewer trials still cover it evenly.

    >>> Grid({"width": [32, 64], "depth": range(3)}).size
    6
    """

    batch_size = math.inf

    def __init__(self, space: Mapping[str, Any], seed: int = 0) -> None:
        super().__init__(space, seed)
        self._axes = {name: dimension.values for name, dimension in self.space.items()}
        for name, values in self._axes.items():
            if not values:
                raise ValueError(
                    f"A grid needs a point count for {name!r}, which is continuous. Pass points=, "
                    "as in Uniform(0, 1, points=5)."
                )
        self.size = math.prod(map(len, self._axes.values()))
        self._visited: set[tuple[int, ...]] = set()

    def ask(self) -> Params | None:
        while len(self._visited) < self.size:
            cell = tuple(self._rng.integers(list(map(len, self._axes.values()))).tolist())
            if cell not in self._visited:
                self._visited.add(cell)
                return {name: self._axes[name][i] for name, i in zip(self._axes, cell, strict=True)}
        return None
