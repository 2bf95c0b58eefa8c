"""Training data as blocks: runs of equally shaped batches, stacked for one call to the device."""

import dataclasses
import functools
import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxdl._arrays import Tree, check_aligned
from jaxdl.preprocessing._columns import Columns
from jaxdl.train._inputs import as_arrays, check_values, is_read_in_parts, narrow, refuse, row_count
from jaxdl.train._objective import unpack
from jaxdl.train._row_copier import RowCopier

_CHECKED_VALUES = 2**22  # How much of a memory map is read at a time.


class Block(NamedTuple):
    """Batches stacked on a new first axis. Only the first `steps` are real."""

    batches: Tree
    steps: int


@dataclasses.dataclass
class Preparation:
    """How raw rows become a batch (x, y, weights)."""

    preprocess: Any = None
    class_weight: Mapping[int, float] | None = None
    class_numbers: bool = False  # The labels are class numbers, whatever their type.
    label_columns: Columns | None = None
    check_labels: Callable[..., tuple[np.ndarray, str] | None] | None = None

    def arrays(self, data: Sequence[Any]) -> tuple[Tree, Callable[[Tree], Tree]]:
        """The rows as arrays, and the preprocessing that is left to do on each part of them."""
        x, y, weights = unpack(data)
        check_aligned(x=x, y=y, weights=weights)
        y = self.label_columns.transform(y) if self.label_columns else y
        y, weights = as_arrays(y, "y"), as_arrays(weights, "weights")
        later = is_read_in_parts(x)
        transform = self.preprocess.transform if self.preprocess else lambda x: x
        labels = jax.tree.leaves(y)
        x = as_arrays(x if later else transform(x), "x", len(labels[0]) if labels else None)
        row_count({"x": x, "y": y, "weights": weights})
        return (x, y, weights), (lambda x: as_arrays(transform(x), "x")) if later else lambda x: x

    def check(
        self, rows: Tree, name: str, describe_row: Callable[[int], str], columns: Any
    ) -> None:
        x, y, weights = rows
        check_values(x, f"{name}x", describe_row, columns)
        check_values(y, f"{name}y", describe_row)
        if weights is not None:
            wrong = ~(np.isfinite(weights) & (weights >= 0))
            refuse(weights, wrong, f"{name}weights", describe_row, "they must be finite and >= 0")
        if self.check_labels and (found := self.check_labels(y)):
            refuse(y, found[0], f"{name}y", describe_row, found[1])

    def finish(self, rows: Tree) -> Tree:
        x, y, weights = rows
        if self.class_numbers and isinstance(y, np.ndarray):
            y = y.astype(np.int32, copy=False)
        if self.class_weight is not None:
            factors = _class_weights(y, self.class_weight)
            if weights is not None:
                factors *= weights.reshape((*weights.shape, *[1] * factors.ndim)[: factors.ndim])
            weights = factors
        return narrow((x, y, None if weights is None else weights.astype(float)))


def _class_weights(y: np.ndarray, class_weight: Mapping[int, float]) -> np.ndarray:
    if y.ndim > 1 and y.shape[-1] == 1:
        y = y[..., 0]
    elif y.ndim == 2 and y.min() >= 0 and y.max() <= 1 and np.allclose(y.sum(1), 1):
        y = y.argmax(1)
    factors = np.ones(y.shape)
    for label, weight in class_weight.items():
        factors[y == label] = weight
    return factors


@dataclasses.dataclass
class Arrays:
    """Rows that can be indexed. `index` picks those that belong to this set."""

    arrays: Tree
    transform: Callable[[Tree], Tree]
    preparation: Preparation
    index: np.ndarray
    name: str
    columns: list[Any] | None
    copier: RowCopier = dataclasses.field(default_factory=RowCopier)

    @property
    def size(self) -> int:
        return len(self.index)

    def batch_count(self, batch_size: int) -> int:
        return -(-self.size // batch_size)

    def first_batch(self, batch_size: int) -> Tree:
        return self.preparation.finish(self._rows(self.index[:batch_size]))

    def check(self) -> None:
        for index in self._chunks():
            describe = lambda row, index=index: f"row {index[row]}"  # noqa: E731
            self.preparation.check(self._rows(index), self.name, describe, self.columns)
        if not self.mean_weight:
            raise ValueError(f"All {self.name}weights are zero.")

    @functools.cached_property
    def mean_weight(self) -> float:
        if self.arrays[2] is None and self.preparation.class_weight is None:
            return 1.0

        def total(index: np.ndarray) -> float:
            rows = jax.tree.map(lambda leaf: leaf[index], (None, *self.arrays[1:]))
            return float(self.preparation.finish(rows)[2].mean(dtype=np.float64)) * len(index)

        return sum(map(total, self._chunks())) / self.size

    def blocks(
        self, batch_size: int, steps: int, epoch: int = 0, seed: int | None = None
    ) -> Iterator[Block]:
        """Every row once, shuffled if there is a seed. Rows left over come last, unpadded."""
        index = self.index
        if seed is not None:
            index = np.random.default_rng([seed, epoch]).permutation(index)
        whole = self.size // batch_size
        batches = index[: whole * batch_size].reshape(whole, batch_size)
        # Equal shares, so that little of the last block is filler.
        steps = -(-whole // -(-whole // steps)) if whole else 1
        for start in range(0, whole, steps):
            real = batches[start : start + steps]
            yield self._block(np.resize(real, (steps, batch_size)), len(real))
        if self.size > batches.size:
            yield self._block(index[None, batches.size :], 1)

    def _chunks(self) -> list[np.ndarray]:
        values = sum(leaf.size for leaf in jax.tree.leaves(self._rows(self.index[:1])))
        return np.array_split(self.index, min(self.size, 1 + self.size * values // _CHECKED_VALUES))

    def _block(self, index: np.ndarray, steps: int) -> Block:
        rows = self.preparation.finish(self._rows(index.ravel()))
        return Block(jax.tree.map(lambda a: a.reshape(index.shape + a.shape[1:]), rows), steps)

    def _rows(self, index: np.ndarray) -> Tree:
        x, y, weights = jax.tree.map(lambda leaf: self.copier.take(leaf, index), self.arrays)
        return self.transform(x), y, weights


class Batches:
    """An iterable of batches whose first has been looked at, without losing it."""

    def __init__(self, iterable: Iterable[Any], name: str) -> None:
        self.iterable, iterator = iterable, iter(iterable)
        self.first: Any = next(iterator, None)
        if self.first is None:
            raise ValueError(f"The {name}data has no batches.")
        self._started: Iterator[Any] | None = itertools.chain([self.first], iterator)

    def of_epoch(self, epoch: int) -> Iterator[Any]:
        started, self._started = self._started, None
        if hasattr(self.iterable, "set_epoch"):
            self.iterable.set_epoch(epoch)
            return iter(self.iterable)
        return started or iter(self.iterable)


@dataclasses.dataclass
class Stream:
    """Batches that come in their own size and order."""

    source: Batches
    preparation: Preparation
    name: str
    mean_weight = 1.0  # It cannot be known in advance, so the weights count as they are given.

    @property
    def size(self) -> None:
        return None

    def batch_count(self, batch_size: int) -> int | None:
        try:
            return len(self.source.iterable)  # type: ignore[arg-type]
        except TypeError:
            return None

    def first_batch(self, batch_size: int) -> Tree:
        return self._prepare(0, self.source.first)

    def check(self) -> None:
        self.first_batch(0)

    def blocks(
        self, batch_size: int, steps: int, epoch: int = 0, seed: int | None = None
    ) -> Iterator[Block]:
        batches = itertools.starmap(self._prepare, enumerate(self.source.of_epoch(epoch)))
        filled = (batch for batch in batches if len(jax.tree.leaves(batch)[0]))
        usual = None
        for shapes, run in itertools.groupby(filled, _shapes):
            usual = usual or shapes
            # A lone batch, or one of another shape such as a ragged last one, is not worth a loop.
            length = steps if shapes == usual else 1
            while group := list(itertools.islice(run, length)):
                padded = group if len(group) == 1 else group + group[:1] * (length - len(group))
                yield Block(jax.tree.map(lambda *leaves: np.stack(leaves), *padded), len(group))
        if usual is None:
            raise ValueError(
                f"The {self.name}data had no batches in epoch {epoch + 1}. An iterator can be "
                "used only once; pass a list, or an object whose __iter__ starts afresh."
            )

    def _prepare(self, number: int, batch: Any) -> Tree:
        (x, y, weights), transform = self.preparation.arrays(batch)
        rows = transform(x), y, weights
        self.preparation.check(rows, self.name, lambda row: f"batch {number}, row {row}", None)
        # Copied, since a loader may fill the same buffer again.
        return jax.tree.map(np.array, self.preparation.finish(rows))


type Data = Arrays | Stream


def as_source(data: Any, name: str = "", passes: int = 1) -> tuple[Any, ...] | Batches:
    """Tells (x, y) or (x, y, weights) from a collection of such batches."""
    if isinstance(data, list) and len(data) in (2, 3) and not _is_batch(data[0]):
        return tuple(data)
    if isinstance(data, tuple):
        return data
    iterable = hasattr(data, "__iter__") or hasattr(data, "__getitem__")
    if not iterable or hasattr(data, "shape") or isinstance(data, Mapping):
        raise ValueError(
            f"The {name}data must be (x, y), (x, y, weights) or an iterable of such batches, "
            f"got {type(data).__name__}."
        )
    if inspect.isgenerator(data) and passes > 1:
        raise ValueError(
            f"The {name}data is a generator, which would be empty in the second epoch. "
            "Pass a list, or an object whose __iter__ starts afresh."
        )
    return Batches(data, name)


def open_data(source: tuple[Any, ...] | Batches, preparation: Preparation, name: str = "") -> Data:
    if isinstance(source, Batches):
        return Stream(source, preparation, name)
    arrays, transform = preparation.arrays(source)
    rows = len(jax.tree.leaves(arrays)[0])
    if not rows:
        raise ValueError(f"The {name}data has no rows.")
    columns = getattr(preparation.preprocess, "input_names", None)
    return Arrays(arrays, transform, preparation, np.arange(rows), name, columns)


def _is_batch(item: Any) -> bool:
    """Loaders give a batch as a list of arrays; a list of numbers or of lists is rows."""
    if isinstance(item, list):
        return len(item) in (2, 3) and not all(
            isinstance(part, list | Number | str) for part in item
        )
    return isinstance(item, tuple)


def _shapes(batch: Tree) -> Any:
    return [(leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(batch)]
