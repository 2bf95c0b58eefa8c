"""From raw data to model inputs."""

from jaxdl.preprocessing._min_max_scaler import MinMaxScaler
from jaxdl.preprocessing._normalize import min_max_scale, standardize
from jaxdl.preprocessing._saving import load
from jaxdl.preprocessing._standard_scaler import StandardScaler

__all__ = ["MinMaxScaler", "StandardScaler", "load", "min_max_scale", "standardize"]
