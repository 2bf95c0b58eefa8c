"""Follow the regularized leader (McMahan et al., 2013)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxdl._arrays import Tree
from jaxdl.optim._pair import (
    Optimizer,
    Rate,
    Scalar,
    advance,
    map_rule,
    pair,
    ratio,
    schedule_state,
    slot,
)


class FtrlState(NamedTuple):
    sum_of_squares: Tree
    linear: Tree


def ftrl(
    learning_rate: Rate,
    l1: Scalar = 0.0,
    l2: Scalar = 0.0,
    *,
    initial_accumulator_value: Scalar = 0.1,
    learning_rate_power: Scalar = -0.5,
    l2_shrinkage: Scalar = 0.0,
    beta: Scalar = 0.0,
) -> Optimizer:
    """FTRL-Proximal, whose `l1` leaves weights at exactly zero.

    With n += g^2 and z += g - (sqrt(n) - sqrt(n_before)) / rate * x, the weight becomes
    (clip(z, -l1, l1) - z) / ((sqrt(n) + beta) / rate + 2 * l2). A weight is left alone while its
    gradient is zero, where Keras would recompute it; from a zero start the two agree.

    >>> optimizer = ftrl(0.1, l1=1.0)
    >>> optimizer.update(0.5, optimizer.init(0.0), 0.0)[0].item()
    0.0
    """
    return pair("ftrl", _init, _update, sparse=True, **locals())


def _init(params: Tree, learning_rate: Rate, initial_accumulator_value: Scalar, **_: Any) -> Tree:
    state = FtrlState(slot(params, initial_accumulator_value), slot(params))
    return state, schedule_state(learning_rate, params)


def _update(
    grads: Tree,
    state: Tree,
    params: Tree,
    learning_rate: Rate,
    l1: Scalar,
    l2: Scalar,
    learning_rate_power: Scalar,
    l2_shrinkage: Scalar,
    beta: Scalar,
    **_: Any,
) -> tuple[Tree, Tree]:
    if params is None:
        raise ValueError("ftrl: the update needs the parameters: update(grads, state, params).")
    rate, schedule = advance(learning_rate, state[1])

    def rule(g: Array, n: Array, z: Array, x: Array) -> tuple[Array, ...]:
        # A warm-up may start from a rate of zero, which the formula would divide by.
        moves = (g != 0) & (rate != 0)
        new_n = n + g * g
        before, after = n**-learning_rate_power, new_n**-learning_rate_power
        new_z = z + g + 2 * l2_shrinkage * x - ratio(after - before, rate) * x
        target = ratio(jnp.clip(new_z, -l1, l1) - new_z, ratio(after + beta, rate) + 2 * l2)
        n, z = jnp.where(moves, new_n, n), jnp.where(moves, new_z, z)
        return jnp.where(moves, target - x, 0), n, z, x

    updates, sums, linear, _params = map_rule(rule, grads, *state[0], params, by_row=True)
    return updates, (FtrlState(sums, linear), schedule)
