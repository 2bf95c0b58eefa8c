"""Predicting for any number of raw rows with at most two compiled shapes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxdl._arrays import Tree
from jaxdl.train._arguments import check_counts
from jaxdl.train._inputs import as_arrays, check_values, is_read_in_parts, narrow, row_count


@dataclasses.dataclass
class Predictor:
    """Runs `function(x)` on padded batches. `example` has the model's input for one row."""

    function: Callable[[Tree], Tree]
    example: Tree
    preprocess: Any
    batch_size: int

    def __call__(self, raw: Any) -> Tree:
        check_counts(batch_size=(self.batch_size, 1))
        piecewise = is_read_in_parts(raw)
        x = raw if piecewise else self._inputs(raw)
        rows = row_count({"x": x})
        size = 1 if rows == 1 else self.batch_size
        results: list[Tree] = []
        for start in range(0, max(rows, 1), size):
            part = jax.tree.map(lambda leaf: leaf[start : start + size], x)  # noqa: B023
            part = self._inputs(part) if piecewise else part
            check_values(part, "x", lambda row: f"row {start + row}")  # noqa: B023
            results.append(self.function(jax.tree.map(lambda leaf: _pad(leaf, size), narrow(part))))
            if any(leaf.shape[:1] != (size,) for leaf in jax.tree.leaves(results[-1])):
                raise ValueError("predict needs every output to have a row for each input row.")
            if len(results) > 1:
                results[-2] = jax.tree.map(np.asarray, results[-2])
        return jax.tree.map(
            lambda *parts: np.concatenate(list(map(np.asarray, parts)))[:rows], *results
        )

    def _inputs(self, raw: Any) -> Tree:
        x = self.preprocess.transform(raw) if self.preprocess else raw
        structure: Any = jax.tree.structure(self.example)
        try:
            leaves = structure.flatten_up_to(x)
        except ValueError:
            raise ValueError(f"x must have the training data's structure, {structure}.") from None
        x = structure.unflatten(np.asanyarray(as_arrays(leaf, "x")) for leaf in leaves)
        return jax.tree.map_with_path(_like, x, self.example)


def _like(path: Any, leaf: np.ndarray, example: Any) -> np.ndarray:
    if leaf.ndim != example.ndim:
        raise ValueError(
            f"x{jax.tree_util.keystr(path)} has shape {leaf.shape}, but the model was trained on "
            f"rows of shape {example.shape[1:]}. For a single row, pass x[None]."
        )
    return leaf


def _pad(leaf: np.ndarray, size: int) -> np.ndarray:
    """Repeats real rows, since zeros might be invalid input."""
    return leaf if len(leaf) == size else np.resize(leaf, (size, *leaf.shape[1:]))
