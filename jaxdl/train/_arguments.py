"""Errors for arguments of the wrong kind, before they fail somewhere deep in a trace."""

from numbers import Integral
from typing import Any

import jax.numpy as jnp

# A test of each argument, and what it should have been.
_PARTS: dict[str, tuple[Any, str]] = {
    "model": (lambda x: hasattr(x, "apply"), "a linen module, such as models.MLP()"),
    "optimizer": (lambda x: hasattr(x, "update"), "an optimizer, such as optim.adam(1e-3)"),
    "loss": (callable, "a function, such as losses.squared_error"),
    "preprocess": (
        lambda x: x is None or hasattr(x, "transform"),
        "a fitted scaler or encoder, such as StandardScaler().fit(x)",
    ),
}


def check_parts(compute_dtype: Any = None, **parts: Any) -> None:
    for name, part in parts.items():
        fits, expected = _PARTS[name]
        if isinstance(part, type) or not fits(part):
            given = getattr(
                part, "__name__", part if isinstance(part, str) else type(part).__name__
            )
            raise TypeError(f"{name} must be {expected}, got {given!r}.")
    if compute_dtype is not None and not jnp.issubdtype(compute_dtype, jnp.floating):
        raise TypeError(f"compute_dtype must be a floating-point type, got {compute_dtype}.")


def check_counts(**counts: tuple[Any, int]) -> None:
    """Each is a value and the least that it may be."""
    for name, (value, least) in counts.items():
        if not isinstance(value, Integral) or value < least:
            raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
