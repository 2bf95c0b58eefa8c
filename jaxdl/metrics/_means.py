"""Classification metrics that are a mean over items."""

import dataclasses
from types import ModuleType

from jaxdl.metrics._classifier import ClassifierMetric, log_softmax
from jaxdl.metrics._metric import Values, weighted_sums


@dataclasses.dataclass(frozen=True, kw_only=True)
class Accuracy(ClassifierMetric):
    """The share of right decisions. With `multilabel`, each label is a decision of its own.

    >>> Accuracy()([[2.0, 1.0], [0.0, 3.0]], [0, 0])
    0.5
    """

    name: str = "accuracy"

    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values:
        items = self._items(xp, outputs, labels, weights)
        right = self._decisions(items) == items.labels
        return weighted_sums(xp, right.ravel(), items.weights.ravel())


@dataclasses.dataclass(frozen=True)
class TopKAccuracy(ClassifierMetric):
    """The share of items whose class has one of the `k` highest scores.

    As in scikit-learn, a tie favours the higher class number.

    >>> TopKAccuracy(2)([[3.0, 2.0, 1.0], [3.0, 2.0, 1.0]], [1, 2])
    0.5
    """

    k: int = 5
    name: str = dataclasses.field(default="", kw_only=True)

    def __post_init__(self) -> None:
        if self.k < 1:
            raise ValueError(f"TopKAccuracy: k must be at least 1, got {self.k}.")
        object.__setattr__(self, "name", self.name or f"top_{self.k}_accuracy")

    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values:
        scores, labels, weights, binary = self._items(xp, outputs, labels, weights)
        if binary:
            raise ValueError(f"{self.name}: needs a score for each class, got {outputs.shape}.")
        own = xp.take_along_axis(scores, labels[:, None], 1)
        later = xp.arange(scores.shape[1])[None] > labels[:, None]
        ahead = ((scores > own) | ((scores == own) & later)).sum(1)
        return weighted_sums(xp, ahead < self.k, weights)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LogLoss(ClassifierMetric):
    """The mean of -log(probability of the true class).

    Logits give the exact value. Probabilities are kept one machine epsilon from 0 and 1, as in
    scikit-learn.

    >>> round(LogLoss()([0.0, 0.0], [0, 1]), 4)
    0.6931
    """

    name: str = "log_loss"

    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values:
        scores, labels, weights, binary = self._items(xp, outputs, labels, weights)
        scores = xp.where(xp.isnan(scores), 0, scores)
        if not binary:
            scores = log_softmax(xp, scores) if self.from_logits else scores
            own = xp.take_along_axis(scores, labels[:, None], 1)
        elif self.from_logits:
            own = -xp.logaddexp(0, xp.where(labels == 1, -scores, scores))
        else:
            own = xp.where(labels == 1, scores, 1 - scores)
        if not self.from_logits:
            epsilon = xp.finfo(own.dtype).eps
            own = xp.log(xp.clip(own, epsilon, 1 - epsilon))
        return weighted_sums(xp, -own.ravel(), weights.ravel())
