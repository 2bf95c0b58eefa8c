"""Projections that keep weights in a set, applied after each update."""

import dataclasses
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen
from jax import Array
from jax.typing import ArrayLike

from jaxdl._arrays import wide_type

type Constraint = Callable[[Array], Array]

# While `constrain` runs: the projections so far, so that a shared layer is not projected twice.
_projected: ContextVar[list[Any] | None] = ContextVar("projected", default=None)


@dataclasses.dataclass(frozen=True)
class MaxNorm:
    """Shrinks each vector along `axis` whose L2 norm exceeds `max_value`.

    The default axis takes the incoming weights of each unit of a `Dense` layer.

    >>> MaxNorm(2.5)(jnp.array([3.0, 4.0])).tolist()
    [1.5, 2.0]
    """

    max_value: ArrayLike = 2.0
    axis: int | tuple[int, ...] = 0

    def __call__(self, weights: Array) -> Array:
        norms = _norms(weights, self.axis)
        return weights * jnp.where(norms > self.max_value, self.max_value / norms, 1)


@dataclasses.dataclass(frozen=True)
class UnitNorm:
    """Scales each vector along `axis` to an L2 norm of 1. A zero vector stays zero."""

    axis: int | tuple[int, ...] = 0

    def __call__(self, weights: Array) -> Array:
        norms = _norms(weights, self.axis)
        return weights / jnp.where(norms == 0, 1, norms)


@dataclasses.dataclass(frozen=True)
class NonNeg:
    """Sets negative weights to zero."""

    def __call__(self, weights: Array) -> Array:
        return jnp.maximum(weights, 0)


def constrain(model: linen.Module, variables: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:
    """`variables["params"]` with every layer's constraints applied.

    The other arguments are `model.apply`'s. The model is called only to find its layers; under
    `jit`, that call is compiled away.

    >>> from jaxdl.nn import Dense
    >>> layer = Dense(1, use_bias=False, kernel_constraint=NonNeg())
    >>> constrain(layer, {"params": {"kernel": -jnp.eye(1)}}, jnp.ones(1))["kernel"].item()
    0.0
    """
    kwargs.setdefault("rngs", {"params": jax.random.key(0)})
    token = _projected.set([])
    try:
        return model.apply(variables, *args, mutable=True, **kwargs)[1]["params"]
    finally:
        _projected.reset(token)


def project(module: linen.Module, name: str, constraint: Constraint) -> None:
    """Under `constrain`, replaces the parameter `name` of `module` with its projection."""
    done = _projected.get()
    old: Any = module.get_variable("params", name)
    if done is not None and not any(old is earlier for earlier in done):
        done.append(jax.tree.map(lambda weights: constraint(weights).astype(weights.dtype), old))
        module.put_variable("params", name, done[-1])


def _norms(weights: Array, axis: int | tuple[int, ...]) -> Array:
    wide = weights.astype(wide_type(weights))
    return jnp.sqrt(jnp.square(wide).sum(axis, keepdims=True))
