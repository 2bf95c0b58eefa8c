"""optax's ways to combine and apply transformations, aware of sparse gradients."""

from collections.abc import Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxdl._arrays import Tree
from jaxdl.ops import is_row_sparse
from jaxdl.optim._checks import check_matches
from jaxdl.optim._pair import (
    Optimizer,
    Scalar,
    declare_sparse,
    map_values,
    pair,
    sparse_leaves,
    square,
)


@jax.jit
def apply_updates(params: Tree, updates: Tree) -> Tree:
    """`params + updates`, in the parameters' types. A sparse update touches only its rows.

    >>> apply_updates({"w": 1.0}, {"w": -0.25})["w"].item()
    0.75
    """

    def add(param: Any, update: Any) -> Array:
        param = jnp.asarray(param)
        if not is_row_sparse(update):
            return (param + update).astype(param.dtype)
        if param.dtype.itemsize < 4:  # Rounds each row only once.
            update = update.summed()
            return update.with_rows(update.gather(param) + update.rows).set_in(param)
        return update.add_to(param)

    check_matches("apply_updates", updates, params)
    return jax.tree.map(add, params, updates)


def chain(*transformations: optax.GradientTransformation) -> Optimizer:
    """`optax.chain` that keeps a gradient sparse if every transformation in it can.

    >>> optimizer = chain(clip_by_global_norm(2.0), optax.sgd(1.0))
    >>> optimizer.update(8.0, optimizer.init(0.0))[0].item()
    -2.0
    """
    if not all(hasattr(each, "update") for each in transformations):
        raise TypeError(
            "chain takes transformations, as in chain(clip_by_global_norm(1), sgd(0.1))."
        )

    def leaves(params: Tree) -> Tree:
        each = (sparse_leaves(transformation, params) for transformation in transformations)
        return jax.tree.map(lambda _, *sparse: all(sparse), params, *each)

    return declare_sparse(optax.chain(*map(_guarded, transformations)), leaves)


def partition(
    transforms: Mapping[Hashable, optax.GradientTransformation],
    param_labels: Any,
    *,
    mask_compatible_extra_args: bool = False,
) -> Optimizer:
    """`optax.partition` that keeps a gradient sparse if the transformation for its label can.

    >>> optimizer = partition({"slow": optax.sgd(1), "fast": optax.sgd(4)}, ["slow", "fast"])
    >>> [u.item() for u in optimizer.update(list(jnp.ones(2)), optimizer.init([0.0, 0.0]))[0]]
    [-1.0, -4.0]
    """

    def labels(tree: Tree) -> Tree:
        if not callable(param_labels):
            return param_labels
        # The function must see one leaf for each parameter, not a sparse gradient's two.
        rows = jax.tree.map(
            lambda g: g.rows if is_row_sparse(g) else g, tree, is_leaf=is_row_sparse
        )
        return param_labels(rows)

    def combined(labels: Tree) -> Optimizer:
        guarded = {label: _guarded(transform) for label, transform in transforms.items()}
        return optax.partition(
            guarded, labels, mask_compatible_extra_args=mask_compatible_extra_args
        )

    def update(grads: Tree, state: Tree, params: Tree = None, **extra: Any) -> tuple[Tree, Tree]:
        chosen = labels(grads if params is None else params)
        return combined(chosen).update(grads, state, params, **extra)

    def leaves(params: Tree) -> Tree:
        chosen = jax.tree.broadcast(labels(params), params)

        def part(label: Hashable) -> Tree:
            return jax.tree.map(
                lambda c, p: p if c == label else optax.MaskedNode(), chosen, params
            )

        answers = {
            label: iter(jax.tree.leaves(sparse_leaves(transform, part(label))))
            for label, transform in transforms.items()
        }
        return jax.tree.map(lambda label: next(answers[label]), chosen)

    return declare_sparse(Optimizer(combined(labels).init, update), leaves)


def clip_by_global_norm(max_norm: Scalar) -> Optimizer:
    """Scales all gradients together, so that their joint L2 norm is at most `max_norm`.

    The norm is taken in float32 and does not overflow; repeated ids are summed first.

    >>> clip = clip_by_global_norm(2.5)
    >>> clip.update(jnp.array([3.0, 4.0]), clip.init(None))[0].tolist()
    [1.5, 2.0]
    """
    return pair("clip_by_global_norm", _no_state, _clip, sparse=True, max_norm=max_norm)


def _no_state(params: Tree, **_: Any) -> Tree:
    return optax.EmptyState()


def _clip(grads: Tree, state: Tree, params: Tree, max_norm: Scalar) -> tuple[Tree, Tree]:
    def counted(grad: Any, param: Any = None) -> Array:
        if not is_row_sparse(grad):
            return grad
        inside = (grad.ids >= 0) & (True if param is None else grad.ids < len(param))
        return jnp.where(jnp.expand_dims(inside, range(1, grad.rows.ndim)), grad.rows, 0)

    grads = jax.tree.map(
        lambda g: g.summed() if is_row_sparse(g) else g, grads, is_leaf=is_row_sparse
    )
    trees = [grads] if params is None else [grads, params]
    values = jax.tree.leaves(jax.tree.map(counted, *trees, is_leaf=is_row_sparse))
    peaks = jnp.array([1.0, *(jnp.abs(value).max(initial=0) for value in values)])
    # Capped, because XLA divides by multiplying with the reciprocal, which must not underflow.
    unit = jax.lax.stop_gradient(jnp.minimum(peaks.max(), 2.0**100))
    squares = sum(square(value / unit).sum() for value in values)
    small = jnp.sqrt(squares) <= max_norm / unit
    factor = jnp.where(small, 1, max_norm / jnp.sqrt(jnp.where(small, 1, squares)))
    unit = jnp.where(small, 1, unit)
    return map_values(lambda g: g / unit * factor, grads), state


def _guarded(transformation: optax.GradientTransformation) -> Optimizer:
    """Makes gradients dense for a transformation that would mistake the ids for values."""
    inner = optax.with_extra_args_support(transformation)
    if hasattr(inner.update, "sparse_leaves"):
        return inner

    def dense(grad: Any, param: Any) -> Array:
        return grad.to_dense(param.shape) if is_row_sparse(grad) else grad

    def update(grads: Tree, state: Tree, params: Tree = None, **extra: Any) -> tuple[Tree, Tree]:
        if any(map(is_row_sparse, jax.tree.leaves(grads, is_leaf=is_row_sparse))):
            if params is None:
                raise ValueError(
                    "A RowSparse gradient must be made dense for an optax transformation, which "
                    "needs the table's shape: call update(grads, state, params)."
                )
            grads = jax.tree.map(dense, grads, params, is_leaf=is_row_sparse)
        return inner.update(grads, state, params, **extra)

    return Optimizer(inner.init, update)
