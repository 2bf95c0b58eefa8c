"""AdaGrad (Duchi, Hazan and Singer, 2011)."""

from typing import Any

import jax.numpy as jnp
import optax
from jax import Array

from jaxdl._arrays import Tree
from jaxdl.optim._pair import (
    Optimizer,
    Rate,
    Scalar,
    descend,
    map_rule,
    pair,
    ratio,
    schedule_state,
    slot,
    square,
)


def adagrad(
    learning_rate: Rate, initial_accumulator_value: Scalar = 0.1, eps: Scalar = 1e-7
) -> Optimizer:
    """AdaGrad: s += g^2; x -= rate * g / sqrt(s + eps).

    The textbook form starts from `initial_accumulator_value=0`. A sparse gradient touches only
    its own rows, with the same result as a dense one.

    >>> optimizer = adagrad(0.5, initial_accumulator_value=0, eps=0)
    >>> optimizer.update(4.0, optimizer.init(0.0))[0].item()
    -0.5
    """
    return pair("adagrad", _init, _update, sparse=True, **locals())


def _init(params: Tree, learning_rate: Rate, initial_accumulator_value: Scalar, **_: Any) -> Tree:
    sums = optax.ScaleByRssState(slot(params, initial_accumulator_value))
    return sums, schedule_state(learning_rate, params)


def _update(
    grads: Tree, state: Tree, params: Tree, learning_rate: Rate, eps: Scalar, **_: Any
) -> tuple[Tree, Tree]:
    def rule(g: Array, s: Array) -> tuple[Array, Array]:
        s += square(g)
        return ratio(g, jnp.sqrt(s + eps)), s

    directions, sums = map_rule(rule, grads, state[0].sum_of_squares, by_row=True)
    updates, schedule = descend(directions, learning_rate, state[1])
    return updates, (optax.ScaleByRssState(sums), schedule)
