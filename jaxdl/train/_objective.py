"""From a model's outputs to a batch's loss and metric summaries."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxdl.metrics import Metric
from jaxdl.train._model import Forward, Tree

Loss = Callable[[Any, Any], Array]
Logs = dict[str, Any]


def unpack(batch: Sequence[Tree]) -> tuple[Tree, Tree, Array | None]:
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        raise ValueError(f"A batch must be (x, y) or (x, y, weights), got {type(batch).__name__}.")
    return batch[0], batch[1], batch[2] if len(batch) == 3 else None


def score(
    result: Forward, y: Tree, weights: Array | None, loss: Loss, metrics: Sequence[Metric]
) -> Logs:
    """The weighted mean loss plus penalties, the total weight, and each metric's summary."""
    outputs, y = result.outputs, align(result.outputs, y)
    values = jnp.asarray(loss(outputs, y))
    values = values.astype(jnp.promote_types(values.dtype, jnp.float32))
    rows = len(jax.tree.leaves(outputs)[0])
    if weights is None:
        mean, total = values.mean(), jnp.asarray(rows, values.dtype)
    else:
        spread = _spread(weights, values)
        weight = spread.sum()
        mean = (jnp.where(spread == 0, 0, values) * spread).sum() / jnp.where(
            weight == 0, 1, weight
        )
        total = weight * (rows / values.size)
    outputs = jax.lax.stop_gradient(outputs)
    if metrics and not (isinstance(outputs, Array) and isinstance(y, Array)):
        raise ValueError("Metrics need the outputs and the labels to be single arrays.")
    summaries = {metric.name: metric.summarize(outputs, y, weights) for metric in metrics}
    return {"loss": mean + result.penalty, "weight": total, "metrics": summaries}


def align(outputs: Tree, y: Tree) -> Tree:
    """Adds or drops a last axis of size 1, so that (N,) and (N, 1) labels mean the same."""

    def one(output: Array, label: Array) -> Array:
        if output.shape == (*label.shape, 1):
            return label[..., None]
        if label.shape == (*output.shape, 1):
            return label[..., 0]
        column = label.shape == (*output.shape[:-1], 1) != output.shape
        return label[..., 0] if column and jnp.issubdtype(label.dtype, jnp.integer) else label

    y = jax.tree.map(jnp.asarray, y)
    structure: Any = jax.tree.structure(outputs)
    return jax.tree.map(one, outputs, y) if structure == jax.tree.structure(y) else y


def _spread(weights: Array, values: Array) -> Array:
    weights = jnp.asarray(weights, values.dtype)
    if weights.shape == (*values.shape, 1):
        weights = weights[..., 0]
    if weights.shape != values.shape[: weights.ndim]:
        raise ValueError(
            f"Weights {weights.shape} do not fit the loss's values {values.shape}. The loss must "
            "return one value for each example, not their mean."
        )
    return jnp.broadcast_to(
        jnp.expand_dims(weights, range(weights.ndim, values.ndim)), values.shape
    )
