"""What all metrics share: summaries of batches, merged on the host in float64."""

import abc
import dataclasses
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdl._arrays import check_aligned

type Values = Any  # A NumPy or a JAX array: the arithmetic runs in the library that holds the data.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Metric(abc.ABC):
    """A figure that can be accumulated over batches of any size.

    `summarize` reduces a batch to one array, and works under `jit`. `result` turns any number of
    summaries, single or stacked by `scan`, into the figure. Calling the metric does both.
    """

    name: str

    def __call__(self, outputs: Values, labels: Values, weights: Values = None) -> float:
        return self.result(self.summarize(outputs, labels, weights))

    def summarize(self, outputs: Values, labels: Values, weights: Values = None) -> Values:
        """`weights` has one entry for each example, or for each label."""
        check_aligned(outputs=outputs, labels=labels, weights=weights)
        traced = any(isinstance(x, jax.core.Tracer) for x in (outputs, labels, weights))
        xp = jnp if traced else np
        outputs, labels = xp.asarray(outputs), xp.asarray(labels)
        outputs = outputs.astype(jnp.promote_types(outputs.dtype, "float32"), copy=False)
        weights = xp.asarray(1.0 if weights is None else weights, float)
        return self._summarize(xp, outputs, labels, weights)

    def merge(self, *summaries: Values) -> np.ndarray:
        """One summary that stands for them all."""
        arrays = (np.asarray(summary, np.float64) for summary in summaries)
        return np.sum([array.reshape(-1, *array.shape[-2:]).sum(0) for array in arrays], 0)

    def result(self, *summaries: Values) -> float:
        """The figure over all the batches: NaN if they have no weight, or an output was NaN."""
        if not summaries:
            raise ValueError(f"{self.name}: result needs the summary of at least one batch.")
        with np.errstate(invalid="ignore", divide="ignore"):
            return float(self._result(self.merge(*summaries)))

    @abc.abstractmethod
    def _summarize(
        self, xp: ModuleType, outputs: Values, labels: Values, weights: Values
    ) -> Values: ...

    def _result(self, summary: np.ndarray) -> Any:
        return np.mean(summary[:, 0] / summary[:, 1])

    def _spread(self, xp: ModuleType, weights: Values, shape: tuple[int, ...]) -> Values:
        """The weights in `shape`, whose leading axes they must have."""
        while weights.ndim > len(shape) and weights.shape[-1] == 1:
            weights = weights[..., 0]
        if weights.shape != shape[: weights.ndim]:
            raise ValueError(f"{self.name}: weights {weights.shape} do not fit labels {shape}.")
        return xp.broadcast_to(weights[..., *[None] * (len(shape) - weights.ndim)], shape)


def weighted_sums(xp: ModuleType, values: Values, weights: Values) -> Values:
    """The summary of a mean: for each column of `values`, its weighted sum and total weight."""
    values = xp.where(weights == 0, 0, values)  # Padding may hold anything.
    return xp.stack([(values * weights).sum(0), weights.sum(0)], -1).reshape(-1, 2)


def without_unit_axis(outputs: Values, labels: Values) -> tuple[Values, Values]:
    """Drops a last axis of size 1: a one-unit head, or labels held as a column."""
    if labels.ndim > 1 and labels.shape[-1] == 1 and labels.ndim >= outputs.ndim:
        labels = labels[..., 0]
    return (outputs[..., 0] if outputs.shape == (*labels.shape, 1) else outputs), labels
