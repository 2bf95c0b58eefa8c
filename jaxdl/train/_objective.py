"""From a model's outputs to a batch's loss and metric summaries."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxdl._arrays import Tree, wide_type
from jaxdl.metrics import Metric
from jaxdl.train._model import Forward
from jaxdl.train._program import array_shapes

type Loss = Callable[[Any, Any], Array]
type Logs = dict[str, Any]


def unpack(batch: Sequence[Tree]) -> tuple[Tree, Tree, Array | None]:
    if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
        raise ValueError(f"A batch must be (x, y) or (x, y, weights), got {type(batch).__name__}.")
    return batch[0], batch[1], batch[2] if len(batch) == 3 else None


def score(
    result: Forward,
    y: Tree,
    weights: Array | None,
    loss: Loss,
    metrics: Sequence[Metric],
    mean_weight: float = 1.0,
) -> tuple[Array, Logs]:
    """What to minimise, and the logs: the mean loss, its weight, and each metric's summary."""
    outputs, y = result.outputs, jax.tree.map(jnp.asarray, y)
    values = loss_values(loss, outputs, y)
    rows = len(jax.tree.leaves(outputs)[0])
    spread = jnp.ones_like(values) if weights is None else _spread(weights, values)
    if (ignored := ignored_label(loss)) is not None and values.size == y.size:
        spread = jnp.where(y.reshape(values.shape) == ignored, 0, spread)
    total, weight = (jnp.where(spread == 0, 0, values) * spread).sum(), spread.sum()
    if metrics and not (isinstance(outputs, Array) and isinstance(y, Array)):
        raise ValueError("Metrics need the outputs and the labels to be single arrays.")
    outputs = jax.lax.stop_gradient(outputs)
    logs = {
        "loss": total / jnp.where(weight == 0, 1, weight) + result.penalty,
        "weight": weight * (rows / values.size),
        "metrics": {metric.name: metric.summarize(outputs, y, weights) for metric in metrics},
    }
    # Dividing by this batch's own weight would largely undo the weight of a rare class.
    return total / (values.size * mean_weight) + result.penalty, logs


def ignored_label(loss: Loss) -> int | None:
    return getattr(loss, "keywords", {}).get("ignore_label")


def loss_values(loss: Loss, outputs: Tree, y: Tree) -> Array:
    """`loss(outputs, y)` in at least float32, with (N,) and (N, 1) labels meaning the same.

    Of the two forms, the loss gets the one that it accepts and does not broadcast to N x N.
    """
    structure: Any = jax.tree.structure(outputs)
    if structure == jax.tree.structure(y):
        forms = [jax.tree.map(lambda o, t, i=i: _forms(o, t)[i], outputs, y) for i in (0, -1)]
        if len({tuple(leaf.shape for leaf in jax.tree.leaves(form)) for form in forms}) > 1:
            y = min(forms, key=lambda form: _largest_array(loss, outputs, form))
    values = jnp.asarray(loss(outputs, y))
    return values.astype(wide_type(values))


def _forms(output: Array, label: Array) -> list[Array]:
    """The label with and without a last axis of size 1, the likelier first."""
    flat = label[..., 0] if label.ndim > 1 and label.shape[-1] == 1 else label
    if output.shape == (*flat.shape, 1):
        return [flat[..., None], flat]
    if output.shape == flat.shape:
        return [flat, label]
    return [label, flat] if output.shape[:-1] == flat.shape else [label]


def _largest_array(loss: Loss, outputs: Tree, y: Tree) -> float:
    try:
        return max(map(prod, array_shapes(jax.make_jaxpr(loss)(outputs, y).jaxpr)), default=0)
    except ValueError, TypeError, IndexError, AssertionError:
        return float("inf")


def _spread(weights: Array, values: Array) -> Array:
    weights = jnp.asarray(weights, values.dtype)
    if weights.shape == (*values.shape, 1):
        weights = weights[..., 0]
    if weights.shape != values.shape[: weights.ndim]:
        raise ValueError(
            f"Weights {weights.shape} do not fit the loss's values {values.shape}. The loss must "
            "return one value for each example, not their mean."
        )
    weights = jnp.expand_dims(weights, range(weights.ndim, values.ndim))
    return jnp.broadcast_to(weights, values.shape)
