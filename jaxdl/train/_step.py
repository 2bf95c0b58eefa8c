"""The training step and the evaluation step, as pure functions."""

import dataclasses
import inspect
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import optax
from flax import linen
from jax import Array

from jaxdl import nn, ops, optim
from jaxdl._arrays import Tree, wide_type
from jaxdl.metrics import Metric
from jaxdl.nn._mode import mode_argument
from jaxdl.ops._computed_once import computed_once
from jaxdl.optim._pair import map_values
from jaxdl.train._arguments import check_parts
from jaxdl.train._model import forward
from jaxdl.train._objective import Logs, Loss, score, unpack
from jaxdl.train._paths import Frozen, Path, Selection, is_table, names
from jaxdl.train._state import TrainState
from jaxdl.train._task import metrics_for

type Step = Callable[[TrainState, Sequence[Tree]], tuple[TrainState, Logs]]
type Augment = Callable[..., Any]


def make_step(
    model: linen.Module,
    optimizer: optax.GradientTransformation,
    loss: Loss,
    *,
    metrics: Sequence[str | Metric] = (),
    augment: Augment | None = None,
    frozen: Selection = (),
    compute_dtype: Any = None,
    mean_weight: float = 1.0,
) -> Step:
    """A pure `step(state, batch) -> (state, logs)`, for a batch (x, y) or (x, y, weights).

    It applies the layers' penalties and constraints, and hands the optimizer row-sparse gradients
    for embedding tables if it takes them. `logs` has the batch's mean "loss", its total "weight",
    the "metrics" summaries by name, and "skipped": true if the loss or a gradient was not
    finite, in which case the variables and the optimizer's state are left as they were.
    The gradient is that of mean(weights * losses) / `mean_weight`. `fit` describes the rest.

    >>> from jaxdl import losses, train
    >>> model, optimizer, x = nn.Dense(1), optim.sgd(0.1), jnp.zeros((4, 3))
    >>> step = jax.jit(make_step(model, optimizer, losses.squared_error), donate_argnums=0)
    >>> state, logs = step(train.init(model, optimizer, jax.random.key(0), x), (x, jnp.ones(4)))
    >>> logs["loss"].item()
    1.0
    """
    check_parts(model=model, optimizer=optimizer, loss=loss, compute_dtype=compute_dtype)
    chosen, fixed = metrics_for(loss, metrics), Frozen.of(frozen)

    def step(state: TrainState, batch: Sequence[Tree]) -> tuple[TrainState, Logs]:
        x, y, weights = unpack(batch)
        key = jax.random.wrap_key_data(state.key, impl="threefry2x32")
        augment_key, key = jax.random.split(jax.random.fold_in(key, state.step))
        x, y = augmented(augment, augment_key, x, y)
        params = state.variables["params"]
        fixed.check(params)

        def objective(params: Tree) -> tuple[Array, Any]:
            params = fixed.stop_gradients(params)
            variables = {**state.variables, "params": params}
            result = forward(
                model, variables, x, key=key, frozen=fixed, compute_dtype=compute_dtype
            )
            value, logs = score(result, y, weights, loss, chosen, mean_weight)
            return value, (result, logs)

        sparse = jax.tree.map_with_path(
            lambda path, takes: takes and is_table(path) and not fixed.covers(names(path)),
            optim.sparse_leaves(optimizer, params),
        )
        (value, (result, logs)), grads = ops.sparse_value_and_grad(objective, params, sparse)
        grads = jax.tree.map(_dense_computed_once, grads, is_leaf=ops.is_row_sparse)
        finite = _all_finite(value, grads)
        extra = {"value": value, "grad": grads, "value_fn": lambda params: objective(params)[0]}
        params, opt_state = _update(optimizer, state, grads, finite, extra)
        variables = {**result.state, "params": params}
        if result.constrained:
            variables["params"] = nn.constrain(model, variables, x, **mode_argument(model, True))
        variables = {
            name: fixed.choose(old, variables[name]) for name, old in state.variables.items()
        }

        new = _keep_if(finite, (variables, opt_state), (state.variables, state.opt_state), grads)
        state = dataclasses.replace(state, variables=new[0], opt_state=new[1], step=state.step + 1)
        return state, logs | {"skipped": ~finite}

    return step


def make_eval_step(
    model: linen.Module,
    loss: Loss,
    *,
    metrics: Sequence[str | Metric] = (),
    compute_dtype: Any = None,
) -> Callable[[Tree, Sequence[Tree]], Logs]:
    """A pure `eval_step(variables, batch) -> logs`, with the model in evaluation mode."""
    chosen = metrics_for(loss, metrics)

    def eval_step(variables: Tree, batch: Sequence[Tree]) -> Logs:
        x, y, weights = unpack(batch)
        result = forward(model, variables, x, compute_dtype=compute_dtype)
        return score(result, y, weights, loss, chosen)[1]

    return eval_step


def augmented(augment: Augment | None, key: Array, x: Tree, y: Tree) -> tuple[Tree, Tree]:
    """Applies `augment(key, x) -> x` or `augment(key, x, y) -> (x, y)`."""
    if augment is None:
        return x, y
    parameters = inspect.signature(augment).parameters.values()
    required = sum(parameter.default is parameter.empty for parameter in parameters)
    return augment(key, x, y) if required == 3 else (augment(key, x), y)


def _dense_computed_once(grad: Any) -> Any:
    """Or XLA sums a bias's gradient from its activations again in each loop that reads it."""
    return grad if ops.is_row_sparse(grad) else computed_once(grad)


def _all_finite(value: Array, grads: Tree) -> Array:
    leaves = jax.tree.leaves(grads, is_leaf=ops.is_row_sparse)
    alike = defaultdict(list)
    for index, leaf in enumerate(leaves):
        array = leaf.rows if ops.is_row_sparse(leaf) else leaf
        # Each sum is several loops to compile, so the many vectors of one size share theirs.
        alike[jax.typeof(array) if array.ndim < 2 else index].append(array.astype(wide_type(array)))
    # A sum is not finite if any term is not, and is cheaper than testing each.
    sums = (reduce(jnp.add, arrays).sum() for arrays in alike.values())
    return jnp.isfinite(jnp.stack([value, *sums])).all()


def _update(
    optimizer: optax.GradientTransformation,
    state: TrainState,
    grads: Tree,
    finite: Array,
    extra: dict[str, Any],
) -> tuple[Tree, Tree]:
    """`extra` is what optax's line searches and plateau schedules ask for."""

    def unless_skipped(grad: Any) -> Any:
        if not ops.is_row_sparse(grad):
            return grad
        grad = grad.summed()  # First, so that finding the repeats need not wait for the loss.
        # Not in the loops that wait on the tables' memory.
        ids = computed_once(jnp.where(finite, grad.ids, -1))
        return dataclasses.replace(grad, ids=ids)

    params = state.variables["params"]
    grads = jax.tree.map(unless_skipped, grads, is_leaf=ops.is_row_sparse)
    update = optax.with_extra_args_support(optimizer).update
    updates, opt_state = update(grads, state.opt_state, params, **extra)
    updates = map_values(lambda each: each * state.update_scale, updates)
    return optim.apply_updates(params, updates), opt_state


def _keep_if(finite: Array, new: Tree, old: Tree, grads: Tree) -> Tree:
    """`new` or `old`. Sparse tables and their optimizer state have skipped their own rows."""
    leaves = jax.tree.leaves_with_path(grads, is_leaf=ops.is_row_sparse)
    tables = [names(path) for path, grad in leaves if ops.is_row_sparse(grad)]
    dense = [names(path) for path, grad in leaves if not ops.is_row_sparse(grad)]

    def choose(path: Path, new: Array, old: Array) -> Array:
        own = names(path)
        mirrored = max((p for p in tables + dense if own[-len(p) :] == p), key=len, default=None)
        return (
            new
            if mirrored in tables or new is old
            else jnp.where(finite, new, old).astype(old.dtype)
        )

    return jax.tree.map_with_path(choose, new, old)
