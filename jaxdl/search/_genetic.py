"""A genetic algorithm."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxdl.search._space import Params
from jaxdl.search._strategy import Seeded


class Genetic(Seeded):
    """Breeds each generation from the best trials so far.

    A child takes each option from one of two parents, each the winner of a tournament, and is then
    mutated by about the population's spread. Children replace only worse members, so the elite
    always survives.

    Args:
        population: How many trials may be parents. The first as many are random.
        tournament: How many members compete to be a parent.
        crossover: The probability that a child has two parents rather than one.
    """

    def __init__(
        self,
        space: Mapping[str, Any],
        seed: int = 0,
        *,
        population: int = 16,
        tournament: int = 3,
        crossover: float = 0.9,
    ) -> None:
        super().__init__(space, seed)
        if population < 2 or tournament < 1 or not 0 <= crossover <= 1:
            raise ValueError("Genetic needs population >= 2, tournament >= 1, crossover in [0, 1].")
        self.population, self.tournament, self.crossover = population, tournament, crossover
        self.batch_size = population // 2
        self._members: list[tuple[float, np.ndarray]] = []  # Best first.

    def ask(self) -> Params:
        full = len(self._members) == self.population
        return self._untried(self._child if full else self._anywhere)

    def tell(self, params: Params, value: float) -> None:
        super().tell(params, value)
        members = [(value, self.space.point(params)), *self._members]  # A tie goes to the newer.
        self._members = sorted(members, key=lambda member: member[0])[: self.population]

    def _child(self) -> np.ndarray:
        points = np.array([point for _, point in self._members])
        first, second = points[self._rng.integers(len(points), size=(2, self.tournament)).min(1)]
        share = 0.5 * (self._rng.random() < self.crossover)
        child = np.where(self._anywhere() < share, second, first)
        # Now and then a long step, since the population soon agrees on a local minimum.
        scale = 0.2 if self._rng.random() < 0.25 else points.std(0) + 0.02
        return self._mutated(child, scale)
