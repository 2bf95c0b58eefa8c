"""What a loss says about the task: how to read the outputs, and which labels are valid."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdl import losses
from jaxdl import metrics as metrics_package
from jaxdl.metrics import MAE, RMSE, ClassifierMetric, Metric
from jaxdl.train._objective import Loss, ignored_label, loss_values

# jaxdl's and optax's losses have the same names, so a name identifies either.
_OF_PROBABILITIES = ("cross_entropy", "binary_cross_entropy")
_BINARY = ("sigmoid_binary_cross_entropy", "binary_cross_entropy", "sigmoid_focal_loss")
_OF_DISTRIBUTIONS = ("softmax_cross_entropy", "cross_entropy", "kl_divergence")
_OF_CLASS_NUMBERS = "softmax_cross_entropy_with_integer_labels"
_OF_LOGITS = ("sigmoid_binary_cross_entropy", "softmax_cross_entropy", _OF_CLASS_NUMBERS)
_OF_ESTIMATES = ("squared_error", "l2_loss", "huber_loss")

type Verdict = tuple[np.ndarray, str] | None  # Which labels are wrong, and the rule they break.


def loss_name(loss: Loss) -> str:
    while isinstance(loss, functools.partial):
        loss = loss.func
    return getattr(loss, "__name__", type(loss).__name__)


def takes_class_numbers(loss: Loss) -> bool:
    return loss_name(loss) == _OF_CLASS_NUMBERS


def metrics_for(
    loss: Loss,
    metrics: Sequence[str | Metric],
    probabilities: bool = False,
    multilabel: bool = False,
) -> list[Metric]:
    """The metrics, set to read the outputs and the labels as the loss does."""
    probabilities |= loss_name(loss) in _OF_PROBABILITIES + _OF_ESTIMATES
    multilabel |= loss_name(loss) in _BINARY

    def resolve(given: str | Metric) -> Metric:
        metric = metrics_package.get(given)
        if type(metric) in (MAE, RMSE) and loss_name(loss) in _OF_LOGITS:
            raise ValueError(
                f"{metric.name} would compare logits with labels. For a classifier, use "
                "'log_loss' or 'accuracy'."
            )
        if not isinstance(metric, ClassifierMetric):
            return metric
        return dataclasses.replace(
            metric,
            from_logits=metric.from_logits and not probabilities,
            multilabel=metric.multilabel or multilabel,
            ignore_label=ignored_label(loss)
            if metric.ignore_label is None
            else metric.ignore_label,
        )

    chosen = list(map(resolve, [metrics] if isinstance(metrics, str | Metric) else metrics))
    names = [metric.name for metric in chosen]
    if len({*names, "loss"}) <= len(names):
        raise ValueError(f"Metrics need names of their own, got {names}. Pass name= to each.")
    return chosen


@dataclasses.dataclass
class Task:
    """Checks labels, and finds out by trial what a loss of the user's own does not declare.

    `outputs` and `labels` are those of one example; only the shapes of the first matter.
    """

    loss: Loss
    metrics: Sequence[Metric]
    outputs: Any
    labels: Any
    multilabel: bool = False
    settled: bool = False  # The step is built, so later batches must fit what was found.

    def __post_init__(self) -> None:
        self.name = loss_name(self.loss)
        self.shape: tuple[int, ...] = getattr(self.outputs, "shape", ())
        self.classifiers = [each for each in self.metrics if isinstance(each, ClassifierMetric)]
        self.multilabel = any(each.multilabel for each in self.classifiers)
        self.classes = prod(self.shape[1:][-1:])
        if (
            self.name in (*_OF_DISTRIBUTIONS, _OF_CLASS_NUMBERS)
            and self.shape
            and self.classes == 1
        ):
            raise ValueError(
                f"{self.name} over one output is always zero. Give the model num_classes, or for a "
                "one-unit head use sigmoid_binary_cross_entropy."
            )
        if self.name not in losses.__all__ and self._adds_up_rows():
            raise ValueError("The loss must give a value for each example, or their mean: no sum.")

    def settle(self) -> None:
        single = self.shape and isinstance(self.labels, np.ndarray)
        unknown = self.classifiers and single and self.name not in losses.__all__
        probabilities = bool(unknown and self._takes_probabilities())
        self.metrics = metrics_for(self.loss, self.metrics, probabilities, self.multilabel)
        self.settled = True

    def check_last_layer(self, squashing: str | None) -> None:
        if squashing and self.name in _OF_LOGITS:
            raise ValueError(
                f"{self.name} takes logits, but the model ends in a {squashing}. Remove it, and "
                "apply it to the predictions."
            )

    def check_classes(self, class_weight: Mapping[int, float] | None) -> None:
        for label in class_weight or ():
            if label not in range(max(self.classes, 2)):
                raise ValueError(f"class_weight has class {label}, which the model does not.")

    def check_labels(self, y: Any) -> Verdict:
        if not isinstance(y, np.ndarray) or not self.shape:
            return None
        if self.classes > 1 and y.shape[1:] in (self.shape[1:-1], (*self.shape[1:-1], 1)):
            return self._class_numbers(y)
        if self.classifiers and self.classes > 1 and not self.multilabel:
            not_one_hot = np.broadcast_to(abs(y.sum(-1, keepdims=True) - 1) >= 1e-2, y.shape)
            if not_one_hot.any() and (self.settled or self.name in _OF_DISTRIBUTIONS):
                return not_one_hot, "for the metrics, each row of labels must sum to 1"
            self.multilabel = bool(not_one_hot.any())
        if self.classifiers and (self.multilabel or self.classes == 1):
            ignored = [each.ignore_label for each in self.classifiers if each.ignore_label]
            return ~np.isin(y, [0, 1, *ignored]), "binary metrics need labels of 0 or 1"
        if self.name in _BINARY + _OF_DISTRIBUTIONS:
            return (y < 0) | (y > 1), f"the labels of {self.name} must be between 0 and 1"
        return None

    def _class_numbers(self, y: np.ndarray) -> Verdict:
        wrong = (y < 0) | (y >= self.classes) | (y % 1 != 0)
        if not wrong.any() or not self._has_classes(y):
            return None
        first = y[wrong][0].item()
        if ignored_label(self.loss) is None and first % 1 == 0 and not self._trial(first).any():
            if self.settled:
                return wrong, f"to ignore it, pass functools.partial(loss, ignore_label={first})"
            self.loss = functools.partial(_ignoring, self.loss, ignore_label=int(first))
        rule = f"the model has {self.classes} classes, so labels must be 0 to {self.classes - 1}"
        return wrong & (y != ignored_label(self.loss)), rule

    def _has_classes(self, y: np.ndarray) -> bool:
        if takes_class_numbers(self.loss) or self.classifiers:
            return True
        # Integer labels may also be counts, say. Then the first that is no class has a loss too.
        return y.dtype.kind in "iu" and bool(np.isnan(self._trial(self.classes)).all())

    def _takes_probabilities(self) -> bool:
        """A loss of logits goes on rising as the right answer's score falls below zero."""
        label = np.ones(self.shape[1:])
        if self.classes > 1 and self.labels.shape[1:] != self.shape[1:]:
            label = np.zeros(self.labels.shape[1:])
        elif self.classes > 1 and not self.multilabel:
            label[..., 1:] = 0
        y = label.reshape(self.labels.shape).astype(self.labels.dtype)
        scores = np.zeros(self.shape, np.float32)
        scores[..., 0] = -1
        low, lower = (
            np.sum(loss_values(self.loss, jnp.asarray(scores * size), jnp.asarray(y)))
            for size in (1, 2)
        )
        return not lower > low

    def _adds_up_rows(self) -> bool:
        def of_copies(count: int) -> Any:
            outputs = jax.tree.map(
                lambda a: jnp.full((count, *a.shape[1:]), 0.3, a.dtype), self.outputs
            )
            return loss_values(
                self.loss, outputs, jax.tree.map(lambda y: jnp.repeat(y, count, 0), self.labels)
            )

        if not all(leaf.ndim for leaf in jax.tree.leaves(self.outputs)):
            return False
        if jax.eval_shape(lambda: of_copies(2)).ndim:
            return False
        two, four = jax.jit(lambda: (of_copies(2), of_copies(4)))()
        return bool(two != 0 and np.isclose(four, 2 * two))

    def _trial(self, label: float) -> np.ndarray:
        outputs, y = np.zeros(self.shape, np.float32), np.full(self.labels.shape, int(label))
        return np.asarray(loss_values(self.loss, jnp.asarray(outputs), jnp.asarray(y)))


def _ignoring(loss: Loss, outputs: Any, y: Any, *, ignore_label: int) -> Any:
    """A loss that was found to ignore a label, in the form that declares it."""
    return loss(outputs, y)
