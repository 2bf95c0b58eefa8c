"""RMSProp (Tieleman and Hinton, 2012), and its centered form (Graves, 2013)."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from jaxdl._arrays import Tree
from jaxdl.optim._pair import (
    Optimizer,
    Rate,
    Scalar,
    counter,
    map_rule,
    pair,
    ratio,
    schedule_state,
    slot,
    square,
)
from jaxdl.optim._sgd import descend_with_momentum, velocity_state


# optax has these two as well, with the same fields, but does not export them.
class CountedRmsState(NamedTuple):
    count: Array  # type: ignore[assignment]
    nu: Tree


class CountedStdDevState(NamedTuple):
    count: Array  # type: ignore[assignment]
    mu: Tree
    nu: Tree


def rmsprop(
    learning_rate: Rate,
    decay: Scalar = 0.9,
    eps: Scalar = 1e-8,
    initial_scale: Scalar = 0.0,
    eps_in_sqrt: bool = True,
    centered: bool = False,
    momentum: Scalar | None = None,
    nesterov: bool = False,
    bias_correction: bool = False,
    *,
    rate_in_velocity: bool = True,
) -> Optimizer:
    """RMSProp: s = decay * s + (1 - decay) * g^2; x -= rate * g / sqrt(s + eps).

    `centered` subtracts the squared running mean from s; where rounding takes that below zero,
    optax gives NaN and this uses zero. Momentum acts on the whole step, as in optax and Keras;
    `rate_in_velocity=False` leaves the rate outside, as in PyTorch.

    >>> optimizer = rmsprop(1.0, eps=0.01)
    >>> round(optimizer.update(0.1, optimizer.init(0.0))[0].item(), 5)
    -0.95346
    """
    return pair("rmsprop", _init, _update, **locals())


def _init(params: Tree, centered: bool, bias_correction: bool, **options: Any) -> Tree:
    moments = [slot(params)] * centered + [slot(params, options["initial_scale"])]
    if bias_correction:
        state: Any = (CountedStdDevState if centered else CountedRmsState)(
            counter(params), *moments
        )
    else:
        state = (optax.ScaleByRStdDevState if centered else optax.ScaleByRmsState)(*moments)
    schedule = schedule_state(options["learning_rate"], params)
    return state, schedule, velocity_state(params, options["momentum"])


def _update(
    grads: Tree, state: Tree, params: Tree, decay: Scalar, eps: Scalar, **options: Any
) -> tuple[Tree, Tree]:
    moments, schedule, velocity = state
    correction = 1
    if options["bias_correction"]:
        moments = moments._replace(count=optax.safe_increment(moments.count))
        correction = 1 - decay**moments.count

    def rule(g: Array, nu: Array, mu: Array | None = None) -> tuple[Array, ...]:
        nu = decay * nu + (1 - decay) * square(g)
        spread = nu / correction
        if mu is not None:
            mu = decay * mu + (1 - decay) * g
            spread = jnp.maximum(spread - square(mu / correction), 0)
        root = jnp.sqrt(spread + eps) if options["eps_in_sqrt"] else jnp.sqrt(spread) + eps
        return (ratio(g, root), nu) if mu is None else (ratio(g, root), nu, mu)

    names = ["nu", "mu"] if options["centered"] else ["nu"]
    directions, *slots = map_rule(rule, grads, *(getattr(moments, name) for name in names))
    moments = moments._replace(**dict(zip(names, slots, strict=True)))
    updates, velocity, schedule = descend_with_momentum(directions, velocity, schedule, **options)
    return updates, (moments, schedule, velocity)
