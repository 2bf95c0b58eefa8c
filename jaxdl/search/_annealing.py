"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi, 1983)."""

import math
import statistics
from collections.abc import Mapping
from typing import Any

from jaxdl.search._space import Params
from jaxdl.search._strategy import Seeded


class Annealing(Seeded):
    """Walks to a neighbour if it is better, or with probability exp(-rise / temperature) if not.

    Temperatures are relative to the median of recent rises, so the objective's scale does not
    matter. They and the steps shrink geometrically. The first twentieth of the trials is random.

    Args:
        trials: How many trials the cooling takes.
        temperature: At the start and at the end.
    """

    def __init__(
        self,
        space: Mapping[str, Any],
        seed: int = 0,
        *,
        trials: int = 100,
        temperature: tuple[float, float] = (0.3, 0.003),
    ) -> None:
        super().__init__(space, seed)
        if trials < 1 or min(temperature) <= 0:
            raise ValueError("Annealing needs at least one trial, and positive temperatures.")
        self.trials, self.temperature = trials, temperature
        self._told, self._point, self._value = 0, self._anywhere(), math.inf
        self._rises: list[float] = []

    def ask(self) -> Params:
        if self._starting or self._value == math.inf:
            return self._untried(self._anywhere)
        scale = 0.3 if self._rng.random() < 0.25 else self._cooled(0.3, 0.01)
        return self._untried(lambda: self._mutated(self._point, scale))

    def tell(self, params: Params, value: float) -> None:
        super().tell(params, value)
        accepted = value <= self._value
        if not (accepted or self._starting or value == math.inf):
            self._rises.append(value - self._value)
            temperature = self._cooled(*self.temperature) * statistics.median(self._rises[-30:])
            accepted = self._rises[-1] < temperature * self._rng.exponential()
        if accepted:
            self._point, self._value = self.space.point(params), value
        self._told += 1

    @property
    def _starting(self) -> bool:
        return self._told < self.trials / 20

    def _cooled(self, first: float, last: float) -> float:
        return first * (last / first) ** min(1, self._told / self.trials)
