"""The dense layer, with Keras's activation, regularizers and constraints."""

from collections.abc import Callable

import jax
from flax import linen
from jax import Array

from jaxdl.nn._constraints import Constraint, project
from jaxdl.nn._regularizers import L1L2, Regularizer, add_penalty, l1, l2


class Dense(linen.Dense):
    """`flax.linen.Dense`, with the same variables, and Keras's further options.

    `train.make_step` and `fit` add the penalties to the loss and apply the constraints after
    each update. A hand-written loop uses `nn.penalty` and `nn.constrain`.

    Attributes:
        activation: A function of the output, or the name of one in `jax.nn`.
        activity_regularizer: A penalty on the activated output, divided by the batch size.

    >>> import jax.numpy as jnp
    >>> layer = Dense(2, activation="softmax")
    >>> layer.init_with_output(jax.random.key(0), jnp.zeros(3))[0].tolist()
    [0.5, 0.5]
    """

    activation: Callable[[Array], Array] | str | None = None
    kernel_regularizer: Regularizer | None = None
    bias_regularizer: Regularizer | None = None
    activity_regularizer: Regularizer | None = None
    kernel_constraint: Constraint | None = None
    bias_constraint: Constraint | None = None

    @linen.compact
    def __call__(self, inputs: Array) -> Array:
        self._check()
        y = _activation(self.activation)(super().__call__(inputs))
        for name in ("kernel", "bias") if self.use_bias else ("kernel",):
            if regularizer := getattr(self, f"{name}_regularizer"):
                weights = linen.meta.unbox(self.get_variable("params", name))
                add_penalty(self, f"{name}_penalty", regularizer(weights), once=True)
            if constraint := getattr(self, f"{name}_constraint"):
                project(self, name, constraint)
        if self.activity_regularizer:
            value = self.activity_regularizer(y) / (y.shape[0] if y.ndim > 1 else 1)
            add_penalty(self, "activity_penalty", value, once=False)
        return y

    @linen.nowrap
    def _check(self) -> None:
        if isinstance(self.use_bias, str) or callable(self.use_bias):
            raise TypeError(
                f"Dense: the second argument is use_bias, as in Flax, got {self.use_bias!r}. "
                "Pass it as activation=."
            )
        for part in ("kernel", "bias", "activity"):
            given = getattr(self, f"{part}_regularizer")
            if given is not None and (not callable(given) or given in (l1, l2, L1L2)):
                raise TypeError(
                    f"Dense: {part}_regularizer must be like nn.l2(1e-4), got {given!r}."
                )


def _activation(activation: Callable[[Array], Array] | str | None) -> Callable[[Array], Array]:
    if callable(activation):
        return activation
    name = "identity" if activation in (None, "linear") else str(activation)
    if not hasattr(jax.nn, name):
        raise ValueError(f"Dense: activation {name!r} is not a function in jax.nn, such as 'relu'.")
    return getattr(jax.nn, name)
