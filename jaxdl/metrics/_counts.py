"""Metrics of each class's true, predicted and rightly predicted weight."""

import abc
import dataclasses
from types import ModuleType
from typing import Any, Literal

import numpy as np

from jaxdl.metrics._classifier import ClassifierMetric
from jaxdl.metrics._metric import Values

_AVERAGES = ("auto", "binary", "macro", "micro", "weighted")


@dataclasses.dataclass(frozen=True, kw_only=True)
class _CountMetric(ClassifierMetric):
    """`average` is scikit-learn's; "auto" is "binary" for two classes, and otherwise "macro"."""

    average: Literal["auto", "binary", "macro", "micro", "weighted"] = "auto"

    def __post_init__(self) -> None:
        if self.average not in _AVERAGES:
            raise ValueError(f"{self.name}: average must be in {_AVERAGES}, got {self.average!r}.")

    @abc.abstractmethod
    def _fraction(
        self, right: Values, predicted: Values, true: Values
    ) -> tuple[Values, Values]: ...

    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values:
        """For each class, in a column: its right, predicted, true and total weight."""
        items = self._items(xp, outputs, labels, weights)
        decisions, labels, weights = self._decisions(items), items.labels, items.weights
        if items.binary and labels.shape[1] > 1:
            counts = [(weights * each).sum(0) for each in (decisions * labels, decisions, labels)]
            return xp.stack([*counts, weights.sum(0)])
        classes = 2 if items.binary else items.scores.shape[1]
        length = {"minlength" if xp is np else "length": classes}
        right, predicted, true = (
            xp.bincount(index.ravel(), weight.ravel(), **length)
            for index, weight in [
                (labels, weights * (decisions == labels)),
                (decisions, weights),
                (labels, weights),
            ]
        )
        # A negative mark tells the result that the columns are classes, not separate labels.
        return xp.stack([right, predicted, true, -(predicted + true)])

    def _result(self, summary: np.ndarray) -> Any:
        *counts, seen = summary
        if np.isnan(summary).any() or not seen.any():
            return np.nan
        two_classes = len(seen) == 2 and seen.sum() < 0
        if self.average == "binary" and not two_classes:
            raise ValueError(f"{self.name}: average='binary' needs two classes; use 'macro'.")
        if self.average == "micro":
            counts = [count.sum(keepdims=True) for count in counts]
        numerator, denominator = self._fraction(*counts)
        scores = np.where(denominator == 0, 0, numerator / denominator)
        if self.average == "micro" or (two_classes and self.average in ("auto", "binary")):
            return scores[-1]
        weights = counts[2] if self.average == "weighted" else seen != 0
        return (scores * weights).sum() / weights.sum()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Precision(_CountMetric):
    """The share of the items predicted as a class that belong to it; zero if there are none.

    >>> Precision()([1.0, 2.0, -1.0], [1, 0, 0])
    0.5
    """

    name: str = "precision"

    def _fraction(self, right: Values, predicted: Values, true: Values) -> tuple[Values, Values]:
        return right, predicted


@dataclasses.dataclass(frozen=True, kw_only=True)
class Recall(_CountMetric):
    """The share of the items of a class that are predicted as it; zero if there are none.

    >>> Recall()([1.0, 2.0, -1.0], [1, 0, 0])
    1.0
    """

    name: str = "recall"

    def _fraction(self, right: Values, predicted: Values, true: Values) -> tuple[Values, Values]:
        return right, true


@dataclasses.dataclass(frozen=True, kw_only=True)
class F1(_CountMetric):
    """The harmonic mean of precision and recall.

    >>> round(F1()([1.0, 2.0, -1.0], [1, 0, 0]), 4)
    0.6667
    """

    name: str = "f1"

    def _fraction(self, right: Values, predicted: Values, true: Values) -> tuple[Values, Values]:
        return 2 * right, predicted + true


@dataclasses.dataclass(frozen=True, kw_only=True)
class MeanIoU(_CountMetric):
    """Intersection over union, averaged over the classes that occur in labels or predictions.

    >>> MeanIoU()([1.0, 2.0, -1.0], [1, 0, 0])
    0.5
    """

    name: str = "mean_iou"
    average: Literal["auto", "binary", "macro", "micro", "weighted"] = "macro"

    def _fraction(self, right: Values, predicted: Values, true: Values) -> tuple[Values, Values]:
        return right, predicted + true - right
