"""Errors that name the hyperparameter or the leaf at fault."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdl.ops import is_row_sparse

_DECAYS = {"b1", "b2", "decay", "momentum"}
_NON_NEGATIVE = {
    *("learning_rate", "weight_decay", "max_norm", "eps", "eps_root", "l1", "l2", "beta"),
    *("l2_shrinkage", "initial_scale", "initial_accumulator_value"),
}


def check_hyperparameters(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """Validates the concrete values, and widens half-precision ones for the arithmetic."""
    numeric = {
        key: _checked(name, key, value)
        for key, value in options.items()
        if key in _DECAYS | _NON_NEGATIVE and value is not None and not callable(value)
    }
    return options | numeric


def _checked(name: str, key: str, value: Any) -> Any:
    half = getattr(value, "dtype", None) in (jnp.bfloat16, jnp.float16)
    if not isinstance(value, jax.core.Tracer):
        number = np.asarray(value)
        if number.dtype.kind in "USO" or isinstance(value, tuple | list):
            raise TypeError(f"{name}: {key} must be a number, got {value!r}.")
        if key in _DECAYS and not np.all((number >= 0) & (number < 1)):
            hint = (
                f" {number.dtype} rounds values near 1 up to it; pass "
                "hyperparam_dtype=jnp.float32 to optax.inject_hyperparams."
            )
            raise ValueError(f"{name}: {key} must be in [0, 1), got {value}.{hint * half}")
        if not np.all(number >= 0):
            raise ValueError(f"{name}: {key} must not be negative or NaN, got {value}.")
    if half and key in _DECAYS:
        # A traced decay that was rounded up to 1 cannot be refused, so it is rounded down.
        value = jnp.minimum(value, 1 - jnp.finfo(value.dtype).epsneg)
    return value.astype(jnp.float32) if half else value


def check_matches(name: str, grads: Any, params: Any) -> None:
    """Raises unless the two trees have the same leaves, with the same shapes."""
    given, expected = (
        {
            jax.tree_util.keystr(path): leaf
            for path, leaf in jax.tree.leaves_with_path(tree, is_leaf=is_row_sparse)
        }
        for tree in (grads, params)
    )
    if given.keys() != expected.keys():
        raise ValueError(
            f"{name}: the gradients must have the same leaves as the parameters. "
            f"Missing: {sorted(expected.keys() - given.keys())}; "
            f"unexpected: {sorted(given.keys() - expected.keys())}."
        )
    for path, grad in given.items():
        shape = jnp.shape(expected[path])
        if is_row_sparse(grad):
            grad, shape = grad.rows, jnp.shape(grad.ids) + shape[1:]
        if jnp.shape(grad) != shape:
            raise ValueError(
                f"{name}: the gradient{path} has shape {jnp.shape(grad)}, but its parameter "
                f"needs {shape}."
            )
