"""Everything that a training step changes, and how it starts."""

from collections.abc import Callable, Mapping
from functools import partial
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import core, linen, struct
from jax import Array
from jax.extend.core import get_opaque_trace_state

from jaxdl._arrays import Tree
from jaxdl.nn._mode import mode_argument
from jaxdl.train._arguments import check_parts
from jaxdl.train._paths import named_leaves


@struct.dataclass
class TrainState:
    """A pytree of plain arrays.

    Attributes:
        variables: The model's collections, ready for `model.apply`.
        opt_state: The optimizer's state for `variables["params"]`.
        step: How many steps have been taken.
        key: The data of the random key that each step folds its number into.
        update_scale: A factor on every update, which `ReduceOnPlateau` lowers.
    """

    variables: dict[str, Tree]
    opt_state: Tree
    step: Array
    key: Array
    update_scale: Array


def init(
    model: linen.Module,
    optimizer: optax.GradientTransformation,
    key: Array,
    x: Tree,
    *,
    variables: Mapping[str, Tree] | None = None,
) -> TrainState:
    """The state before the first step, for batches like `x`.

    Given `variables` are checked against the model and copied, so donation cannot harm them.

    >>> from jaxdl import nn, optim
    >>> state = init(nn.Dense(2), optim.sgd(0.1), jax.random.key(0), jnp.ones((4, 3)))
    >>> state.variables["params"]["kernel"].shape
    (3, 2)
    """
    check_parts(model=model, optimizer=optimizer)
    if isinstance(key, int):
        raise TypeError(f"init takes a random key, not a seed. Pass jax.random.key({key}).")
    build = jax.jit(partial(initial_state, model, optimizer))
    args = key, x, None if variables is None else core.unfreeze(dict(variables))
    with jax.core.eval_context():
        top_level = get_opaque_trace_state()
    if get_opaque_trace_state() != top_level or jax.config.jax_disable_jit:
        return build(*args)
    return initializer(build.trace(*args))(*args)


def initial_state(
    model: linen.Module, optimizer: optax.GradientTransformation, key: Array, x: Tree, given: Tree
) -> TrainState:
    rngs = {"params": key, "dropout": jax.random.fold_in(key, 1)}
    fresh = _without_sown(core.unfreeze(model.init(rngs, x, **mode_argument(model, False))))
    variables = fresh if given is None else _checked(_without_sown(given), fresh)
    if not variables.get("params"):
        raise ValueError(f"{type(model).__name__} has no parameters to train.")
    # Any words but the key's own will do, and these take no hashing.
    step_key = ~jax.random.key_data(key)[:2]
    state = TrainState(
        variables, optimizer.init(variables["params"]), jnp.int32(0), step_key, jnp.float32(1)
    )
    return jax.tree.map(lambda leaf: jnp.array(leaf, jnp.result_type(leaf)), state)


def initializer(traced: jax.stages.Traced) -> Callable[..., TrainState]:
    """Compiles `initial_state`. It runs once, so optimising it takes longer than it saves."""
    size = sum(prod(leaf.shape) for leaf in jax.tree.leaves(traced.out_info.variables))
    return traced.lower().compile({"xla_backend_optimization_level": int(size > 2**18)})


def _without_sown(variables: dict[str, Tree]) -> dict[str, Tree]:
    """What `sow` collects is not state: its tuples would grow with every step."""

    def is_sown(name: str) -> bool:
        leaves = jax.tree.leaves(variables[name], is_leaf=lambda node: not isinstance(node, dict))
        return name == "losses" or (name != "params" and all(type(x) is tuple for x in leaves))

    return {name: collection for name, collection in variables.items() if not is_sown(name)}


def _checked(given: dict[str, Tree], expected: dict[str, Tree]) -> dict[str, Tree]:
    have, need = (
        {name: np.shape(leaf) for name, leaf in named_leaves(tree).items()}
        for tree in (given, expected)
    )
    for name in need | have:
        if have.get(name) != need.get(name):
            raise ValueError(
                f"variables do not fit the model: for {name}, the model needs "
                f"{need.get(name, 'nothing')} and was given {have.get(name, 'nothing')}."
            )
    return {name: given[name] for name in expected}
