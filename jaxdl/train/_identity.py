"""What makes two calls of `fit` the same run, in terms that outlast library versions."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from jaxdl._arrays import Tree
from jaxdl.train._paths import named_leaves


def describe(value: Any, depth: int = 8) -> Any:
    """Settings as JSON. Defaults are left out, so a version that adds an option changes nothing."""
    inner = functools.partial(describe, depth=depth - 1)
    if isinstance(value, np.generic):
        return describe(value.item())
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if depth == 0:
        return None
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, tuple | list | range):
        return list(map(inner, value))
    if isinstance(value, Mapping):
        return {str(key): inner(item) for key, item in value.items()}
    if isinstance(value, functools.partial):
        arguments = dict(enumerate(value.args)) | value.keywords
        return (
            {"function": inner(value.func), **inner(arguments)} if arguments else inner(value.func)
        )
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        described = (
            (field, inner(getattr(value, field.name)))
            for field in dataclasses.fields(value)
            if field.name not in ("parent", "name")
        )
        fields = {field.name: given for field, given in described if given != inner(field.default)}
        return {"class": type(value).__name__, **fields}
    return getattr(value, "__name__", type(value).__name__)


def shapes(tree: Tree) -> dict[str, str]:
    return {name: f"{leaf.dtype}{list(leaf.shape)}" for name, leaf in named_leaves(tree).items()}


def optimizer_response(optimizer: optax.GradientTransformation, params: Tree) -> list[float]:
    """The sizes of a few updates to miniature parameters: all that shows of its settings."""
    ones = jax.tree.map(lambda p: jnp.ones([min(size, 2) for size in p.shape]), params)
    update = optax.with_extra_args_support(optimizer).update

    def cost(params: Tree) -> jax.Array:
        return optax.tree.norm(params, squared=True)

    def step(state: Tree, trial: jax.Array) -> tuple[Tree, Any]:
        gradient, skip = trial

        def move_on(path: Any, leaf: jax.Array) -> jax.Array:
            """Advancing the counters reaches the later parts of a schedule."""
            is_counter = getattr(path[-1], "name", None) == "count"
            return leaf + skip.astype(leaf.dtype) if is_counter else leaf

        state = jax.tree.map_with_path(move_on, state)
        grads = jax.tree.map(lambda p: p * gradient, ones)
        updates, state = update(grads, state, ones, value=cost(ones), grad=grads, value_fn=cost)
        return state, sum(jnp.abs(leaf).sum() for leaf in jax.tree.leaves(updates))

    gradients = [0, 1e-6, 1e-3, 1, 100, 0.1, 0.1, 0.1, 1, 1, 1]
    trials = jnp.array([gradients, [0] * 8 + [100, 1000, 10000]]).T
    return jax.jit(lambda: jax.lax.scan(step, optimizer.init(ones), trials)[1])().tolist()


def probe_rows(example: Tree) -> Tree:
    """A fixed, made-up input on which to compare what two models compute."""

    def fill(leaf: Any) -> np.ndarray:
        wave = np.sin(np.arange(1, leaf.size + 1)).reshape(leaf.shape)
        return (wave if jnp.issubdtype(leaf.dtype, jnp.floating) else wave > 0).astype(leaf.dtype)

    return jax.tree.map(fill, example)


def fingerprint(tree: Tree) -> list[list[float]]:
    """For each array, a weighted sum of all its values, and their norm.

    Unlike a hash, it survives the rounding of another machine's preprocessing.
    """

    def one(leaf: Any) -> list[float]:
        total, squares, step = 0.0, 0.0, max(1, 2**22 * len(leaf) // max(1, leaf.size))
        for start in range(0, len(leaf), step):
            part = np.asarray(leaf[start : start + step], np.float64)
            part = np.nan_to_num(part.reshape(len(part), -1), posinf=0, neginf=0)
            rows, columns = start + np.arange(len(part)), np.arange(part.shape[1])
            total += np.sin(rows * 2**0.5 + 1) @ part @ np.sin(columns * 3**0.5 + 1)
            squares += np.vdot(part, part)
        return [float(total), float(squares**0.5)]

    return [one(np.atleast_1d(leaf)) for leaf in jax.tree.leaves(tree)]


def same_fingerprint(saved: list[list[float]], now: list[list[float]]) -> bool:
    pairs = zip(saved, now, strict=False)
    return len(saved) == len(now) and all(abs(a[0] - b[0]) <= 1e-6 * a[1] for a, b in pairs)


def first_difference(saved: Any, given: Any, where: str) -> str | None:
    if isinstance(saved, dict) and isinstance(given, dict):
        parts = ((saved.get(key), given.get(key), f"{where} {key}") for key in saved | given)
        return next(filter(None, (first_difference(*part) for part in parts)), None)
    return None if saved == given else f"{where.strip()} was {saved!r} and is now {given!r}"
