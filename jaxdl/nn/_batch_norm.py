"""Batch normalization with running averages."""

from typing import Any

import jax.numpy as jnp
from flax import linen
from flax.linen.dtypes import canonicalize_dtype
from jax import Array
from numpy.lib.array_utils import normalize_axis_tuple

from jaxdl import ops


class BatchNorm(linen.BatchNorm):
    """`flax.linen.BatchNorm` on `ops.batch_norm`: the same arguments and variables.

    The variance is always the stable one, whatever `use_fast_variance` says, and devices are
    weighted by how many unmasked values they hold.

    Attributes:
        warm_start: Let the first batch replace the initial running mean of 0 and variance of 1
            instead of being averaged with them, so that a short run evaluates correctly.

    >>> import jax
    >>> layer, x = BatchNorm(False, warm_start=True), jnp.array([[1.0], [5.0]])
    >>> _, state = layer.apply(layer.init(jax.random.key(0), x), x, mutable="batch_stats")
    >>> state["batch_stats"]["mean"].item(), state["batch_stats"]["var"].item()
    (3.0, 4.0)
    """

    warm_start: bool = False

    @linen.compact
    def __call__(
        self, x: Array, use_running_average: bool | None = None, *, mask: Array | None = None
    ) -> Array:
        use_running_average = linen.merge_param(
            "use_running_average", self.use_running_average, use_running_average
        )
        shape = [x.shape[dim] for dim in sorted(normalize_axis_tuple(self.axis, x.ndim))]
        stats_dtype = jnp.float32 if self.force_float32_reductions else self.param_dtype
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, shape, stats_dtype)
        running_var = self.variable("batch_stats", "var", jnp.ones, shape, stats_dtype)
        params: dict[str, Any] = {
            name: self.param(name, init, shape, self.param_dtype)
            for name, init, used in [
                ("scale", self.scale_init, self.use_scale),
                ("bias", self.bias_init, self.use_bias),
            ]
            if used
        }
        dtype = canonicalize_dtype(x, *params.values(), dtype=self.dtype)
        x = x.astype(jnp.promote_types(x.dtype, dtype))

        mean, var = running_mean.value, running_var.value
        if not use_running_average:
            untouched = (mean == 0) & (var == 1) & self.warm_start
            mean, var, size = ops.batch_stats(
                x,
                self.axis,
                mask=mask,
                axis_name=None if self.is_initializing() else self.axis_name,
                axis_index_groups=self.axis_index_groups,
            )
            for running, new in [(running_mean, mean), (running_var, var)]:
                average = self.momentum * running.value + (1 - self.momentum) * new
                average = jnp.where(size == 0, running.value, jnp.where(untouched, new, average))
                if not self.is_initializing():
                    running.value = average
        options: dict[str, Any] = {"axis": self.axis, "epsilon": self.epsilon, "mask": mask}
        return ops.batch_norm(x, **params, mean=mean, var=var, **options).astype(dtype)
