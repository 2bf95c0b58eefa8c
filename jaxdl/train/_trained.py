"""A model together with its trained variables."""

import dataclasses
import functools
from collections.abc import Sequence
from math import prod
from os import PathLike
from typing import Any

import jax
from flax import linen

from jaxdl.metrics import Metric
from jaxdl.train import _export
from jaxdl.train._data import Data, Preparation, as_source, open_data
from jaxdl.train._history import History
from jaxdl.train._model import Tree, forward
from jaxdl.train._objective import Logs, Loss
from jaxdl.train._placement import Placement
from jaxdl.train._predictor import Predictor
from jaxdl.train._runner import Runner, Totals
from jaxdl.train._step import make_eval_step

_SMALL_BATCH_VALUES = 2**15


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
    _training_batch_size: int

    def __repr__(self) -> str:
        return f"Trained({type(self.model).__name__}, epochs={self.history.epochs})"

    @property
    def preprocess(self) -> Any:
        """The scaler or encoder that raw inputs go through."""
        return self._preparation.preprocess

    def predict(self, x: Any, batch_size: int | None = None) -> Any:
        """The model's outputs for raw rows, as a NumPy array or a pytree of them."""

        def function(x: Tree) -> Tree:
            return self._compiled_apply(self.variables, self._placement.put(x, axis=0))

        size = batch_size or self._batch_size
        return Predictor(function, self._example, self.preprocess, size)(x)

    def evaluate(self, data: Any) -> dict[str, float]:
        """The "loss" and each metric over all of `data`, which takes the forms that `fit` does."""
        source = open_data(as_source(data), self._preparation)
        source.check()
        return self._evaluate(source, self.variables)

    def export(self, path: str | PathLike[str]) -> None:
        """Writes one file that `jaxdl.load` can predict from, without the model's code."""
        _export.write(
            path, self._apply, self.variables, self._example, self.preprocess, self._batch_size
        )

    def _evaluate(self, source: Data, variables: Tree, epoch: int = 0) -> dict[str, float]:
        size, totals = self._batch_size, Totals(self.metrics)
        steps = self._evaluator.block_steps(None, source.first_batch(size), variables)
        self._evaluator.run(None, source.blocks(size, steps, epoch), totals, variables)
        return totals.result()

    def _apply(self, variables: Tree, x: Tree) -> Tree:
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
            return None, eval_step(variables, batch)

        return Runner(step, self._placement)

    @functools.cached_property
    def _batch_size(self) -> int:
        """The training size, or a multiple of it for rows so small that calls would dominate."""
        values = sum(prod(x.shape) for x in jax.tree.leaves((self._example, self._outputs)))
        fitting = min(1024, _SMALL_BATCH_VALUES // values) // self._training_batch_size
        return self._training_batch_size * max(1, fitting)
