"""Per-feature statistics in float64, gathered in cache-sized chunks and merged exactly."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from math import prod
from typing import NamedTuple

import numpy as np

_CHUNK_VALUES = 2**17


class Moments(NamedTuple):
    size: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Moments:
        """From one row of values for each feature, which it overwrites."""
        # Measured from one of its own values, a constant feature is exactly zero.
        pivot = np.fmin.reduce(rows, 1)
        rows -= pivot[:, None]
        missing = np.isnan(rows)
        size = rows.shape[1] - _count(missing)
        np.copyto(rows, 0, where=missing)
        mean = rows.sum(1) / size
        rows -= mean[:, None]
        np.copyto(rows, 0, where=missing)
        return cls(size, pivot + mean, np.sqrt(np.einsum("ij,ij->i", rows, rows) / size))

    def merge(self, other: Moments) -> Moments:
        size = self.size + other.size
        share, step = other.size / size, other.mean - self.mean
        variance = (1 - share) * self.std**2 + share * other.std**2 + share * (1 - share) * step**2
        merged = (self.mean + share * step, np.sqrt(variance))
        one_sided = [self.size == 0, other.size == 0]
        pairs = zip(other[1:], self[1:], merged, strict=True)
        return Moments(size, *(np.select(one_sided, [a, b], both) for a, b, both in pairs))


class Extremes(NamedTuple):
    size: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> Extremes:
        size = np.full(len(rows), rows.shape[1])
        return cls(size, np.fmin.reduce(rows, 1), np.fmax.reduce(rows, 1))

    def merge(self, other: Extremes) -> Extremes:
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        return Extremes(self.size + other.size, low, high)


def gather[Statistics: (Moments, Extremes)](
    kind: type[Statistics], x: np.ndarray, axes: tuple[int, ...], earlier: Statistics | None = None
) -> Statistics:
    """The statistics over `axes`, with the other axes flattened, leaving out NaN."""
    x = np.moveaxis(x, axes, range(len(axes)))
    features = prod(x.shape[len(axes) :])

    def of_chunk(rows: slice) -> Statistics:
        values = np.array(x[rows].reshape(-1, features).T, np.float64, order="C")
        if np.isinf(values).any():
            raise InfiniteFeature(int(np.isinf(values).any(1).argmax()))
        with np.errstate(invalid="ignore"):
            return kind.of(values)

    with np.errstate(invalid="ignore"):
        return reduce(kind.merge, [earlier] * (earlier is not None) + over_chunks(of_chunk, x))  # type: ignore[arg-type, return-value, operator]


class InfiniteFeature(ValueError):
    """Its argument is the number of a feature that holds an infinity."""


def over_chunks[T](f: Callable[[slice], T], x: np.ndarray) -> list[T]:
    """`f` of each run of rows. NumPy releases the interpreter's lock, so threads help."""
    # At least 64 rows, so that the results for wide rows stay far smaller than the data.
    step = max(64, _CHUNK_VALUES // max(1, prod(x.shape[1:])))
    chunks = [slice(start, start + step) for start in range(0, len(x), step)]
    if len(chunks) < 8:
        return list(map(f, chunks))
    with ThreadPoolExecutor(min(8, os.process_cpu_count() or 1)) as pool:
        return list(pool.map(f, chunks))


def _count(flags: np.ndarray) -> np.ndarray:
    return flags.sum(1) if flags.any() else np.zeros(len(flags), int)
