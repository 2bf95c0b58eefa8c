"""What holds for every optimizer, and parity with optax for those that it has."""

import inspect
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from flax.training.train_state import TrainState
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxdl import optim
from tests.arrays import assert_close, assert_equal, normal

OPTIMIZERS = {
    "sgd": ("sgd", {}),
    "momentum": ("sgd", {"momentum": 0.9}),
    "nesterov": ("sgd", {"momentum": 0.9, "nesterov": True}),
    "adagrad": ("adagrad", {}),
    "rmsprop": ("rmsprop", {}),
    "adam": ("adam", {}),
    "adamw": ("adamw", {}),
}
VARIANTS = [
    ("adagrad", {"initial_accumulator_value": 0, "eps": 1e-3}),
    ("rmsprop", {"eps_in_sqrt": False, "initial_scale": 1.0, "decay": 0.5}),
    ("rmsprop", {"centered": True, "momentum": 0.8, "eps": 1e-4}),
    ("rmsprop", {"bias_correction": True, "momentum": 0.8, "nesterov": True}),
    ("rmsprop", {"centered": True, "bias_correction": True, "initial_scale": 1e6}),
    ("adam", {"nesterov": True, "b1": 0.5, "b2": 0.9, "eps": 1e-3, "eps_root": 1e-9}),
    ("adamw", {"weight_decay": 0.1, "mask": {"w": True, "b": False}}),
    ("adamw", {"weight_decay": optax.linear_schedule(0.1, 0, 100)}),
    ("adamw", {"weight_decay": 0.1, "mask": partial(jax.tree.map, lambda p: p.ndim > 1)}),
]
OURS = {"ftrl": ("ftrl", {"l1": 0.01}), "lazy_adam": ("lazy_adam", {})}
PARAMS = {"w": normal(np.random.default_rng(0), 4, 3), "b": jnp.ones(4)}


def factory(library, case):
    return partial(getattr(library, case[0]), **case[1])


@pytest.fixture(params=OPTIMIZERS.values(), ids=OPTIMIZERS)
def case(request):
    return request.param


@pytest.fixture(params=(OPTIMIZERS | OURS).values(), ids=OPTIMIZERS | OURS)
def make(request):
    return factory(optim, request.param)


def gradients(steps, params=PARAMS):
    """Each row has its own scale: zeros expose 0/0, and tiny values a misplaced epsilon."""
    rng, scales = np.random.default_rng(1), np.array([0, 1e-6, 1, 1e3])
    return jax.tree.map(
        lambda p: jnp.asarray(
            (rng.standard_normal((steps, *p.shape)).T * scales[:, None]).T, p.dtype
        ),
        params,
    )


def trajectory(optimizer, steps=200, params=PARAMS):
    def step(carry, grads):
        updates, state = optimizer.update(grads, carry[1], carry[0])
        return (optax.apply_updates(carry[0], updates), state), updates

    return jax.lax.scan(step, (params, optimizer.init(params)), gradients(steps, params))


def assert_same_updates(ours, theirs, steps=200, tolerance=2e-5):
    got, want = (trajectory(optimizer, steps)[1] for optimizer in (ours, theirs))
    for row in range(4):
        assert_close(*jax.tree.map(lambda leaf, row=row: leaf[:, row], (got, want)), tolerance)


@pytest.mark.parametrize(
    "rate", [0.01, optax.cosine_decay_schedule(0.1, 150)], ids=["fixed", "cos"]
)
@pytest.mark.parametrize("case", [*OPTIMIZERS.values(), *VARIANTS], ids=lambda case: case[0])
def test_every_update_and_the_state_match_optax(case, rate):
    ours, theirs = (factory(library, case)(rate) for library in (optim, optax))
    assert_same_updates(ours, theirs)
    mine, reference = (
        {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}
        for state in (ours.init(PARAMS), theirs.init(PARAMS))
    )
    assert_equal(mine, reference)


def test_every_argument_of_optax_is_there(case):
    ours, theirs = (
        [
            (p.name, p.default, p.kind)
            for p in inspect.signature(getattr(m, case[0])).parameters.values()
        ]
        for m in (optim, optax)
    )
    assert ours[: len(theirs)] == theirs


WRAPPERS = {
    "chain": lambda make: optax.chain(optax.clip(10), make(0.1), optax.scale(2)),
    "partition": lambda make: optax.partition({0: make(0.1), 1: make(0.01)}, {"w": 0, "b": 1}),
    "MultiSteps": lambda make: optax.MultiSteps(make(0.1), 3),
    "inject": lambda make: optax.inject_hyperparams(make)(optax.linear_schedule(0.1, 0, 20)),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_inside_optax_wrappers(case, wrap):
    assert_same_updates(wrap(factory(optim, case)), wrap(factory(optax, case)), steps=12)


def after_one_step(optimizer):
    grads = jax.tree.map(jnp.ones_like, PARAMS)
    return optax.apply_updates(PARAMS, optimizer.update(grads, optimizer.init(PARAMS), PARAMS)[0])


def test_with_flax_train_state(make):
    state = TrainState.create(apply_fn=None, params=PARAMS, tx=make(0.1))
    step = jax.jit(lambda state: state.apply_gradients(grads=jax.tree.map(jnp.ones_like, PARAMS)))
    assert_close(step(state).params, after_one_step(make(0.1)))


def test_with_nnx(make):
    optimizer, want = make(0.1), after_one_step(make(0.1))
    model = nnx.Linear(4, 3, use_bias=False, kernel_init=lambda *_: PARAMS["w"], rngs=nnx.Rngs(0))
    step = nnx.jit(lambda m, o: o.update(m, nnx.grad(lambda m: m.kernel[...].sum())(m)))
    step(model, nnx.Optimizer(model, optimizer, wrt=nnx.Param))
    assert_close(model.kernel[...], want["w"])


def test_vmap_over_the_rate(make):
    together = jax.vmap(lambda rate: trajectory(make(rate), 5)[1])(jnp.array([0.1, 0.01]))
    apart = [trajectory(make(rate), 5)[1] for rate in (0.1, 0.01)]
    assert_close(together, jax.tree.map(lambda *runs: jnp.stack(runs), *apart))


def test_vmap_over_the_decays():
    together = jax.vmap(lambda b: trajectory(optim.adam(0.1, b, b), 5)[1])(jnp.array([0.5, 0.75]))
    assert_close(
        jax.tree.map(lambda x: x[1], together), trajectory(optax.adam(0.1, 0.75, 0.75), 5)[1]
    )


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16, jnp.float32])
def test_state_keeps_its_types_and_sharding(make, dtype):
    sharding = NamedSharding(Mesh(jax.devices("cpu"), "d"), PartitionSpec("d"))
    params = jax.device_put(jax.tree.map(lambda p: p.astype(dtype), PARAMS), sharding)
    optimizer = make(optax.constant_schedule(0.1))
    before = optimizer.init(params)
    updates, after = optimizer.update(params, before, params)
    for old, new in zip(jax.tree.leaves(before), jax.tree.leaves(after), strict=True):
        assert jax.typeof(old) == jax.typeof(new)
        assert old.dtype == (jnp.float32 if old.ndim else jnp.int32)
        assert old.sharding.is_equivalent_to(new.sharding, old.ndim)
    assert {leaf.dtype for leaf in jax.tree.leaves(updates)} == {jnp.dtype(dtype)}


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.float32])
def test_a_zero_gradient_does_nothing_even_with_no_epsilon(make, dtype):
    zeros, names = jnp.zeros(3, dtype), inspect.signature(make).parameters
    bare = {name: 0 for name in ("eps", "initial_accumulator_value") if name in names}
    for optimizer in (make(0.1), make(0.1, **bare)):
        assert_equal(optimizer.update(zeros, optimizer.init(zeros), zeros)[0], zeros)


def test_a_nan_gradient_is_not_hidden(make):
    optimizer, params = make(0.1), jnp.ones(1)
    assert jnp.isnan(optimizer.update(params * jnp.nan, optimizer.init(params), params)[0]).all()


def test_bad_arguments_are_named(make):
    with pytest.raises(ValueError, match="learning_rate must not be negative"):
        make(-0.1)
    for name in {"b1", "b2", "decay", "momentum"} & set(inspect.signature(make).parameters):
        with pytest.raises(ValueError, match=rf"{name} must be in \[0, 1\), got 1.0"):
            make(0.1, **{name: 1.0})
    optimizer = make(0.1)
    with pytest.raises(ValueError, match=r"Missing: \[\"\['b'\]\"\]"):
        optimizer.update({"w": PARAMS["w"]}, optimizer.init(PARAMS), PARAMS)
    with pytest.raises(ValueError, match=r"gradient\['b'\] has shape \(1,\)"):
        optimizer.update(PARAMS | {"b": jnp.ones(1)}, optimizer.init(PARAMS), PARAMS)


@pytest.mark.parametrize("name", ["adam", "adagrad", "rmsprop"])
def test_complex_parameters(name):
    params = jnp.array([1 + 2j, -1j])
    ours, theirs = (getattr(library, name)(0.1) for library in (optim, optax))
    got, want = (each.update(params, each.init(params))[0] for each in (ours, theirs))
    np.testing.assert_allclose(got, want, rtol=1e-5)
