"""Running a step over blocks of batches, and adding up its logs."""

from collections.abc import Callable, Iterable, Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxdl._arrays import Tree
from jaxdl.metrics import Metric
from jaxdl.ops._computed_once import computed_once
from jaxdl.train._data import Block
from jaxdl.train._objective import Logs
from jaxdl.train._placement import Placement
from jaxdl.train._program import equations

_BLOCK_VALUES = 2**24
_MAX_STEPS = 1024


class Totals:
    """The exact means over all rows so far, kept on the host in float64."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics = metrics
        self.steps = 0
        self.first_skipped: int | None = None
        self._loss, self._weight = np.float64(0), np.float64(0)
        self._summaries: dict[str, list[np.ndarray]] = {metric.name: [] for metric in metrics}

    def add(self, logs: Logs, steps: int) -> None:
        logs = jax.tree.map(lambda stacked: np.asarray(stacked)[:steps], logs)
        if self.first_skipped is None and np.any(logs.get("skipped", False)):
            self.first_skipped = self.steps + int(logs["skipped"].argmax())
        self.steps += steps
        with np.errstate(invalid="ignore"):
            self._loss += logs["loss"].astype(np.float64) @ logs["weight"]
        self._weight += logs["weight"].sum(dtype=np.float64)
        for metric in self.metrics:
            self._summaries[metric.name].append(metric.merge(logs["metrics"][metric.name]))

    @property
    def loss(self) -> float:
        return float(self._loss / self._weight) if self._weight else float("nan")

    def result(self) -> dict[str, float]:
        figures = {each.name: each.result(*self._summaries[each.name]) for each in self.metrics}
        return {"loss": self.loss, **figures}


class Runner:
    """Runs `step(carry, batch, *constants) -> (carry, logs)` in a compiled loop for each block.

    A step that only evaluates returns None for the carry, which is then not donated.
    """

    def __init__(self, step: Callable[..., tuple[Tree, Logs]], placement: Placement) -> None:
        self._step, self._placement = jax.jit(step), placement
        self._run = jax.jit(self._run_block, donate_argnums=0)

    def block_steps(self, carry: Tree, batch: Tree, *constants: Tree) -> int:
        """Enough steps to hide the cost of a call, and few enough to show progress."""
        jaxpr = self._step.trace(carry, batch, *constants).jaxpr.jaxpr
        if self._placement.on_cpu and _has_stock_convolution(jaxpr):
            return 1  # Inside a loop, XLA's own convolution can be ten times slower.
        data, weights = (
            sum(prod(np.shape(leaf)) for leaf in jax.tree.leaves(tree))
            for tree in (batch, (carry, constants))
        )
        return max(1, min(_MAX_STEPS, _BLOCK_VALUES // data, max(16, 2**28 // max(weights, 1))))

    def run(
        self,
        carry: Tree,
        blocks: Iterable[Block],
        totals: Any,
        *constants: Tree,
        after_block: Callable[[Tree], bool] = lambda carry: False,
    ) -> Tree:
        """Goes through `blocks` until `after_block` is true, and returns the last carry.

        Logs go to `totals.add` one block late, so that the next is prepared while the device works.
        """
        pending = None
        for batches, steps in blocks:
            batches = self._placement.put(batches, axis=1)
            carry, logs = self._run(carry, batches, np.int32(steps), constants)
            earlier, pending = pending, (logs, steps)
            if earlier:
                totals.add(*earlier)
            if after_block(carry):
                break
        if pending:
            totals.add(*pending)
        return carry

    def _run_block(self, carry: Tree, batches: Tree, steps: Any, constants: Tree) -> Any:
        def step(carry: Tree, index: Any) -> tuple[Tree, Logs]:
            return self._step(carry, jax.tree.map(lambda x: _pick(x, index), batches), *constants)

        def body(index: Any, both: tuple[Tree, Logs]) -> tuple[Tree, Logs]:
            carry, logs = step(both[0], index)
            return carry, jax.tree.map(_store(index), both[1], logs)

        length = len(jax.tree.leaves(batches)[0])
        if length == 1:
            carry, logs = step(carry, 0)
            logs = jax.tree.map(lambda x: x[None], logs)
        else:
            shapes = jax.eval_shape(step, carry, 0)[1]
            logs = jax.tree.map(lambda x: jnp.zeros((length, *x.shape), x.dtype), shapes)
            carry, logs = lax.fori_loop(np.int32(0), steps, body, (carry, logs))
        if self._placement.mesh is None:
            return carry, logs
        return (
            lax.with_sharding_constraint(carry, self._placement.state_shardings(carry)),
            lax.with_sharding_constraint(logs, self._placement.replicated),
        )


def _pick(stacked: Any, index: Any) -> Any:
    """Copies each row as a whole: a loop over an image's few channels would be scalar."""
    if stacked.ndim <= 3:
        return stacked[index]
    rows = stacked.reshape(*stacked.shape[:2], -1)[index]
    return computed_once(rows).reshape(stacked.shape[1:])


def _store(index: Any) -> Callable[[Any, Any], Any]:
    return lambda stacked, value: lax.dynamic_update_index_in_dim(
        stacked, value, index, 0, allow_negative_indices=False
    )


def _has_stock_convolution(jaxpr: Any) -> bool:
    """jaxdl's own kernels are other primitives, so this finds only those left to lax."""
    return any(each.primitive.name == "conv_general_dilated" for each in equations(jaxpr))
