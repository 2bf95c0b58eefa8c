"""Giving categories and tokens their ids."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdl.preprocessing._categories import Categories

PADDING, UNKNOWN, MISSING = 0, 1, 2
RESERVED = 3


def _counts(keys: Any = (), counts: Any = ()) -> pa.Table:
    return pa.table(
        {"key": pa.array(keys, pa.large_string()), "count": pa.array(counts, pa.int64())}
    )


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """The keys seen at least `min_count` times, most frequent first, after the reserved ids."""

    min_count: int = 1
    max_size: int | None = None
    counts: pa.Table = dataclasses.field(default_factory=_counts)

    def counting(self, found: Categories) -> Self:
        new = _counts(found.keys, np.bincount(found.codes, minlength=len(found.keys)))
        new = new.filter(pc.field("key").is_valid() & (pc.field("count") > 0))
        sums = pa.concat_tables([self.counts, new]).group_by("key").aggregate([("count", "sum")])
        merged = pa.table({"key": sums["key"], "count": sums["count_sum"]})
        return dataclasses.replace(self, counts=merged)

    @functools.cached_property
    def kept(self) -> pa.Table:
        frequent = self.counts.filter(pc.field("count") >= self.min_count)
        return frequent.sort_by([("count", "descending"), ("key", "ascending")])[: self.max_size]

    @property
    def size(self) -> int:
        return RESERVED + len(self.kept)

    def ids(self, found: Categories) -> np.ndarray:
        positions = pc.index_in(found.keys, self.kept["key"]).fill_null(UNKNOWN - RESERVED)
        return _by_row(positions.to_numpy() + RESERVED, found)

    def state(self) -> dict[str, Any]:
        counts = self.counts.sort_by("key").to_pydict()
        return {"min_count": self.min_count, "max_size": self.max_size, **counts}


@dataclasses.dataclass(frozen=True)
class Hashing:
    """Ids from a hash of the key, which needs no fitting and knows no unknown key."""

    buckets: int

    def counting(self, found: Categories) -> Self:
        return self

    @property
    def size(self) -> int:
        return RESERVED + self.buckets

    def ids(self, found: Categories) -> np.ndarray:
        return _by_row(found.hashes() % np.uint64(self.buckets) + np.uint64(RESERVED), found)

    def state(self) -> dict[str, Any]:
        return {"buckets": self.buckets}


def from_state(state: dict[str, Any]) -> Any:
    if "buckets" in state:
        return Hashing(state["buckets"])
    return Vocabulary(state["min_count"], state["max_size"], _counts(state["key"], state["count"]))


def _by_row(key_ids: np.ndarray, found: Categories) -> np.ndarray:
    missing = found.keys.is_null().to_numpy(zero_copy_only=False)
    return np.where(missing, MISSING, key_ids).astype(np.int32)[found.codes]
