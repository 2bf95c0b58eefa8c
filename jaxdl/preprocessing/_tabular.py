"""From a table's raw columns to the inputs of a wide & deep model."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import prod
from typing import Any, Self

import numpy as np
import pyarrow as pa

from jaxdl.preprocessing import _vocabulary
from jaxdl.preprocessing._buckets import Histogram, bucket_count, bucket_ids
from jaxdl.preprocessing._categories import Categories, categories, category_lists
from jaxdl.preprocessing._columns import numbers, read_columns
from jaxdl.preprocessing._saving import Preprocessor
from jaxdl.preprocessing._sequences import pad_flat, padded_width
from jaxdl.preprocessing._standard_scaler import StandardScaler
from jaxdl.preprocessing._vocabulary import RESERVED, Hashing, Vocabulary

_COLUMN_LISTS = ("numeric", "categorical", "multi_valued", "one_hot")
_CLIP = 5  # In standard deviations. The buckets still tell the outliers apart.


@dataclasses.dataclass
class _Fitted:
    scaler: StandardScaler
    histograms: dict[Any, Histogram]
    coders: dict[Any, Vocabulary | Hashing]
    longest: dict[Any, int]
    rows: int = 0


@dataclasses.dataclass(eq=False)
class TabularEncoder(Preprocessor):
    """Encodes a pandas or Polars frame, an Arrow table or a dict of columns.

    `transform` gives a dict with those of these entries that have columns:

    - "numeric": standardized values, clipped to 5 either way and with 0 for missing; then a flag
      for each column that had missing values when fitted; then the `one_hot` columns.
    - "categorical", "buckets" and "crosses": one id for each categorical column, numeric column
      and cross.
    - "multi_valued": a tuple with a padded array of ids for each such column.

    In every column, id 0 is padding, 1 unknown and 2 missing. `sizes_` has the numbers of ids.

    Attributes:
        crosses: Tuples of columns whose combination gets a hashed id. Numeric ones are bucketed.
        multi_valued: Columns of lists, or of text joined by `separator`.
        one_hot: Categorical columns to append to "numeric" as well.
        hashed: For categorical or multi-valued columns to hash, the number of buckets.
        min_count: Rarer categories get the unknown id.
        max_categories: A column with more distinct values is hashed into this many buckets.
        buckets: How many quantile buckets a numeric column gets.
        max_distinct: A numeric column with at most this many values gets a bucket for each.
        cross_buckets: The most ids that a cross gets.
        max_length: Cuts or pads multi-valued columns to this length. By default none is cut.

    >>> encoder = TabularEncoder(categorical=["job"]).fit({"job": ["cook", "cook", "pilot"]})
    >>> encoder.transform({"job": ["cook", "pilot", "spy", None]})["categorical"].ravel().tolist()
    [3, 4, 1, 2]
    """

    numeric: Sequence[Any] = ()
    categorical: Sequence[Any] = ()
    crosses: Sequence[Sequence[Any]] = ()
    _: dataclasses.KW_ONLY
    multi_valued: Sequence[Any] = ()
    one_hot: Sequence[Any] = ()
    hashed: Mapping[Any, int] = dataclasses.field(default_factory=dict)
    min_count: int = 1
    max_categories: int = 1_000_000
    buckets: int = 16
    max_distinct: int = 128
    cross_buckets: int = 2**18
    separator: str = "|"
    max_length: int | None = None

    def __post_init__(self) -> None:
        self._fitted: _Fitted | None = None
        for name in _COLUMN_LISTS:
            given = getattr(self, name)
            setattr(self, name, [given] if isinstance(given, str) else list(given))
        if any(isinstance(cross, str) or len(cross) < 2 for cross in self.crosses):
            raise ValueError(f"crosses must be a list of tuples of columns, got {self.crosses}.")
        self.crosses, self.hashed = list(map(tuple, self.crosses)), dict(self.hashed)
        named = [*self.numeric, *self.categorical, *self.multi_valued]
        if not named or len(set(named)) < len(named):
            raise ValueError(
                f"Name some columns, each once, as numeric, categorical or multi_valued: {named}."
            )
        for option, used, allowed in [
            (
                "crosses",
                [name for cross in self.crosses for name in cross],
                [*self.numeric, *self.categorical],
            ),
            ("one_hot", self.one_hot, self.categorical),
            ("hashed", self.hashed, [*self.categorical, *self.multi_valued]),
        ]:
            if stray := [name for name in used if name not in allowed]:
                raise ValueError(f"{option} names {stray[0]!r}, which is not among {allowed}.")
        sizes = [self.min_count, self.max_categories, self.buckets, self.cross_buckets]
        if (
            min(*sizes, *self.hashed.values(), 1 if self.max_length is None else self.max_length)
            < 1
        ):
            raise ValueError("Counts, lengths and numbers of buckets must be at least 1.")

    def fit(self, table: Any, y: Any = None) -> Self:
        return self._count(table, None)

    def partial_fit(self, table: Any, y: Any = None) -> Self:
        """Counts more rows, as if `fit` had seen them all. Ids change, so do it before training."""
        return self._count(table, self._fitted)

    def fit_transform(self, table: Any, y: Any = None) -> dict[str, Any]:
        return self.fit(table).transform(table)

    def transform(self, x: Any) -> dict[str, Any]:
        fitted, boundaries = self._fit, self.boundaries_
        columns, lengths, rows = self._read(x)

        def encode(name: Any) -> np.ndarray:
            if name in boundaries:
                return bucket_ids(columns[name], boundaries[name])
            return fitted.coders[name].ids(columns[name])

        def cross(names: Sequence[Any], size: int) -> np.ndarray:
            # The XOR of a separately seeded hash of each part is a hash of the whole.
            combined = np.zeros(rows, np.uint64)
            for seed, name in enumerate(names, start=1):
                part = columns[name]
                if name in boundaries:
                    edges = self._coarse_boundaries(name)
                    keys = pa.array(np.arange(bucket_count(edges)).astype(str))
                    part = Categories(keys, bucket_ids(part, edges))
                combined = combined ^ part.hashes(seed)[part.codes]
            return (combined % np.uint64(size - RESERVED)).astype(np.int32) + RESERVED

        def padded(name: Any) -> np.ndarray:
            width = padded_width(lengths[name], fitted.longest[name], self.max_length)
            return pad_flat(ids[name], lengths[name], width)

        ids = _for_each(encode, columns, rows)
        groups = {
            "numeric": self._dense(columns, ids),
            "categorical": [ids[name][:, None] for name in self.categorical],
            "buckets": [ids[name][:, None] for name in self.numeric],
            "crosses": [
                cross(*each)[:, None]
                for each in zip(self.crosses, self.sizes_["crosses"], strict=True)
            ],
        }
        encoded: dict[str, Any] = {key: np.hstack(parts) for key, parts in groups.items() if parts}
        if self.multi_valued:
            encoded["multi_valued"] = tuple(map(padded, self.multi_valued))
        return encoded

    @property
    def sizes_(self) -> dict[str, tuple[int, ...]]:
        """For each entry of `transform` that holds ids, how many ids each of its columns has."""
        sizes = {name: coder.size for name, coder in self._fit.coders.items()}
        sizes |= {name: bucket_count(self._coarse_boundaries(name)) for name in self.numeric}
        # Ample room keeps collisions rare, and rows that are never used cost no time.
        room = (32 * prod(sizes[name] for name in cross) for cross in self.crosses)
        return {
            "categorical": tuple(sizes[name] for name in self.categorical),
            "buckets": tuple(map(bucket_count, self.boundaries_.values())),
            "crosses": tuple(RESERVED + min(size, self.cross_buckets) for size in room),
            "multi_valued": tuple(sizes[name] for name in self.multi_valued),
        }

    @property
    def boundaries_(self) -> dict[Any, np.ndarray]:
        """For each numeric column, where one bucket ends and the next begins."""
        histograms = self._fit.histograms.items()
        return {name: each.boundaries(self.buckets, self.max_distinct) for name, each in histograms}

    @property
    def vocabularies_(self) -> dict[Any, list[str]]:
        """For each column that is not hashed, its categories as text, in order from id 3."""
        coders = self._fit.coders.items()
        return {name: c.kept["key"].to_pylist() for name, c in coders if isinstance(c, Vocabulary)}

    @property
    def _fit(self) -> _Fitted:
        if self._fitted is None:
            raise self._not_fitted()
        return self._fitted

    def _coarse_boundaries(self, name: Any) -> np.ndarray:
        """For crosses, where a bucket for each value would leave too few rows in each cell."""
        return self._fit.histograms[name].boundaries(self.buckets, self.buckets)

    def _read(self, table: Any) -> tuple[dict[Any, Any], dict[Any, np.ndarray], int]:
        """Each column's numbers or categories, the lengths of lists, and the number of rows."""
        raw = read_columns(table, [*self.numeric, *self.categorical, *self.multi_valued])
        rows, lengths = len(next(iter(raw.values()))), {}

        def read(name: Any) -> Any:
            if name in self.categorical:
                return categories(raw[name], name)
            if name in self.multi_valued:
                found, lengths[name] = category_lists(raw[name], name, self.separator)
                return found
            values = numbers(raw[name], name)
            if np.isinf(values).any():
                raise ValueError(f"Column {name!r} is infinite in row {np.isinf(values).argmax()}.")
            return values

        return _for_each(read, raw, rows), lengths, rows

    def _count(self, table: Any, earlier: _Fitted | None) -> Self:
        columns, lengths, rows = self._read(table)
        if not rows:
            raise ValueError("TabularEncoder: there are no rows to fit.")
        earlier = earlier or _Fitted(StandardScaler(), {}, {}, {})

        def count(name: Any) -> Any:
            if name in self.numeric:
                return earlier.histograms.get(name, Histogram()).counting(columns[name])
            fresh = (
                Hashing(self.hashed[name]) if name in self.hashed else Vocabulary(self.min_count)
            )
            coder = earlier.coders.get(name, fresh).counting(columns[name])
            too_many = isinstance(coder, Vocabulary) and len(coder.counts) > self.max_categories
            return Hashing(self.max_categories) if too_many else coder

        counted, scaler = _for_each(count, columns, rows), copy.copy(earlier.scaler)
        self._fitted = _Fitted(
            scaler.partial_fit(self._matrix(columns)) if self.numeric else scaler,
            {name: counted[name] for name in self.numeric},
            {name: counted[name] for name in [*self.categorical, *self.multi_valued]},
            {
                name: int(each.max(initial=earlier.longest.get(name, 0)))
                for name, each in lengths.items()
            },
            earlier.rows + rows,
        )
        return self

    def _matrix(self, columns: dict[Any, Any]) -> np.ndarray:
        return np.stack([columns[name] for name in self.numeric]).T

    def _dense(self, columns: dict[Any, Any], ids: dict[Any, np.ndarray]) -> list[np.ndarray]:
        fitted, parts = self._fit, []
        if self.numeric:
            values = self._matrix(columns)
            scaled = fitted.scaler.transform(values).clip(-_CLIP, _CLIP).astype(np.float32)
            scaled[np.isnan(scaled)] = 0
            had_missing = np.broadcast_to(
                fitted.scaler.n_samples_seen_ < fitted.rows, len(self.numeric)
            )
            parts = [scaled, np.isnan(values[:, had_missing])]
        parts += [
            ids[name][:, None] == np.arange(1, fitted.coders[name].size) for name in self.one_hot
        ]
        return [part.astype(np.float32, copy=False) for part in parts]

    def _varies_in_length(self, path: tuple[Any, ...]) -> bool:
        return self.max_length is None and path[0].key == "multi_valued"

    def _state(self) -> dict[str, Any]:
        fitted = self._fit
        return {
            "options": dataclasses.asdict(self) | {"hashed": list(self.hashed.items())},
            "rows": fitted.rows,
            "scaler": fitted.scaler._state() if self.numeric else None,
            # As pairs, since JSON would turn a column name that is a number into text.
            "histograms": [(name, vars(each)) for name, each in fitted.histograms.items()],
            "coders": [(name, coder.state()) for name, coder in fitted.coders.items()],
            "longest": list(fitted.longest.items()),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        def histogram(bins: list[int], counts: list[int], dropped_bits: int) -> Histogram:
            return Histogram(np.array(bins, np.int64), np.array(counts, np.int64), dropped_bits)

        encoder = cls(**state["options"])
        encoder._fitted = _Fitted(
            StandardScaler._from_state(state["scaler"]) if encoder.numeric else StandardScaler(),
            {name: histogram(**saved) for name, saved in state["histograms"]},
            {name: _vocabulary.from_state(saved) for name, saved in state["coders"]},
            dict(state["longest"]),
            state["rows"],
        )
        return encoder


def _for_each(f: Callable[[Any], Any], names: Iterable[Any], rows: int) -> dict[Any, Any]:
    """Arrow and NumPy release the interpreter's lock, so long columns are done in threads."""
    if rows < 50_000:
        return {name: f(name) for name in names}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return dict(zip(names, pool.map(f, names), strict=True))
