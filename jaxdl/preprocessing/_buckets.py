"""Bucket boundaries from a histogram that is the same however the rows are chunked or ordered."""

import dataclasses
from typing import Self

import numpy as np

from jaxdl.preprocessing._vocabulary import MISSING, RESERVED

_MAX_BINS = 4096


@dataclasses.dataclass(frozen=True)
class Histogram:
    """Counts of the distinct values, after dropping as few of their last bits as keeps it small."""

    bins: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    counts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    dropped_bits: int = 0

    def counting(self, column: np.ndarray) -> Self:
        values, counts = np.unique(column[~np.isnan(column)] + 0.0, return_counts=True)
        bins = _flip_negatives(values.astype(np.float64).view(np.int64)) >> self.dropped_bits
        bins, counts = np.concatenate([self.bins, bins]), np.concatenate([self.counts, counts])
        if not bins.size:
            return self
        order = np.argsort(bins, kind="stable")
        bins, counts = bins[order], counts[order]
        # Neighbours stay apart until the highest bit in which they differ is dropped.
        differences, more = (bins[1:] ^ bins[:-1]).view(np.uint64), 0
        if len(differences) >= _MAX_BINS:
            more = int(np.partition(differences, -_MAX_BINS)[-_MAX_BINS]).bit_length()
        starts = np.flatnonzero(np.append(True, differences >> np.uint64(more) != 0))
        counts = np.add.reduceat(counts, starts)
        return type(self)(bins[starts] >> more, counts, self.dropped_bits + more)

    def boundaries(self, buckets: int, max_distinct: int) -> np.ndarray:
        """Between all values if they are few, or else at quantiles."""
        values = _flip_negatives(self.bins << self.dropped_bits).view(np.float64)
        between = values[:-1] / 2 + values[1:] / 2
        if len(values) <= max(max_distinct, 1):
            return between
        shares = np.cumsum(self.counts) / self.counts.sum()
        holders = np.searchsorted(shares, np.arange(1, buckets) / buckets)
        # A value that fills a bucket alone, such as a common zero, is cut off on both sides.
        common = np.flatnonzero(self.counts * buckets > self.counts.sum())
        return between[np.unique(np.r_[holders, common - 1].clip(0, len(between) - 1))]


def bucket_count(boundaries: np.ndarray) -> int:
    return RESERVED + len(boundaries) + 1


def bucket_ids(column: np.ndarray, boundaries: np.ndarray) -> np.ndarray:
    ids = np.searchsorted(boundaries, column, "right") + RESERVED
    return np.where(np.isnan(column), MISSING, ids).astype(np.int32)


def _flip_negatives(bits: np.ndarray) -> np.ndarray:
    """Takes the bits of floats to integers in the same order, and back."""
    return bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
