"""Reading a classifier's outputs and labels, in whichever form they come."""

import dataclasses
from types import ModuleType
from typing import NamedTuple

import numpy as np

from jaxdl.metrics._metric import Metric, Values, without_unit_axis


class Items(NamedTuple):
    """One row an item. Yes-or-no decisions have one column for each label."""

    scores: Values  # (items, classes), or (items, labels) if binary.
    labels: Values  # Class numbers (items,), or 0 and 1 like the scores if binary.
    weights: Values  # Like the labels: zero if ignored, and NaN if the item makes no sense.
    binary: bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class ClassifierMetric(Metric):
    """A metric of class scores along the last axis, or of one score for a binary label.

    Attributes:
        from_logits: Whether the outputs are logits, or else probabilities.
        multilabel: Whether labels shaped like the outputs are separate yes-or-no answers.
            Otherwise they are one-hot.
        ignore_label: Items with this label do not count.
    """

    from_logits: bool = True
    multilabel: bool = False
    ignore_label: int | None = None

    def _items(self, xp: ModuleType, outputs: Values, labels: Values, weights: Values) -> Items:
        given = outputs.shape, labels.shape
        if labels.dtype.kind in "USO":
            raise ValueError(f"{self.name}: labels must be class numbers, got {labels.dtype}.")
        one_unit = outputs.shape[-1:] == (1,)
        outputs, labels = without_unit_axis(outputs, labels)
        same = outputs.shape == labels.shape
        binary = same and (self.multilabel or one_unit or outputs.ndim <= 1)
        if not same and outputs.shape[:-1] != labels.shape:
            raise ValueError(f"{self.name}: outputs {given[0]} do not fit labels {given[1]}.")
        if same and not binary:
            valid, labels = abs(labels.sum(-1) - 1) < 1e-2, labels.argmax(-1)
            rule = "one-hot; for separate yes-or-no labels, pass multilabel=True"
        else:
            classes = 2 if binary else outputs.shape[-1]
            labels = labels.astype(float if labels.dtype.kind in "fV" else int, copy=False)
            valid = (labels >= 0) & (labels < classes) & (labels == xp.floor(labels))
            rule = f"whole numbers from 0 to {classes - 1}"
        weights = self._spread(xp, weights, labels.shape)
        if self.ignore_label is not None:
            weights = xp.where(labels == self.ignore_label, 0, weights)
        if xp is np and (wrong := ~valid & (weights != 0)).any():
            raise ValueError(
                f"{self.name}: labels must be {rule}. See row {wrong.nonzero()[0][0]}."
            )

        known = ~xp.isnan(outputs) if binary else ~xp.isnan(outputs).any(-1)
        weights = xp.where((valid & known) | (weights == 0), weights, xp.nan)
        labels = xp.where(valid, labels, 0).astype(int, copy=False)
        if binary:
            shape = (-1, outputs.shape[1] if outputs.ndim == 2 else 1)
            return Items(
                outputs.reshape(shape), labels.reshape(shape), weights.reshape(shape), True
            )
        return Items(outputs.reshape(-1, outputs.shape[-1]), labels.ravel(), weights.ravel(), False)

    def _decisions(self, items: Items) -> Values:
        if items.binary:
            return (items.scores > (0 if self.from_logits else 0.5)).astype(int)
        return items.scores.argmax(-1)


def log_softmax(xp: ModuleType, logits: Values) -> Values:
    logits = xp.minimum(logits, xp.finfo(logits.dtype).max)
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(-1, keepdims=True))
