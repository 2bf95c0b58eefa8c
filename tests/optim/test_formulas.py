"""The textbook forms against a few lines of NumPy, and values that others have got wrong."""

import jax
import jax.numpy as jnp
import keras
import numpy as np
import optax
import pytest

from jaxdl import optim

START, STEPS = np.array([1.0, -2.0]), 30
RATES = 0.05 * 0.9 ** np.arange(STEPS)


def gradient(x):
    return x * np.array([1.0, 10.0]) + x**3


def schedule(step):
    return jnp.asarray(RATES)[step]


def path(optimizer, gradient=gradient, x=START, steps=STEPS):
    def step(carry, _):
        updates, state = optimizer.update(gradient(carry[0]), carry[1], carry[0])
        x = optim.apply_updates(carry[0], updates)
        return (x, state), x

    x = jnp.asarray(x)
    return np.asarray(jax.lax.scan(step, (x, optimizer.init(x)), length=steps)[1])


def assert_follows(optimizer, textbook):
    np.testing.assert_allclose(path(optimizer), list(textbook), atol=2e-5)


def test_momentum_with_the_rate_inside():
    def textbook(x=START, v=0):
        for rate in RATES:
            v = 0.9 * v - rate * gradient(x)
            yield (x := x + v)

    assert_follows(optim.sgd(schedule, 0.9, rate_in_velocity=True), textbook())


def test_nesterov_stores_the_look_ahead_points():
    def textbook(x=START, v=0):
        for rate in RATES:
            v = 0.5 * v - rate * gradient(x + 0.5 * v)
            x = x + v
            yield x + 0.5 * v

    assert_follows(optim.sgd(schedule, 0.5, True, rate_in_velocity=True), textbook())


def test_adagrad_from_zero():
    def textbook(x=START, s=0):
        for rate in RATES:
            s = s + gradient(x) ** 2
            yield (x := x - rate * gradient(x) / np.sqrt(s))

    assert_follows(optim.adagrad(schedule, 0, 0), textbook())


@pytest.mark.parametrize("inside", [True, False])
def test_rmsprop_with_momentum(inside):
    def textbook(x=START, s=0, v=0):
        for rate in RATES:
            s = 0.9 * s + 0.1 * gradient(x) ** 2
            v = 0.8 * v - (rate if inside else 1) * gradient(x) / np.sqrt(s + 1e-8)
            yield (x := x + v * (1 if inside else rate))

    assert_follows(optim.rmsprop(schedule, momentum=0.8, rate_in_velocity=inside), textbook())


def test_adam_without_bias_correction():
    def textbook(x=START, m=0, v=0):
        for rate in RATES:
            m, v = 0.9 * m + 0.1 * gradient(x), 0.999 * v + 0.001 * gradient(x) ** 2
            yield (x := x - rate * m / (np.sqrt(v) + 1e-8))

    assert_follows(optim.adam(schedule, bias_correction=False), textbook())


@pytest.mark.parametrize(
    ("optimizer", "g", "steps", "want"),
    [
        (optim.rmsprop(1.0, eps=0.01), 0.1, 1, -0.9534626),
        (optim.rmsprop(1.0, eps=0.01, eps_in_sqrt=False), 0.1, 1, -2.4025307),
        (optim.sgd(lambda t: 0.1 * 0.1**t, 0.9), 1.0, 2, -0.119),
        (optim.sgd(lambda t: 0.1 * 0.1**t, 0.9, rate_in_velocity=True), 1.0, 2, -0.2),
        (optim.adam(1.0, bias_correction=False), 1.0, 1, -3.1622777),
        (optim.ftrl(0.1, l1=1.0), 0.5, 1, 0),
    ],
)
def test_known_values(optimizer, g, steps, want):
    assert path(optimizer, lambda _: g, 0.0, steps)[-1] == pytest.approx(want, rel=1e-6, abs=0)


def test_bfloat16_adam_does_not_drift():
    optimizer, one = optim.adam(2**-10), jnp.ones(1, jnp.bfloat16)
    step = lambda state, _: optimizer.update(one, state)[::-1]  # noqa: E731
    assert (jax.lax.scan(step, optimizer.init(one), length=2000)[1] == -(2**-10)).all()


def test_a_decay_that_bfloat16_rounds_to_one():
    optimizer, one = optax.inject_hyperparams(optim.adam)(0.125), jnp.ones(1, jnp.bfloat16)
    with pytest.raises(ValueError, match="hyperparam_dtype"):
        optimizer.init(one)
    assert jax.jit(lambda: optimizer.update(one, optimizer.init(one))[0])() == -0.125


def test_centered_rmsprop_survives_a_constant_gradient():
    steady = lambda _: jnp.linspace(0.5, 50, 64)  # noqa: E731
    assert np.isfinite(path(optim.rmsprop(1e-6, centered=True), steady, np.zeros(64), 400)).all()


def test_an_optimizer_built_anew_each_step_compiles_once(compilations):
    optimizer, params = optax.inject_hyperparams(optim.adam)(0.1), jnp.ones(17)
    state = optimizer.update(params, optimizer.init(params))[1]
    compilations.clear()
    optimizer.update(params, state)
    assert not compilations


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"l1": 0.3, "l2": 0.1},
        {"l1": 0.1, "l2_shrinkage": 0.05, "beta": 1.0, "learning_rate_power": -0.3},
    ],
)
def test_ftrl_matches_keras(options):
    grads = np.random.default_rng(0).standard_normal((50, 40), np.float32)
    suffix = {"l1", "l2", "l2_shrinkage"}
    renamed = {k + "_regularization_strength" * (k in suffix): v for k, v in options.items()}
    reference, weights = keras.optimizers.Ftrl(0.1, **renamed), keras.Variable(np.zeros(40, "f"))
    optimizer, x = optim.ftrl(0.1, **options), jnp.zeros(40)
    state = optimizer.init(x)
    for g in grads:
        reference.apply([g], [weights])
        updates, state = optimizer.update(g, state, x)
        x = optim.apply_updates(x, updates)
        np.testing.assert_allclose(x, weights.value, atol=1e-5)
        np.testing.assert_array_equal(x == 0, weights.value == 0)


@pytest.mark.parametrize("scale", [0, 1e-3, 1, 1e3])
def test_clipping_matches_optax(scale):
    grads = {"a": jnp.array([3.0, -4.0]) * scale, "b": jnp.ones((2, 2)) * scale}
    got, want = (
        library.clip_by_global_norm(2.0).update(grads, ())[0] for library in (optim, optax)
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, rtol=1e-6), got, want)


@pytest.mark.parametrize("grads", [np.float32([3e30, 4e30]), np.float16([300, 400])])
def test_clipping_does_not_overflow(grads):
    clipped = optim.clip_by_global_norm(5.0).update(grads, ())[0]
    np.testing.assert_allclose(clipped, [3, 4], rtol=1e-6)
