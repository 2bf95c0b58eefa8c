"""Adam (Kingma and Ba, 2015), with decoupled weight decay (Loshchilov and Hutter, 2019)."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxdl._arrays import Tree
from jaxdl.optim._pair import (
    Optimizer,
    Rate,
    Scalar,
    advance,
    counter,
    descend,
    map_rule,
    pair,
    ratio,
    schedule_state,
    slot,
    square,
)


def adam(
    learning_rate: Rate,
    b1: Scalar = 0.9,
    b2: Scalar = 0.999,
    eps: Scalar = 1e-8,
    eps_root: Scalar = 0.0,
    mu_dtype: Any = None,
    *,
    nesterov: bool = False,
    bias_correction: bool = True,
) -> Optimizer:
    """Adam: x -= rate * m / (sqrt(v + eps_root) + eps), for running means m of g and v of g^2.

    At step t, m and v are divided by 1 - b1^t and 1 - b2^t, unless `bias_correction` is off.
    Unlike optax's, the moments of half-precision parameters are float32.

    >>> optimizer = adam(0.1)
    >>> round(optimizer.update(7.0, optimizer.init(0.0))[0].item(), 4)
    -0.1
    """
    return pair("adam", _init, _update, **locals())


def adamw(
    learning_rate: Rate,
    b1: Scalar = 0.9,
    b2: Scalar = 0.999,
    eps: Scalar = 1e-8,
    eps_root: Scalar = 0.0,
    mu_dtype: Any = None,
    weight_decay: Rate = 1e-4,
    mask: Any = None,
    *,
    nesterov: bool = False,
    bias_correction: bool = True,
) -> Optimizer:
    """`adam` that also takes x -= rate * weight_decay * x.

    `mask` picks the parameters to decay: a tree of bools, a prefix of one, or a function from
    the parameters to one.

    >>> optimizer = adamw(0.5, weight_decay=0.25)
    >>> optimizer.update(0.0, optimizer.init(8.0), 8.0)[0].item()
    -1.0
    """
    return pair("adamw", _init_decayed, _update_decayed, **locals())


def lazy_adam(
    learning_rate: Rate,
    b1: Scalar = 0.9,
    b2: Scalar = 0.999,
    eps: Scalar = 1e-8,
    eps_root: Scalar = 0.0,
    mu_dtype: Any = None,
    *,
    nesterov: bool = False,
    bias_correction: bool = True,
) -> Optimizer:
    """`adam` that leaves alone the rows, and their moments, that a sparse gradient does not name.

    On dense gradients it is `adam`. PyTorch's `SparseAdam` adds eps before correcting v, so
    its eps acts as eps / sqrt(1 - b2^t) does here.

    >>> from jaxdl.optim import RowSparse
    >>> optimizer = lazy_adam(0.1)
    >>> gradient = RowSparse(jnp.array([2]), jnp.ones((1, 4)))
    >>> optimizer.update(gradient, optimizer.init(jnp.ones((9, 4))))[0].ids.tolist()
    [2]
    """
    return pair("lazy_adam", _init, _update, sparse=True, lazy=True, **locals())


def _init(params: Tree, learning_rate: Rate, mu_dtype: Any, **_: Any) -> Tree:
    moments = optax.ScaleByAdamState(counter(params), slot(params, dtype=mu_dtype), slot(params))
    return moments, schedule_state(learning_rate, params)


def _directions(
    grads: Tree,
    state: Tree,
    b1: Scalar,
    b2: Scalar,
    eps: Scalar,
    eps_root: Scalar,
    nesterov: bool,
    bias_correction: bool,
    lazy: bool = False,
    **_: Any,
) -> tuple[Tree, Tree]:
    t = optax.safe_increment(state.count)
    m_scale, ahead_scale, v_scale = (
        1 / (1 - decay**steps) if bias_correction else 1
        for decay, steps in [(b1, t), (b1, optax.safe_increment(t)), (b2, t)]
    )

    def rule(g: Array, m: Array, v: Array) -> tuple[Array, Array, Array]:
        m = b1 * m + (1 - b1) * g
        v = b2 * v + (1 - b2) * square(g)
        mean = b1 * m * ahead_scale + (1 - b1) * g * m_scale if nesterov else m * m_scale
        return ratio(mean, jnp.sqrt(v * v_scale + eps_root) + eps), m, v

    directions, mu, nu = map_rule(rule, grads, state.mu, state.nu, by_row=lazy)
    return directions, optax.ScaleByAdamState(t, mu, nu)


def _update(grads: Tree, state: Tree, params: Tree, **options: Any) -> tuple[Tree, Tree]:
    directions, moments = _directions(grads, state[0], **options)
    updates, schedule = descend(directions, options["learning_rate"], state[1])
    return updates, (moments, schedule)


def _init_decayed(params: Tree, weight_decay: Rate, mask: Any, **options: Any) -> Tree:
    moments, schedule = _init(params, **options)
    decay = schedule_state(weight_decay, params)
    return moments, decay if mask is None else optax.MaskedState(decay), schedule


def _update_decayed(
    grads: Tree, state: Tree, params: Tree, weight_decay: Rate, mask: Any, **options: Any
) -> tuple[Tree, Tree]:
    if params is None:
        raise ValueError("adamw: weight decay needs the parameters: update(grads, state, params).")
    directions, moments = _directions(grads, state[0], **options)
    strength, decay = advance(weight_decay, state[1] if mask is None else state[1].inner_state)

    def decayed(chosen: Any, directions: Tree, params: Tree) -> Tree:
        return jax.tree.map(
            lambda d, x: jnp.where(chosen, d + strength * x.astype(d.dtype), d), directions, params
        )

    # A mask may be a callable tree, such as a module, so only a callable leaf is called.
    is_function = callable(mask) and all(map(callable, jax.tree.leaves(mask)))
    chosen = True if mask is None else mask(params) if is_function else mask
    directions = jax.tree.map(decayed, chosen, directions, params)
    updates, schedule = descend(directions, options["learning_rate"], state[2])
    return updates, (moments, decay if mask is None else optax.MaskedState(decay), schedule)
