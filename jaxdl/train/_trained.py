"""A model together with its trained variables."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from math import prod
from os import PathLike
from typing import Any

import jax
from flax import linen

from jaxdl._arrays import Tree
from jaxdl.metrics import Metric
from jaxdl.train import _export
from jaxdl.train._data import Data, Preparation, as_source, open_data
from jaxdl.train._history import History
from jaxdl.train._inputs import explaining_shapes
from jaxdl.train._model import forward
from jaxdl.train._objective import Logs, Loss
from jaxdl.train._placement import Placement
from jaxdl.train._predictor import Predictor
from jaxdl.train._program import array_shapes
from jaxdl.train._runner import Runner, Totals
from jaxdl.train._step import make_eval_step

_CACHED_VALUES = 2**21


@dataclasses.dataclass(eq=False, repr=False)
class Trained:
    """What `fit` returns.

    Attributes:
        model: The linen module.
        variables: Its collections, ready for `model.apply`.
        history: The figures of every epoch.
    """

    model: linen.Module
    variables: dict[str, Tree]
    history: History
    loss: Loss
    metrics: Sequence[Metric]
    compute_dtype: Any
    _preparation: Preparation
    _placement: Placement
    _example: Tree  # The shapes of the model's input for one row.
    _outputs: Tree  # Likewise, of its output.
    _batch_size: int

    def __repr__(self) -> str:
        return f"Trained({type(self.model).__name__}, epochs={self.history.epochs})"

    @property
    def preprocess(self) -> Any:
        """The scaler or encoder that raw inputs go through."""
        return self._preparation.preprocess

    def predict(self, x: Any, batch_size: int | None = None) -> Any:
        """The model's outputs for raw rows, as a NumPy array or a pytree of them."""
        return self._predictor(self._call, x, batch_size, self._rows_to_predict)

    def evaluate(self, data: Any) -> dict[str, float]:
        """The "loss" and each metric over all of `data`, which takes the forms that `fit` does."""
        source = open_data(as_source(data), self._preparation)
        source.check()
        return self._scorer(source, self.variables)(self.variables, 0)

    def export(self, path: str | PathLike[str]) -> None:
        """Writes one file that `jaxdl.load` can predict from, without the model's code."""
        sizes = {"batch_size": self._rows_per_batch(), "cpu_batch_size": self._rows_on_cpu}
        _export.write(path, self._apply, self.variables, self._example, self.preprocess, sizes)

    def _scorer(self, source: Data, like: Tree) -> Callable[[Tree, int], dict[str, float]]:
        """The figures for `source`, as a function of variables `like` these and of the epoch."""
        size = self._rows_to_score
        steps = self._evaluator.block_steps(None, source.first_batch(size), like)

        def score(variables: Tree, epoch: int) -> dict[str, float]:
            totals = Totals(self.metrics)
            self._evaluator.run(None, source.blocks(size, steps, epoch), totals, variables)
            return totals.result()

        return score

    @functools.cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._example, self.preprocess)

    def _call(self, x: Tree) -> Tree:
        return self._compiled_apply(self.variables, self._placement.put(x, axis=0))

    def _apply(self, variables: Tree, x: Tree) -> Tree:
        with explaining_shapes(x, self._example):
            return forward(self.model, variables, x, compute_dtype=self.compute_dtype).outputs

    @functools.cached_property
    def _compiled_apply(self) -> Any:
        return jax.jit(self._apply, out_shardings=self._placement.replicated)

    @functools.cached_property
    def _evaluator(self) -> Runner:
        eval_step = make_eval_step(
            self.model, self.loss, metrics=self.metrics, compute_dtype=self.compute_dtype
        )

        def step(_: None, batch: Tree, variables: Tree) -> tuple[None, Logs]:
            with explaining_shapes(batch[0], self._example):
                return None, eval_step(variables, batch)

        return Runner(step, self._placement)

    def _rows_per_batch(self, values: int = 2**14) -> int:
        """The training size, or a multiple of it for rows so small that calls would dominate."""
        per_row = sum(prod(x.shape) for x in jax.tree.leaves((self._example, self._outputs)))
        return self._batch_size * max(1, values // (per_row * self._batch_size))

    @property
    def _rows_to_score(self) -> int:
        return self._rows_per_batch(2**17)

    def _rows_to_predict(self) -> int:
        return self._rows_on_cpu if self._on_one_cpu else self._rows_per_batch()

    @functools.cached_property
    def _on_one_cpu(self) -> bool:
        return self._placement.mesh is None and self._placement.on_cpu

    @functools.cached_property
    def _rows_on_cpu(self) -> int:
        """Few enough for a layer's output to stay in cache, yet worth reading the weights for."""
        rows = self._rows_per_batch()
        x = jax.tree.map(
            lambda a: jax.ShapeDtypeStruct((rows, *a.shape[1:]), a.dtype), self._example
        )
        program = self._compiled_apply.trace(self.variables, x).jaxpr.jaxpr
        per_row = (prod(shape[1:]) for shape in array_shapes(program) if shape[:1] == (rows,))
        weights = sum(leaf.size for leaf in jax.tree.leaves(self.variables))
        most = max(_CACHED_VALUES, weights // 2) // max([1, *per_row])
        return min(rows, 2 ** max(0, most.bit_length() - 1))
