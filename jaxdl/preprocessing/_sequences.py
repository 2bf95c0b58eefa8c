"""Sequences of different lengths as one rectangular array."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

type End = Literal["pre", "post"]


def pad_sequences(
    sequences: Iterable[Any],
    maxlen: int | None = None,
    dtype: Any = None,
    padding: End = "post",
    truncating: End = "post",
    value: Any = 0,
) -> np.ndarray:
    """Pads with `value`, and truncates, to `maxlen`: by default the longest length.

    Keras's function, except that it works at the end unless told "pre", and that the type
    follows the data, where Keras's default would cut floats and large ids to int32.

    >>> pad_sequences([[1, 2, 3], [4]], 2, padding="pre").tolist()
    [[1, 2], [0, 4]]
    """
    for name, end in [("padding", padding), ("truncating", truncating)]:
        if end not in ("pre", "post"):
            raise ValueError(f"pad_sequences: {name} must be 'pre' or 'post', got {end!r}.")
    if maxlen is not None and maxlen < 0:
        raise ValueError(f"pad_sequences: maxlen must not be negative, got {maxlen}.")
    rows = [np.asarray(sequence, dtype) for sequence in sequences]
    for number, row in enumerate(rows):
        if not row.ndim:
            raise ValueError(f"pad_sequences: entry {number} is {row!r}, not a sequence.")
    values = np.concatenate([row for row in rows if len(row)] or [np.zeros(0, dtype or np.int32)])
    if dtype is None and values.dtype.kind in "iufb":
        values = values.astype(np.result_type(values, value), copy=False)
    lengths = np.array([len(row) for row in rows], int)
    width = lengths.max(initial=0) if maxlen is None else maxlen
    return pad_flat(values, lengths, width, padding, truncating, value)


def pad_flat(
    values: np.ndarray,
    lengths: np.ndarray,
    width: int,
    padding: End = "post",
    truncating: End = "post",
    value: Any = 0,
) -> np.ndarray:
    """`pad_sequences` for sequences that lie one after another in `values`."""
    kept = np.minimum(lengths, width)[:, None]
    first = np.cumsum(lengths)[:, None] - (kept if truncating == "pre" else lengths[:, None])
    position = np.arange(width) - (width - kept if padding == "pre" else 0 * kept)
    filled = (position >= 0) & (position < kept)
    result = np.full((len(lengths), width, *values.shape[1:]), value, values.dtype)
    result[filled] = values[(first + position)[filled]]
    return result


def padded_width(lengths: np.ndarray, fitted: int, max_length: int | None) -> int:
    """Without a limit nothing is cut. The fitted width doubles, so that few shapes are compiled."""
    width = max(fitted, 1)
    while width < lengths.max(initial=0):
        width *= 2
    return width if max_length is None else max_length
