"""Turning what users hold into trees of NumPy arrays that JAX takes without loss."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.errors import ScopeParamShapeError

from jaxdl._arrays import Tree
from jaxdl.preprocessing._columns import column_names, numeric_array


def as_arrays(tree: Tree, name: str, rows: int | None = None) -> Tree:
    """Each leaf as a numeric NumPy array. Memory maps stay as they are.

    A list is data, unless it holds arrays and its length is not `rows`: then it is a pytree.
    """
    if type(tree) is np.ndarray and tree.ndim and tree.dtype.kind in "biuf":
        return tree

    def is_data(node: Any) -> bool:
        if not isinstance(node, list):
            return False
        nested = node and (
            (np.ndim(node[0]) and hasattr(node[0], "shape")) or isinstance(node[0], Mapping)
        )
        return not nested or rows in (None, len(node))

    def convert(path: Any, leaf: Any) -> np.ndarray:
        where = name + jax.tree_util.keystr(path) if path else name
        if path and frame_columns(leaf):
            raise ValueError(
                f"{where} is a frame inside a pytree, where its columns cannot be matched by name. "
                "Pass frame[columns].to_numpy()."
            )
        try:
            array = leaf if isinstance(leaf, np.memmap) else numeric_array(leaf)
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"{where} must be a rectangular array of numbers: {error}. For text, pass a fitted "
                "encoder as preprocess=, and number labels with np.unique(y, return_inverse=True)."
            ) from None
        if array.ndim == 0 or array.dtype.kind in "mM":
            raise ValueError(f"{where} must be numbers with a row for each example, got {leaf!r}.")
        return array

    return jax.tree.map_with_path(convert, tree, is_leaf=is_data)


def is_read_in_parts(x: Any) -> bool:
    """Preprocessing a memory map or bytes all at once would take far more memory than they do."""
    return isinstance(x, np.memmap) or getattr(x, "dtype", None) == np.uint8


def row_count(parts: Mapping[str, Tree]) -> int:
    return common_length(
        {
            name + jax.tree_util.keystr(path): leaf
            for name, tree in parts.items()
            for path, leaf in jax.tree.leaves_with_path(tree)
        }
    )


def common_length(arrays: Mapping[str, np.ndarray]) -> int:
    counts = {name: len(array) for name, array in arrays.items()}
    if len(set(counts.values())) != 1:
        raise ValueError(f"All arrays must have the same number of rows, got {counts}.")
    return next(iter(counts.values()))


def narrow(tree: Tree) -> Tree:
    """In the types that JAX will use. `check_values` tells whether that loses anything."""
    return jax.tree.map(narrow_array, tree)


def narrow_array(array: np.ndarray) -> np.ndarray:
    if (dtype := _device_type(array)) == array.dtype:
        return np.asarray(array)
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype)


def check_values(
    tree: Tree, name: str, describe_row: Callable[[int], str], columns: list[Any] | None = None
) -> None:
    for path, leaf in jax.tree.leaves_with_path(tree):
        check_array(leaf, name + jax.tree_util.keystr(path), describe_row, columns)


def check_array(
    array: np.ndarray,
    name: str,
    describe_row: Callable[[int], str],
    columns: list[Any] | None = None,
) -> None:
    """Refuses NaN, infinity and values that JAX's 32-bit types would turn into others."""
    if array.size and (limits := _limits(array.dtype, _device_type(array))):
        low, high, rule = limits
        if not (array.min() >= low and array.max() <= high):
            refuse(array, ~((array >= low) & (array <= high)), name, describe_row, rule, columns)


@functools.cache
def _limits(given: np.dtype, narrowed: np.dtype) -> tuple[Any, Any, str] | None:
    if jnp.issubdtype(narrowed, jnp.floating):
        floats = jnp.finfo(narrowed)
        return floats.min, floats.max, f"values must be finite in {narrowed}"
    if jnp.issubdtype(narrowed, jnp.integer) and narrowed != given:
        rule = f"integers must fit in {narrowed}; scale or encode them with preprocess="
        return jnp.iinfo(narrowed).min, jnp.iinfo(narrowed).max, rule
    return None


def refuse(
    values: np.ndarray,
    wrong: np.ndarray,
    name: str,
    describe_row: Callable[[int], str],
    rule: str,
    columns: list[Any] | None = None,
) -> None:
    """Raises an error that names the first wrong value, if there is one."""
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        row, *rest = index
        place = f", position {tuple(rest)}" if rest else ""
        if len(rest) == 1:
            named = columns is not None and len(columns) == values.shape[1]
            place = f", column {columns[rest[0]] if columns and named else rest[0]!r}"
        raise ValueError(f"{name} has {values[index]} in {describe_row(row)}{place}: {rule}.")


@contextlib.contextmanager
def explaining_shapes(x: Tree, example: Tree) -> Iterator[None]:
    """Some models take rows of other shapes, so a difference is named only if the model fails."""
    try:
        yield
    except (ScopeParamShapeError, TypeError) as error:
        given, usual = ([leaf.shape[1:] for leaf in jax.tree.leaves(t)] for t in (x, example))
        if given == usual:
            raise
        raise ValueError(
            f"x has rows of shape {', '.join(map(str, given))}, but the model was trained on "
            f"{', '.join(map(str, usual))}."
        ) from error


def frame_columns(x: Any) -> list[Any] | None:
    return None if isinstance(x, Mapping) else column_names(x)


def _device_type(leaf: np.ndarray) -> np.dtype:
    return _narrowed(leaf.dtype, jax.config.jax_enable_x64)


@functools.cache
def _narrowed(given: np.dtype, _x64: bool) -> np.dtype:
    dtype = np.dtype(np.float64) if given == np.longdouble else given.newbyteorder("=")
    return jax.dtypes.canonicalize_dtype(dtype)
