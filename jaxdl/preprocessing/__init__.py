"""From raw data to model inputs."""

from jaxdl.preprocessing._images import ImagePreprocessor
from jaxdl.preprocessing._min_max_scaler import MinMaxScaler
from jaxdl.preprocessing._normalize import min_max_scale, standardize
from jaxdl.preprocessing._saving import load
from jaxdl.preprocessing._sequences import pad_sequences
from jaxdl.preprocessing._skip_grams import SkipGrams
from jaxdl.preprocessing._standard_scaler import StandardScaler
from jaxdl.preprocessing._tabular import TabularEncoder
from jaxdl.preprocessing._text import TextEncoder
from jaxdl.preprocessing._vocabulary import MISSING, PADDING, UNKNOWN

__all__ = [
    "MISSING",
    "PADDING",
    "UNKNOWN",
    "ImagePreprocessor",
    "MinMaxScaler",
    "SkipGrams",
    "StandardScaler",
    "TabularEncoder",
    "TextEncoder",
    "load",
    "min_max_scale",
    "pad_sequences",
    "standardize",
]
