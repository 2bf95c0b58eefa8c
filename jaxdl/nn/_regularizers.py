"""Penalties that layers add to the loss, through the "losses" collection."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen
from jax import Array
from jax.typing import ArrayLike

from jaxdl._arrays import wide_type

type Regularizer = Callable[[Array], Array]

_required = ContextVar("penalties_required", default=False)


@dataclasses.dataclass(frozen=True)
class L1L2:
    """l1 * sum(|x|) + l2 * sum(x^2), as in Keras.

    >>> L1L2(l1=1.0, l2=0.5)(jnp.array([-2.0, 0.0])).item()
    4.0
    """

    l1: ArrayLike = 0.0
    l2: ArrayLike = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, int | float) and not value >= 0:
                raise ValueError(f"L1L2: {name} must not be negative, got {value}.")

    def __call__(self, x: Array) -> Array:
        x = x.astype(wide_type(x))
        # sign(x) * x has gradient 0 at 0, where abs would push a zero weight away.
        return (jnp.sign(x) * x).sum() * self.l1 + jnp.square(x).sum() * self.l2


def l1(strength: ArrayLike = 0.01) -> L1L2:
    """strength * sum(|x|)."""
    return L1L2(l1=strength)


def l2(strength: ArrayLike = 0.01) -> L1L2:
    """strength * sum(x^2)."""
    return L1L2(l2=strength)


def penalty(collections: Mapping[str, Any]) -> Array:
    """The sum of all penalties, from the second result of `apply(..., mutable="losses")`.

    >>> from jaxdl.nn import Dense
    >>> layer = Dense(1, use_bias=False, kernel_regularizer=l2(0.5))
    >>> variables = {"params": {"kernel": jnp.array([[4.0]])}}
    >>> penalty(layer.apply(variables, jnp.ones(1), mutable="losses")[1]).item()
    8.0
    """
    return sum(map(jnp.sum, jax.tree.leaves(collections.get("losses"))), jnp.zeros(()))


@contextlib.contextmanager
def requiring_penalties() -> Iterator[None]:
    """Within this, a penalty that cannot reach the "losses" collection is an error."""
    token = _required.set(True)
    try:
        yield
    finally:
        _required.reset(token)


def add_penalty(module: linen.Module, name: str, value: Array, *, once: bool) -> None:
    """With `once`, a layer that is called again does not count the penalty again."""
    if module.is_initializing():
        return
    combine = (lambda _, new: new) if once else jnp.add
    if not module.sow("losses", name, value, combine, lambda: 0.0) and _required.get():
        raise ValueError(
            f"The {name} of {'/'.join(module.path)} cannot reach the loss. "
            'Add the "losses" collection to the nn.scan or nn.vmap around it, as in '
            'variable_axes={"params": 0, "losses": 0}.'
        )
