import jax
import jax.numpy as jnp
import keras
import numpy as np
import pytest
from flax import linen

from jaxdl import losses, nn, optim, train
from tests.arrays import normal


@pytest.mark.parametrize(
    ("constraint", "keras_constraint"),
    [
        (nn.MaxNorm(0.7), keras.constraints.MaxNorm(0.7)),
        (nn.UnitNorm(), keras.constraints.UnitNorm()),
        (nn.NonNeg(), keras.constraints.NonNeg()),
        (lambda w: w / 2, lambda w: w / 2),
    ],
)
def test_training_steps_match_keras(constraint, keras_constraint):
    # At a weight of exactly zero, the slope of our L1 penalty is 0, and that of Keras is 1.
    l1 = 0 if constraint == nn.NonNeg() else 0.01

    def options(library, constraint):
        return {
            "activation": "tanh",
            "kernel_regularizer": library.L1L2(l1, 0.02),
            "bias_regularizer": library.L1L2(0, 0.3),
            "activity_regularizer": library.L1L2(0.05, 0),
            "kernel_constraint": constraint,
            "bias_constraint": constraint,
        }

    rng = np.random.default_rng(0)
    x, y = normal(rng, 8, 5), normal(rng, 8, 3)
    model, optimizer = nn.Dense(3, **options(nn, constraint)), optim.sgd(0.1)
    state = train.init(model, optimizer, jax.random.key(0), x)
    step = jax.jit(train.make_step(model, optimizer, losses.squared_error))
    with jax.numpy_rank_promotion("allow"):
        layer = keras.layers.Dense(3, **options(keras.regularizers, keras_constraint))
        reference = keras.Sequential([keras.Input((5,)), layer])
        reference.set_weights([state.variables["params"][name] for name in ("kernel", "bias")])
        reference.compile(keras.optimizers.SGD(0.1), "mse")
        for _ in range(3):
            reference.reset_metrics()
            state, logs = step(state, (x, y))
            assert logs["loss"].item() == pytest.approx(reference.train_on_batch(x, y), rel=1e-5)
    for name, want in zip(("kernel", "bias"), reference.get_weights(), strict=True):
        np.testing.assert_allclose(state.variables["params"][name], want, atol=1e-5)


class Twice(linen.Module):
    @linen.compact
    def __call__(self, x):
        layer = nn.Dense(
            1,
            use_bias=False,
            kernel_regularizer=nn.l2(1.0),
            activity_regularizer=nn.l1(1.0),
            kernel_constraint=lambda w: w - 1,
        )
        return layer(layer(x))


def test_a_shared_layer_counts_its_weights_once_and_each_output():
    variables, x = {"params": {"Dense_0": {"kernel": jnp.array([[3.0]])}}}, jnp.ones((1, 1))
    assert nn.penalty(Twice().apply(variables, x, mutable="losses")[1]) == 9 + 3 + 9
    assert nn.constrain(Twice(), variables, x)["Dense_0"]["kernel"] == 2
    assert list(Twice().init(jax.random.key(0), x)) == ["params"]


def scanned(collections):
    class Block(linen.Module):
        @linen.compact
        def __call__(self, x, _):
            options = {"kernel_regularizer": nn.l2(1.0), "kernel_constraint": nn.NonNeg()}
            return nn.Dense(3, **options)(x), None

    class Stack(linen.Module):
        @linen.compact
        def __call__(self, x):
            axes = dict.fromkeys(collections, 0)
            layers = linen.scan(Block, variable_axes=axes, split_rngs={"params": True}, length=2)
            return layers()(x, None)[0]

    model, optimizer, x = Stack(), optim.sgd(0.0), jnp.zeros((2, 3))
    state = train.init(model, optimizer, jax.random.key(0), x)
    new, logs = jax.jit(train.make_step(model, optimizer, losses.squared_error))(state, (x, x))
    return jax.tree.leaves(state.variables)[1], jax.tree.leaves(new.variables)[1], logs["loss"]


def test_scanned_layers_are_penalised_and_constrained():
    before, after, loss = scanned(["params", "losses"])
    np.testing.assert_allclose(loss, (before**2).sum(), rtol=1e-6)
    np.testing.assert_array_equal(after, np.maximum(before, 0))


def test_a_penalty_is_never_dropped():
    with pytest.raises(ValueError, match="cannot reach the loss"):
        scanned(["params"])


def test_bad_options_are_named():
    with pytest.raises(ValueError, match="activation 'rleu'"):
        nn.Dense(1, activation="rleu").init(jax.random.key(0), jnp.ones(1))
    with pytest.raises(ValueError, match="l2 must not be negative"):
        nn.l2(-1)


def test_alpha_dropout_values():
    y = nn.AlphaDropout(0.2, deterministic=False).apply({}, jnp.ones(200), rngs=jax.random.key(0))
    np.testing.assert_allclose(np.unique(y), [-1.2361598, 1.1879435], rtol=1e-6)


def test_alpha_dropout_keeps_mean_and_variance_through_a_selu_stack():
    def statistics(dropout):
        layers = [(nn.Dense(256, activation="selu"), dropout(0.2, (), False)) for _ in range(8)]
        model = linen.Sequential([layer for pair in layers for layer in pair])
        x = normal(np.random.default_rng(0), 256, 256)
        y = jax.jit(model.init_with_output)(jax.random.key(0), x)[0]
        return y.mean().item(), y.var().item()

    assert statistics(nn.AlphaDropout) == pytest.approx((0, 1), abs=0.07)
    assert statistics(nn.Dropout)[1] > 1.5
