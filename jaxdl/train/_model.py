"""Calling any linen model: its training flag, its compute type and its frozen parts."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl._arrays import Tree
from jaxdl.nn._mode import mode_argument
from jaxdl.nn._regularizers import requiring_penalties
from jaxdl.train._paths import Frozen, is_table


@dataclasses.dataclass
class Forward:
    """One call of a model, and what it did besides computing its outputs."""

    outputs: Tree
    state: dict[str, Tree]  # The collections other than "params", updated.
    penalty: Array
    constrained: bool


jax.tree_util.register_dataclass(Forward, ["outputs", "state", "penalty"], ["constrained"])


def forward(
    model: linen.Module,
    variables: dict[str, Tree],
    x: Tree,
    *,
    key: Array | None = None,
    frozen: Frozen = Frozen(),  # noqa: B008
    compute_dtype: Any = None,
) -> Forward:
    """Calls the model, in training mode if there is a `key`."""
    modules: list[linen.Module] = []
    mode = mode_argument(model, key is not None)
    # A model with no flag for its mode is taken to be written for training.
    unswitched = key is None and not mode

    def intercept(call: Callable[..., Any], args: Sequence[Any], kwargs: Any, context: Any) -> Any:
        module = context.module
        modules.append(module)
        if context.method_name != "__call__":
            return call(*args, **kwargs)
        if isinstance(module, linen.BatchNorm) and (
            unswitched or frozen.covers((*module.path, "mean"))
        ):
            return call(*args[:1], **kwargs | _override(module, "use_running_average"))
        if isinstance(module, linen.Dropout) and unswitched:
            return call(*args[:1], **kwargs | _override(module, "deterministic"))
        if hasattr(module, "nnx_class") and unswitched:
            kwargs = {"nnx_method": _evaluate_nnx} | kwargs
        result = call(*args, **kwargs)
        return _cast(result, compute_dtype) if isinstance(module, linen.Embed) else result

    # Casting a table would copy it, so its rows are cast instead.
    params = jax.tree.map_with_path(
        lambda path, leaf: leaf if is_table(path) else _cast(leaf, compute_dtype),
        variables.get("params", {}),
    )
    names = [name for name in variables if name != "params"]
    # Flax falls back on the "params" key for any other stream that a model asks for.
    keys = jax.random.split(jax.random.key(0) if key is None else key)
    with linen.intercept_methods(intercept), requiring_penalties():
        outputs, mutated = model.apply(
            {**variables, "params": params},
            _cast(x, compute_dtype),
            rngs={"dropout": keys[0], "params": keys[1]},
            mutable=[*names, "losses"],
            **mode,
        )
    constrained = any(
        isinstance(module, nn.Dense) and (module.kernel_constraint or module.bias_constraint)
        for module in modules
    )
    outputs = _cast(outputs, None if compute_dtype is None else jnp.float32)
    state = {name: mutated[name] for name in names}
    return Forward(outputs, state, nn.penalty(mutated), constrained)


def _override(module: linen.Module, option: str) -> dict[str, bool]:
    """The module is this call's own copy, and Flax refuses an option that is set in two places."""
    object.__setattr__(module, option, None)
    return {option: True}


def _evaluate_nnx(module: Any, *args: Any, **kwargs: Any) -> Any:
    module.eval()
    return module(*args, **kwargs)


def _cast(tree: Tree, dtype: Any) -> Tree:
    def cast(leaf: Array) -> Array:
        return leaf.astype(dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf

    return tree if dtype is None else jax.tree.map(cast, tree)
