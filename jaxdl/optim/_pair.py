"""Turns an update rule into a checked, jit-compiled (init, update) pair."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec
from optax import GradientTransformationExtraArgs as Optimizer

from jaxdl._arrays import Tree, wide_type
from jaxdl.ops import RowSparse, is_row_sparse
from jaxdl.optim._checks import check_hyperparameters, check_matches

type Scalar = Any  # A number, or an array that may be traced.
type Rate = Any  # A Scalar, or a schedule: a function of the step count.


def pair(
    name: str,
    init: Callable[..., Tree],
    update: Callable[..., tuple[Tree, Tree]],
    *,
    sparse: bool = False,
    **options: Any,
) -> Optimizer:
    """An optimizer from `init(params, **options)` and `update(grads, state, params, **options)`.

    Array options are arguments of the compiled update and the others are its cache key, so an
    optimizer that is built anew at every step, as `inject_hyperparams` does, compiles once.
    """
    options = check_hyperparameters(name, options)
    leaves, structure = jax.tree.flatten(options)
    arrays = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, Array | np.ndarray)}
    static = tuple(None if i in arrays else leaf for i, leaf in enumerate(leaves))

    def update_pair(grads: Tree, state: Tree, params: Tree = None, **_: Any) -> tuple[Tree, Tree]:
        if not isinstance(state, tuple | list):
            raise TypeError(f"{name}: call update(grads, state, params), with the state from init.")
        return _update((name, update, structure, static), arrays, grads, state, params)

    return declare_sparse(
        Optimizer(partial(init, **options), update_pair),
        lambda params: jax.tree.map(lambda _: sparse, params),
    )


@partial(jax.jit, static_argnums=0)
def _update(rule: Any, arrays: dict[int, Array], grads: Tree, state: Tree, params: Tree) -> Any:
    name, update, structure, static = rule
    if params is not None:
        check_matches(name, grads, params)
    options = structure.unflatten([arrays.get(i, leaf) for i, leaf in enumerate(static)])
    wide = jax.tree.map(lambda g: g.astype(wide_type(g)) if _is_inexact(g) else g, grads)
    updates, state = update(wide, state, params, **options)

    def narrow(update: Any, grad: Any) -> Any:
        dtype = grad.rows.dtype if is_row_sparse(grad) else grad.dtype
        return map_values(lambda values: values.astype(dtype), update)

    return jax.tree.map(narrow, updates, grads, is_leaf=is_row_sparse), state


def declare_sparse(optimizer: Optimizer, leaves: Callable[[Tree], Tree]) -> Optimizer:
    optimizer.update.sparse_leaves = leaves  # type: ignore[attr-defined]
    return optimizer


def sparse_leaves(optimizer: optax.GradientTransformation, params: Tree) -> Tree:
    """For each parameter, whether `optimizer` updates only the rows of a `RowSparse` gradient."""
    declared = getattr(optimizer.update, "sparse_leaves", None)
    return declared(params) if declared else jax.tree.map(lambda _: False, params)


def map_rule(
    rule: Callable[..., tuple[Array, ...]], grads: Tree, *slots: Tree, by_row: bool = False
) -> list[Tree]:
    """Applies `rule(grad, *slots) -> (update, *slots)` to every leaf, and returns those trees.

    With `by_row`, the rule sees only the rows of a sparse gradient; otherwise all of them.
    """

    def apply(grad: Any, *old: Array) -> list[Any]:
        if is_row_sparse(grad) and by_row:
            grad = grad.summed()
            update, *rows = map(grad.with_rows, apply(grad.rows, *map(grad.gather, old)))
            return [update, *(new.set_in(slot) for new, slot in zip(rows, old, strict=True))]
        if is_row_sparse(grad):
            grad = grad.to_dense(old[0].shape)
        update, *new = rule(grad, *(slot.astype(wide_type(slot)) for slot in old))
        return [update, *(value.astype(slot.dtype) for value, slot in zip(new, old, strict=True))]

    check_matches("update", grads, slots[0])
    rule = jax.jit(rule)  # Traced once for each shape, of which a model has few.
    structure: Any
    leaves, structure = jax.tree.flatten(grads, is_leaf=is_row_sparse)
    results = list(map(apply, leaves, *map(structure.flatten_up_to, slots), strict=True))
    return [structure.unflatten(each[i] for each in results) for i in range(1 + len(slots))]


def map_values(f: Callable[[Array], Array], tree: Tree) -> Tree:
    """`jax.tree.map` that leaves the ids of sparse leaves alone."""

    def apply(leaf: Array | RowSparse) -> Array | RowSparse:
        return leaf.with_rows(f(leaf.rows)) if isinstance(leaf, RowSparse) else f(leaf)

    return jax.tree.map(apply, tree, is_leaf=is_row_sparse)


def slot(params: Tree, value: Scalar = 0, dtype: Any = None) -> Tree:
    """State shaped and sharded like the parameters, in at least float32 unless told otherwise."""
    return jax.tree.map(lambda p: jnp.full_like(p, value, dtype or wide_type(p)), params)


def counter(params: Tree) -> Array:
    """A step count, placed where an update of `params` will leave it."""
    concrete = (p for p in jax.tree.leaves(params) if not isinstance(p, jax.core.Tracer))
    sharding = getattr(next(concrete, None), "sharding", None)
    if isinstance(sharding, NamedSharding):
        return jnp.zeros((), jnp.int32, device=NamedSharding(sharding.mesh, PartitionSpec()))
    return jnp.zeros((), jnp.int32)


def schedule_state(rate: Rate, params: Tree) -> Tree:
    return optax.ScaleByScheduleState(counter(params)) if callable(rate) else optax.EmptyState()


def advance(rate: Rate, state: Tree) -> tuple[Scalar, Tree]:
    """This step's value of a constant or a schedule, and its next state."""
    if not callable(rate):
        return rate, state
    return rate(state.count), state._replace(count=optax.safe_increment(state.count))


def descend(directions: Tree, rate: Rate, state: Tree) -> tuple[Tree, Tree]:
    value, state = advance(rate, state)
    return map_values(lambda direction: -value * direction, directions), state


def square(x: Array) -> Array:
    return (x * x.conj()).real


def ratio(numerator: Array, denominator: Array) -> Array:
    """Zero where the denominator is: with no epsilon, a zero gradient must still do nothing."""
    return numerator / jnp.where(denominator == 0, jnp.inf, denominator)


def _is_inexact(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.inexact)
