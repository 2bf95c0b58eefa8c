"""Scaling to a range."""

from typing import Any

import numpy as np

from jaxdl.preprocessing._normalize import Axis, check_range
from jaxdl.preprocessing._scaler import Scaler, nonzero
from jaxdl.preprocessing._statistics import Extremes


class MinMaxScaler(Scaler):
    """Maps data_min_ and data_max_ to the ends of `feature_range`, as in scikit-learn.

    `clip` keeps later values in that range. `axis` is as for `StandardScaler`.

    >>> MinMaxScaler().fit([[2.0], [10.0]]).transform([[4.0]]).tolist()
    [[0.25]]
    """

    _statistics = Extremes

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, clip: bool = False, axis: Axis = 0
    ) -> None:
        check_range(feature_range)
        self.feature_range, self.clip, self.axis = feature_range, clip, axis

    @property
    def data_min_(self) -> Any:
        return self._centre

    @property
    def data_max_(self) -> Any:
        return self._centre + self._fit.spread

    @property
    def data_range_(self) -> Any:
        return self._fit.spread

    @property
    def scale_(self) -> Any:
        low, high = self.feature_range
        return (high - low) / nonzero(self._fit.spread, self._centre)

    @property
    def min_(self) -> Any:
        return self.feature_range[0] - self._centre * self.scale_

    def _centre_and_spread(self, statistics: Extremes) -> tuple[np.ndarray, np.ndarray]:
        return statistics.low, statistics.high - statistics.low

    def _resume(self, size: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> Extremes:
        return Extremes(size, centre, centre + spread)

    def _affine(self) -> tuple[Any, Any, Any]:
        gain = self.scale_
        return self._fit.anchor, gain, self.feature_range[0] - self._fit.offset * gain

    def _limit(self, y: Any) -> Any:
        return y.clip(*self.feature_range) if self.clip else y
