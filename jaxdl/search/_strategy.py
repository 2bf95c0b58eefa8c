"""The ask/tell interface, and what the built-in strategies share."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol, runtime_checkable

import numpy as np

from jaxdl.search._space import Choice, Params, Space


@runtime_checkable
class Strategy(Protocol):
    """Proposes trials and learns from them.

    An optional attribute, `batch_size`, says how many trials `tune` may ask for before it tells
    the first result. The default is 1.
    """

    def ask(self) -> Params | None:
        """A value for each name in the space, or None if there is nothing left to try."""

    def tell(self, params: Params, value: float) -> None:
        """Lower is better, and a failed trial is infinite.

        When a study resumes, this is also called for the trials that it had recorded.
        """


class Seeded:
    """A strategy that works on points of the unit cube."""

    batch_size: float = 1

    def __init__(self, space: Mapping[str, Any], seed: int = 0) -> None:
        self.space, self._rng = Space(space), np.random.default_rng(seed)
        self._tried: set[bytes] = set()

    def tell(self, params: Params, value: float) -> None:
        self._tried.add(self.space.point(params).tobytes())

    def _anywhere(self) -> np.ndarray:
        return self._rng.random(len(self.space))

    def _untried(self, propose: Callable[[], np.ndarray]) -> Params:
        """A proposal that has not been made before, unless new ones have become hard to find."""
        for attempt in range(100):
            params = self.space.at(propose() if attempt < 50 else self._anywhere())
            if (key := self.space.point(params).tobytes()) not in self._tried:
                break
        self._tried.add(key)
        return params

    def _mutated(self, point: np.ndarray, scale: Any) -> np.ndarray:
        """Changes one or a few options: a choice to any other, a number by about `scale`."""
        rng, counts = self._rng, self.space.counts()
        changed = rng.random(len(point)) < 0.5 / len(point)
        changed[rng.integers(len(point))] = True
        near = point + rng.standard_normal(len(point)) * np.maximum(scale, 1 / counts)
        near = 1 - abs(near % 2 - 1)  # Reflected at the ends.
        unordered = [isinstance(each, Choice) for each in self.space.values()]
        return np.where(changed, np.where(unordered, self._anywhere(), near), point)
