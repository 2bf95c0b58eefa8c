"""`jax.jit` for functions that people call with lists, and with options that must be checked."""

import functools
import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxdl._arrays import check_aligned

_STATIC = {"axis", "ignore_label"}
_FRACTIONS = {"alpha", "label_smoothing"}


def compiled[**P](loss: Callable[P, Array]) -> Callable[P, Array]:
    """Options left at their defaults are constants, so the terms they turn off cost nothing."""
    names = list(inspect.signature(loss).parameters)
    jitted = jax.jit(loss, static_argnames=_STATIC.intersection(names))

    def prepare(name: str, value: Any) -> Any:
        if name in _FRACTIONS and not isinstance(value, jax.core.Tracer) and not 0 <= value <= 1:
            raise ValueError(f"{loss.__name__}: {name} must be between 0 and 1, got {value}.")
        if name == "delta" and isinstance(value, Real) and value < 0:
            raise ValueError(f"{loss.__name__}: delta must not be negative, got {value}.")
        if name in _STATIC:
            return tuple(value) if isinstance(value, list) else value
        if value is None or isinstance(value, Array | Real):
            return value
        if any(isinstance(leaf, Array) for leaf in jax.tree.leaves(value)):
            return jnp.asarray(value)
        return _from_host(f"{loss.__name__}: {name}", np.asarray(value))

    @functools.wraps(loss)
    def call(*args: Any, **kwargs: Any) -> Array:
        check_aligned(**dict(zip(names, args, strict=False)) | kwargs)
        args = (*map(prepare, names, args, strict=False), *args[len(names) :])
        return jitted(*args, **{name: prepare(name, value) for name, value in kwargs.items()})

    return call


def _from_host(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "USOT":
        raise ValueError(
            f"{name} must be numbers, got {array.dtype}. To number text labels, use "
            "np.unique(labels, return_inverse=True)."
        )
    # JAX would keep only the low 32 bits of these.
    wraps = array.dtype.kind in "iu" and array.size and max(-int(array.min()), array.max()) >= 2**31
    return array.astype(float) if wraps else array
