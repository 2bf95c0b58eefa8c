"""Errors of real-valued predictions."""

import dataclasses
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from jaxdl.metrics._metric import Metric, Values, weighted_sums, without_unit_axis


@dataclasses.dataclass(frozen=True, kw_only=True)
class _MeanError(Metric):
    power: ClassVar[int]

    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values:
        outputs, labels = without_unit_axis(outputs, labels)
        if outputs.shape != labels.shape:
            raise ValueError(
                f"{self.name}: outputs {outputs.shape} and targets {labels.shape} must have the "
                "same shape."
            )
        columns = outputs.shape[1] if outputs.ndim == 2 else 1
        errors = abs(outputs.astype(weights.dtype) - labels) ** self.power
        weights = self._spread(xp, weights, errors.shape)
        return weighted_sums(xp, errors.reshape(-1, columns), weights.reshape(-1, columns))

    def _result(self, summary: np.ndarray) -> Any:
        return np.mean((summary[:, 0] / summary[:, 1]) ** (1 / self.power))


@dataclasses.dataclass(frozen=True, kw_only=True)
class MAE(_MeanError):
    """The mean absolute error.

    >>> MAE()([1.0, 5.0], [2.0, 2.0])
    2.0
    """

    name: str = "mae"
    power = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class RMSE(_MeanError):
    """The root of the mean squared error. As in scikit-learn, several targets average theirs.

    >>> RMSE()([1.0, 7.0], [0.0, 0.0])
    5.0
    """

    name: str = "rmse"
    power = 2
