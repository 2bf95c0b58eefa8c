"""Scaling to zero mean and unit variance."""

from typing import Any

import numpy as np

from jaxdl.preprocessing._normalize import Axis
from jaxdl.preprocessing._scaler import Scaler, nonzero
from jaxdl.preprocessing._statistics import Moments


class StandardScaler(Scaler):
    """(x - mean_) / scale_, as in scikit-learn. A constant feature gives zeros.

    `axis` names the axes to take statistics over: (0, 1, 2) scales images by channel.

    >>> scaler = StandardScaler().fit(1.7e9 + np.array([[0.0], [2.0]]))
    >>> scaler.transform([[1.7e9 + 3]]).tolist()
    [[2.0]]
    """

    _statistics = Moments

    def __init__(self, *, with_mean: bool = True, with_std: bool = True, axis: Axis = 0) -> None:
        self.with_mean, self.with_std, self.axis = with_mean, with_std, axis

    @property
    def mean_(self) -> Any:
        return self._centre

    @property
    def var_(self) -> Any:
        return self._fit.spread**2 if self.with_std else None

    @property
    def scale_(self) -> Any:
        return nonzero(self._fit.spread, self._centre) if self.with_std else None

    def _centre_and_spread(self, statistics: Moments) -> tuple[np.ndarray, np.ndarray]:
        return statistics.mean, statistics.std

    def _resume(self, size: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> Moments:
        return Moments(size, centre, spread)

    def _affine(self) -> tuple[Any, Any, Any]:
        fitted, gain = self._fit, 1 / self.scale_ if self.with_std else 1
        return (fitted.anchor, gain, -fitted.offset * gain) if self.with_mean else (0, gain, 0)
