"""The Inception block (Szegedy et al., 2015 and 2016)."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from flax import linen
from flax.typing import Dtype
from jax import Array

from jaxdl import ops
from jaxdl.nn._blocks import ConvBlock

type Step = str | tuple[Any, ...]


class InceptionBlock(linen.Module):
    """Parallel branches whose outputs are concatenated.

    Attributes:
        branches: Each is a sequence of steps. A step is "avg" or "max" for a 3x3 pool, or
            (features, kernel) for a `ConvBlock`. Several kernels in one step run side by side.
        strides: Above 1, the last step of each branch takes this stride, without padding.

    >>> import jax
    >>> block = InceptionBlock([[(8, 1)], [(4, 1), (8, (1, 3), (3, 1))], ["avg", (2, 1)]])
    >>> block.init_with_output(jax.random.key(0), jnp.ones((1, 5, 5, 3)))[0].shape
    (1, 5, 5, 26)
    """

    branches: Sequence[Sequence[Step]]
    strides: int = 1
    epsilon: float = 1e-3
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        def apply(step: Step, x: Array, stride: int) -> Array:
            padding = "SAME" if stride == 1 else "VALID"
            match step:
                case "max":
                    return ops.max_pool(x, (3, 3), (stride, stride), padding)
                case "avg":
                    return ops.avg_pool(x, (3, 3), (stride, stride), padding, False)
                case (features, *kernels) if kernels:
                    options: dict[str, Any] = {"epsilon": self.epsilon, "dtype": self.dtype}
                    units = (ConvBlock(features, k, stride, padding, **options) for k in kernels)
                    return jnp.concatenate([unit(x, train) for unit in units], -1)
            raise ValueError(
                f"InceptionBlock: a step is 'avg', 'max' or (features, kernel), got {step!r}."
            )

        def branch(steps: Sequence[Step], x: Array) -> Array:
            for number, step in enumerate(steps, start=1):
                x = apply(step, x, self.strides if number == len(steps) else 1)
            return x

        return jnp.concatenate([branch(steps, x) for steps in self.branches], -1)
