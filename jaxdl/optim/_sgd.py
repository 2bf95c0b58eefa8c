"""Gradient descent, with momentum."""

from typing import Any

import optax
from jax import Array

from jaxdl._arrays import Tree
from jaxdl.optim._pair import Optimizer, Rate, Scalar, descend, map_rule, pair, schedule_state, slot


def sgd(
    learning_rate: Rate,
    momentum: Scalar | None = None,
    nesterov: bool = False,
    accumulator_dtype: Any = None,
    *,
    rate_in_velocity: bool = False,
) -> Optimizer:
    """Stochastic gradient descent: v = momentum * v + g; x -= rate * v.

    `rate_in_velocity` gives the textbook v = momentum * v - rate * g; x += v, which differs
    only when the rate changes. With `nesterov`, the stored parameters are the look-ahead
    points x + momentum * v, so that the gradient is taken there.

    >>> optimizer = sgd(0.5)
    >>> optimizer.update(3.0, optimizer.init(0.0))[0].item()
    -1.5
    """
    return pair("sgd", _init, _update, sparse=momentum is None, **locals())


def velocity_state(params: Tree, momentum: Scalar | None, dtype: Any = None) -> Tree:
    return optax.EmptyState() if momentum is None else optax.TraceState(slot(params, dtype=dtype))


def descend_with_momentum(
    directions: Tree,
    velocity: Tree,
    schedule: Tree,
    *,
    learning_rate: Rate,
    momentum: Scalar,
    nesterov: bool,
    rate_in_velocity: bool,
    **_: Any,
) -> tuple[Tree, Tree, Tree]:
    """The updates, and the next states of the velocity and the schedule."""

    def rule(g: Array, v: Array) -> tuple[Array, Array]:
        v = momentum * v + g
        return (momentum * v + g if nesterov else v), v

    if rate_in_velocity:
        directions, schedule = descend(directions, learning_rate, schedule)
    if momentum is not None:
        directions, trace = map_rule(rule, directions, velocity.trace)
        velocity = optax.TraceState(trace)
    if not rate_in_velocity:
        directions, schedule = descend(directions, learning_rate, schedule)
    return directions, velocity, schedule


def _init(
    params: Tree, learning_rate: Rate, momentum: Scalar, accumulator_dtype: Any, **_: Any
) -> Tree:
    return velocity_state(params, momentum, accumulator_dtype), schedule_state(
        learning_rate, params
    )


def _update(grads: Tree, state: Tree, params: Tree, **options: Any) -> tuple[Tree, Tree]:
    updates, velocity, schedule = descend_with_momentum(grads, *state, **options)
    return updates, (velocity, schedule)
