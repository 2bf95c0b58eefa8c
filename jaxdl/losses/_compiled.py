"""`jax.jit` for functions that people call with lists, and with options that must be checked."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec

import jax
import jax.numpy as jnp
from jax import Array

P = ParamSpec("P")

_STATIC = {"axis", "ignore_label"}
_FRACTIONS = {"alpha", "label_smoothing"}


def compiled(loss: Callable[P, Array]) -> Callable[P, Array]:
    """Options left at their defaults are constants, so the terms they turn off cost nothing."""
    names = list(inspect.signature(loss).parameters)
    jitted = jax.jit(loss, static_argnames=_STATIC.intersection(names))

    def prepare(name: str, value: Any) -> Any:
        if name in _FRACTIONS and not isinstance(value, jax.core.Tracer) and not 0 <= value <= 1:
            raise ValueError(f"{loss.__name__}: {name} must be between 0 and 1, got {value}.")
        if isinstance(value, list | tuple):
            return tuple(value) if name in _STATIC else jnp.asarray(value)
        return value

    @functools.wraps(loss)
    def call(*args: Any, **kwargs: Any) -> Array:
        args = (*map(prepare, names, args), *args[len(names) :])
        return jitted(*args, **{name: prepare(name, value) for name, value in kwargs.items()})

    return call
