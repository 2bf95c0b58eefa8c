"""What a loss says about the task: how to read the outputs, and which labels are valid."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxdl import metrics as metrics_package
from jaxdl.metrics import ClassifierMetric, Metric
from jaxdl.train._objective import Loss, align

_OF_PROBABILITIES = ("cross_entropy", "binary_cross_entropy")
_BINARY = ("sigmoid_binary_cross_entropy", "binary_cross_entropy", "sigmoid_focal_loss")
_OF_CLASS_NUMBERS = "softmax_cross_entropy_with_integer_labels"


def loss_name(loss: Loss) -> str:
    """jaxdl's and optax's losses have the same names, so a name identifies either."""
    while isinstance(loss, functools.partial):
        loss = loss.func
    return getattr(loss, "__name__", type(loss).__name__)


def takes_class_numbers(loss: Loss) -> bool:
    return loss_name(loss) == _OF_CLASS_NUMBERS


def metrics_for(
    loss: Loss, metrics: Sequence[str | Metric], ignore_label: int | None = None
) -> list[Metric]:
    """Metrics given by name are set to read the outputs as the loss does."""
    ignore_label = getattr(loss, "keywords", {}).get("ignore_label", ignore_label)

    def resolve(given: str | Metric) -> Metric:
        metric = metrics_package.get(given)
        if not isinstance(metric, ClassifierMetric):
            return metric
        return dataclasses.replace(
            metric,
            from_logits=metric.from_logits and loss_name(loss) not in _OF_PROBABILITIES,
            multilabel=metric.multilabel or loss_name(loss) in _BINARY,
            ignore_label=ignore_label if metric.ignore_label is None else metric.ignore_label,
        )

    chosen = list(map(resolve, [metrics] if isinstance(metrics, str | Metric) else metrics))
    names = [metric.name for metric in chosen]
    if len({*names, "loss"}) <= len(names):
        raise ValueError(f"Metrics need names of their own, got {names}. Pass name= to each.")
    return chosen


@dataclasses.dataclass
class LabelCheck:
    """Refuses labels that the loss cannot mean. `outputs` has the shapes for one example."""

    loss: Loss
    outputs: Any
    metrics: Sequence[Metric]
    ignored: set[int] = dataclasses.field(default_factory=set)

    def __call__(self, y: Any) -> tuple[np.ndarray, str] | None:
        """Which labels are wrong, and the rule that they break."""
        if not isinstance(y, np.ndarray) or not hasattr(self.outputs, "shape"):
            return None
        shape = self.outputs.shape
        if loss_name(self.loss) in _BINARY:
            return (y < 0) | (y > 1), "binary labels must be between 0 and 1"
        one_each = y.shape[1:] in (shape[1:-1], (*shape[1:-1], 1))
        if len(shape) < 2 or shape[-1] < 2 or not one_each or not self._has_classes(y):
            return None
        wrong = (y < 0) | (y >= shape[-1]) | (y % 1 != 0)
        for label in set(np.unique(y[wrong]).tolist()) - self.ignored:
            if label % 1 == 0 and self._is_ignored(int(label)):
                self.ignored.add(int(label))
        wrong &= ~np.isin(y, list(self.ignored))
        return wrong, f"the model has {shape[-1]} classes, so labels must be 0 to {shape[-1] - 1}"

    def _has_classes(self, y: np.ndarray) -> bool:
        if takes_class_numbers(self.loss) or any(
            isinstance(m, ClassifierMetric) for m in self.metrics
        ):
            return True
        # A loss of the user's own may take counts, say. It takes classes if the first unknown one,
        # and none before it, gives NaN.
        classes = self.outputs.shape[-1]
        if y.dtype.kind not in "iu" or ((y >= 0) & (y < classes)).all():
            return False
        return bool(np.isnan(self._loss_of(classes)).all() and np.isfinite(self._loss_of(0)).all())

    def _is_ignored(self, label: int) -> bool:
        return bool((self._loss_of(label) == 0).all())

    def _loss_of(self, label: int) -> np.ndarray:
        outputs = jax.numpy.zeros(self.outputs.shape, self.outputs.dtype)
        return np.asarray(self.loss(outputs, align(outputs, np.full(outputs.shape[:-1], label))))
