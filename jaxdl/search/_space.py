"""The options to search over. Each is laid out along [0, 1], where the strategies work."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

type Params = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Uniform:
    """Floats from `low` to `high`. A grid search takes `points` of them, both ends included.

    >>> Uniform(0, 1, points=3).values
    (0.0, 0.5, 1.0)
    """

    low: float
    high: float
    points: int | None = None

    def __post_init__(self) -> None:
        bounds = (self.low, self.high)
        if not all(isinstance(each, Real) and math.isfinite(each) for each in bounds):
            raise ValueError(f"{self}: low and high must be finite numbers.")
        if self.low >= self.high:
            raise ValueError(f"{self}: low must be below high. For one value, use Choice([value]).")
        if self.points is not None and not (isinstance(self.points, Integral) and self.points > 1):
            raise ValueError(f"{self}: points must be a whole number of at least 2.")

    @property
    def values(self) -> Sequence[float]:
        return tuple(map(self.at, np.linspace(0, 1, self.points or 0)))

    def at(self, position: float) -> float:
        return float(min(max(self._between(position), self.low), self.high))

    def position(self, value: Any) -> float:
        if not self.low <= value <= self.high:
            raise ValueError(value)
        return self._fraction(value)

    def _between(self, position: float) -> float:
        return self.low * (1 - position) + self.high * position

    def _fraction(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class LogUniform(Uniform):
    """Positive floats whose logarithm is uniform, for rates and other scales.

    >>> LogUniform(1e-4, 1, points=3).values
    (0.0001, 0.01, 1.0)
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low <= 0:
            raise ValueError(f"{self}: low must be positive. To include zero, use Uniform.")

    def _between(self, position: float) -> float:
        # Rounded, so that a grid over powers of ten gives just those.
        return float(f"{self.low ** (1 - position) * self.high**position:.15g}")

    def _fraction(self, value: float) -> float:
        return math.log(value / self.low) / math.log(self.high / self.low)


@dataclasses.dataclass(frozen=True)
class IntRange:
    """The integers from `low` to `high`, both included. Strategies take neighbours to be alike.

    >>> list(IntRange(16, 64, step=16).values)
    [16, 32, 48, 64]
    """

    low: int
    high: int
    step: int = 1

    def __post_init__(self) -> None:
        whole = all(isinstance(each, Integral) for each in dataclasses.astuple(self))
        if not whole or self.low > self.high or self.step < 1:
            raise ValueError(f"{self}: takes integers, with low <= high and a positive step.")

    @property
    def values(self) -> range:
        return range(self.low, self.high + 1, self.step)

    def at(self, position: float) -> int:
        return _pick(self.values, position)

    def position(self, value: Any) -> float:
        return (self.values.index(value) + 0.5) / len(self.values)


@dataclasses.dataclass(frozen=True, init=False)
class Choice:
    """One of `values`, which may be any objects. Their order means nothing to a strategy.

    >>> Choice(["relu", "tanh"]).at(0.9)
    'tanh'
    """

    values: tuple[Any, ...]

    def __init__(self, values: Iterable[Any]) -> None:
        # A set's order differs between processes, so a seed would not repeat a study.
        if isinstance(values, str | set | frozenset | Mapping) or not isinstance(values, Iterable):
            raise ValueError(f"Choice takes a list of values, got {values!r}.")
        items = (each.item() if isinstance(each, np.generic) else each for each in values)
        object.__setattr__(self, "values", tuple(items))
        if not self.values:
            raise ValueError("Choice needs at least one value.")

    def at(self, position: float) -> Any:
        return _pick(self.values, position)

    def position(self, value: Any) -> float:
        return (self.index(value) + 0.5) / len(self.values)

    def index(self, value: Any) -> int:
        """Identity comes first, since 1 == True, and arrays do not compare at all."""
        same = (i for i, each in enumerate(self.values) if each is value)
        return index if (index := next(same, None)) is not None else self.values.index(value)


Dimension = Uniform | IntRange | Choice


class Space(dict[str, Dimension]):
    """Named dimensions. A list stands for a `Choice`, and a `range` for an `IntRange`."""

    def __init__(self, dimensions: Mapping[str, Any]) -> None:
        if not isinstance(dimensions, Mapping) or not dimensions:
            raise ValueError(
                "The space must be a dict with at least one option, such as "
                f"{{'lr': search.LogUniform(1e-4, 1e-1)}}, got {dimensions!r}."
            )
        super().__init__({name: _dimension(name, each) for name, each in dimensions.items()})

    def at(self, point: Iterable[float]) -> Params:
        return {name: each.at(u) for (name, each), u in zip(self.items(), point, strict=True)}

    def point(self, params: Params) -> np.ndarray:
        try:
            return np.array([each.position(params[name]) for name, each in self.items()])
        except ValueError, KeyError, TypeError:
            raise ValueError(f"The strategy gave {params!r}, which is not in {self}.") from None

    def to_plain(self, params: Params) -> Params:
        """With each choice as its index, so that every value is a plain number."""

        def plain(dimension: Dimension, value: Any) -> float:
            if isinstance(dimension, Choice):
                return dimension.index(value)
            return int(value) if isinstance(dimension, IntRange) else float(value)

        return {name: plain(each, params[name]) for name, each in self.items()}

    def from_plain(self, plain: Params) -> Params:
        return {
            name: each.values[plain[name]] if isinstance(each, Choice) else plain[name]
            for name, each in self.items()
        }

    def counts(self) -> np.ndarray:
        """How many values each dimension has: infinitely many, if it is continuous."""
        sizes = (np.inf if isinstance(d, Uniform) else len(d.values) for d in self.values())
        return np.fromiter(sizes, float)


def _dimension(name: str, given: Any) -> Dimension:
    if not isinstance(name, str):
        raise ValueError(f"The names in a space must be strings, got {name!r}.")
    if isinstance(given, range) and given:
        return IntRange(min(given[0], given[-1]), max(given[0], given[-1]), abs(given.step))
    if isinstance(given, list | np.ndarray | range):
        return Choice(given)
    if not isinstance(given, Dimension):
        raise ValueError(
            f"{name!r} must be a Uniform, LogUniform, IntRange or Choice, got {given!r}. "
            f"For a fixed value, use Choice([{given!r}])."
        )
    return given


def _pick(values: Sequence[Any], position: float) -> Any:
    return values[min(int(position * len(values)), len(values) - 1)]
