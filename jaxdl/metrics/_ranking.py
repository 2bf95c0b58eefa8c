"""Exact metrics of the order of scores. Their summaries keep every score."""

import abc
import dataclasses
from types import ModuleType
from typing import Any

import numpy as np

from jaxdl.metrics._classifier import ClassifierMetric, log_softmax
from jaxdl.metrics._metric import Values


@dataclasses.dataclass(frozen=True, kw_only=True)
class _RankingMetric(ClassifierMetric):
    """Several classes are each ranked against the rest, and those that have a value averaged."""

    @abc.abstractmethod
    def _area(self, positive: np.ndarray, negative: np.ndarray) -> Any:
        """From the cumulative weights at each distinct score, highest first and starting at 0."""

    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values:
        """(items, columns, 2): the score, and the weight, negated for a negative item."""
        scores, labels, weights, binary = self._items(xp, outputs, labels, weights)
        if not binary:
            classes = xp.arange(scores.shape[1])[None]
            if scores.shape[1] == 2:
                classes = classes[:, 1:]
                scores = scores[:, 1:] - scores[:, :1] if self.from_logits else scores[:, 1:]
            elif self.from_logits:
                scores = log_softmax(xp, scores)
            labels, weights = labels[:, None] == classes, weights[:, None]
        return xp.stack([scores, xp.where(labels, weights, -weights)], -1)

    def merge(self, *summaries: Values) -> np.ndarray:
        arrays = [np.asarray(each).reshape(-1, *each.shape[-2:]) for each in summaries]
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)

    def _result(self, summary: np.ndarray) -> Any:
        if np.isnan(summary[..., 1]).any():
            return np.nan
        areas = np.array([self._area(*_curve(*column)) for column in summary.transpose(1, 2, 0)])
        defined = areas[~np.isnan(areas)]
        return defined.sum() / np.float64(defined.size)


@dataclasses.dataclass(frozen=True, kw_only=True)
class AUC(_RankingMetric):
    """The area under the ROC curve: how often a positive outscores a negative, ties counting half.

    NaN if only one class occurs.

    >>> AUC()([0.1, 0.4, 0.4, 0.8], [0, 0, 1, 1])
    0.875
    """

    name: str = "auc"

    def _area(self, positive: np.ndarray, negative: np.ndarray) -> Any:
        return np.trapezoid(positive, negative) / (positive[-1] * negative[-1])


@dataclasses.dataclass(frozen=True, kw_only=True)
class AveragePrecision(_RankingMetric):
    """The precision at each distinct score, weighted by the recall gained there.

    NaN if there are no positives.

    >>> AveragePrecision()([0.9, 0.5, 0.1], [0, 1, 0])
    0.5
    """

    name: str = "average_precision"

    def _area(self, positive: np.ndarray, negative: np.ndarray) -> Any:
        return np.diff(positive) @ (positive[1:] / (positive + negative)[1:]) / positive[-1]


def _curve(scores: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    sides = [(scores[side], abs(weights[side])) for side in (weights > 0, weights < 0)]
    thresholds = np.unique(scores[weights != 0])[::-1]

    def weight_at_or_above(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if weights.size and weights.min() == weights.max():
            scores = np.sort(scores)  # Several times faster than finding the order.
        else:
            order = np.argsort(scores)
            scores, weights = scores[order], weights[order]
        from_top = np.concatenate([[0], np.cumsum(weights[::-1], dtype=np.float64)])
        return np.concatenate([[0], from_top[scores.size - np.searchsorted(scores, thresholds)]])

    return [weight_at_or_above(*side) for side in sides]
