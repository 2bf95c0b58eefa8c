"""Predicting for any number of raw rows with at most two compiled shapes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxdl._arrays import Tree
from jaxdl.train._arguments import check_counts
from jaxdl.train._inputs import (
    as_arrays,
    check_array,
    common_length,
    is_read_in_parts,
    narrow_array,
)

type Function = Callable[[Tree], Tree]


class Predictor:
    """Runs a function on padded batches. `example` has the model's input for one row.

    It works on flat collections of arrays: walking pytrees takes longer than a small model does.
    """

    def __init__(self, example: Tree, preprocess: Any) -> None:
        self._structure: Any
        leaves, self._structure = jax.tree.flatten_with_path(example)
        self._examples = {"x" + jax.tree_util.keystr(path): leaf for path, leaf in leaves}
        self._preprocess = preprocess

    def __call__(
        self, function: Function, raw: Any, batch_size: int | None, usual: Callable[[], int]
    ) -> Tree:
        """`function` of all rows. The `usual` batch size is lazy, as it may trace the model."""
        if batch_size:
            check_counts(batch_size=(batch_size, 1))
        whole = None if is_read_in_parts(raw) else self._inputs(raw)
        rows = len(raw) if whole is None else common_length(whole)
        size = 1 if rows == 1 else batch_size or usual()
        results: list[list[Any]] = []
        for start in range(0, max(rows, 1), size):
            if whole is None:
                part = self._inputs(raw[start : start + size])
            else:
                part = {name: leaf[start : start + size] for name, leaf in whole.items()}
            outputs, structure = jax.tree.flatten(self._start(function, part, size, start))
            if any(output.shape[:1] != (size,) for output in outputs):
                raise ValueError("predict needs every output to have a row for each input row.")
            if results:
                results[-1] = list(map(np.asarray, results[-1]))
            results.append(outputs)
        columns = (list(map(np.asarray, parts)) for parts in zip(*results, strict=True))
        return jax.tree.unflatten(structure, (np.concatenate(parts)[:rows] for parts in columns))

    def _start(
        self, function: Function, part: dict[str, np.ndarray], size: int, first_row: int
    ) -> Tree:
        """Checks the values while the device works on them. A bad one outranks any other error."""
        batch = [_pad(narrow_array(leaf), size) for leaf in part.values()]
        try:
            return function(self._structure.unflatten(batch))
        finally:
            for name, leaf in part.items():
                check_array(leaf, name, lambda row: f"row {first_row + row}")

    def _inputs(self, raw: Any) -> dict[str, np.ndarray]:
        x = self._preprocess.transform(raw) if self._preprocess else raw
        try:
            leaves = self._structure.flatten_up_to(x)
        except ValueError:
            raise ValueError(
                f"x must have the training data's structure, {self._structure}."
            ) from None
        return {
            name: _like(name, np.asanyarray(as_arrays(leaf, "x")), example)
            for (name, example), leaf in zip(self._examples.items(), leaves, strict=True)
        }


def _like(name: str, leaf: np.ndarray, example: Any) -> np.ndarray:
    if leaf.ndim != example.ndim:
        raise ValueError(
            f"{name} has shape {leaf.shape}, but the model was trained on "
            f"rows of shape {example.shape[1:]}. For a single row, pass x[None]."
        )
    return leaf


def _pad(leaf: np.ndarray, size: int) -> np.ndarray:
    """Repeats real rows, since zeros might be invalid input."""
    return leaf if len(leaf) == size else np.resize(leaf, (size, *leaf.shape[1:]))
