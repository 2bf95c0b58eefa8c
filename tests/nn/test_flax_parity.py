"""A Flax layer's variables load into its twin, which gives the same outputs and gradients."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx

from jaxdl import nn, ops
from tests.arrays import assert_close, assert_equal, normal, value_and_gradients

IMAGES = (2, 7, 6, 3)
MASK = np.random.default_rng(0).random((3, 2, 3, 4)) < 0.5


def assert_twins(ours, theirs, shape, **options):
    rng = np.random.default_rng(0)
    x = normal(rng, *shape)
    mine, shapes = (jax.eval_shape(layer.init, jax.random.key(0), x) for layer in (ours, theirs))
    assert mine == shapes
    variables = jax.tree.map(lambda leaf: abs(normal(rng, *leaf.shape)), shapes)

    def run(layer):
        def apply(variables, x):
            return layer.apply(variables, x, mutable="batch_stats", **options)

        return value_and_gradients(lambda *args: apply(*args)[0], variables, x), apply(variables, x)

    assert_close(run(ours), run(theirs))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (IMAGES, {"kernel_size": (3, 3)}),
        (IMAGES, {"kernel_size": (3, 2), "strides": 2, "padding": "VALID", "mask": MASK}),
        (IMAGES, {"kernel_size": (3, 3), "padding": "CIRCULAR", "kernel_dilation": 2}),
        (IMAGES, {"kernel_size": (2, 2), "padding": 1, "input_dilation": 2, "use_bias": False}),
        ((9, 3), {"kernel_size": 3, "padding": "CAUSAL"}),
        ((2, *IMAGES), {"kernel_size": (3, 3), "padding": "REFLECT"}),
    ],
)
def test_conv(shape, options):
    assert_twins(nn.Conv(4, **options), linen.Conv(4, **options), shape)


@pytest.mark.parametrize("transpose_kernel", [False, True])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        (IMAGES, {"kernel_size": (4, 3), "strides": (2, 2)}),
        (IMAGES, {"kernel_size": (2, 3), "strides": (3, 1), "padding": "VALID", "use_bias": False}),
        (IMAGES, {"kernel_size": (3, 4), "strides": (2, 1), "padding": "CIRCULAR"}),
        ((2, 2, 3), {"kernel_size": 8, "padding": "CIRCULAR"}),
        ((7, 6, 3), {"kernel_size": (3, 3), "padding": [(1, 2), 0], "kernel_dilation": (2, 1)}),
        ((2, 2, 5, 3), {"kernel_size": 3, "strides": 2}),
    ],
)
def test_conv_transpose(shape, options, transpose_kernel):
    options = options | {"transpose_kernel": transpose_kernel}
    assert_twins(nn.ConvTranspose(4, **options), linen.ConvTranspose(4, **options), shape)


def test_conv_transpose_with_a_mask():
    layers = (library.ConvTranspose(4, (3, 2), mask=MASK) for library in (nn, linen))
    assert_twins(*layers, IMAGES)


def test_depthwise_conv():
    ours = nn.DepthwiseConv((3, 3), 2, channel_multiplier=2)
    assert_twins(ours, linen.Conv(6, (3, 3), 2, feature_group_count=3), IMAGES)


def test_separable_conv():
    class Separable(linen.Module):
        @linen.compact
        def __call__(self, x):
            x = linen.Conv(6, (3, 3), 2, feature_group_count=3, use_bias=False, name="depthwise")(x)
            return linen.Conv(5, (1, 1), name="pointwise")(x)

    assert_twins(nn.SeparableConv(5, (3, 3), 2, channel_multiplier=2), Separable(), IMAGES)


@pytest.mark.parametrize(
    ("options", "call"),
    [
        ({"use_running_average": False}, {}),
        ({"use_running_average": True}, {}),
        ({"use_running_average": False, "axis": 1, "momentum": 0.5, "use_scale": False}, {}),
        ({"use_running_average": False}, {"mask": np.random.default_rng(0).random(IMAGES) < 0.7}),
    ],
)
def test_batch_norm(options, call):
    assert_twins(nn.BatchNorm(**options), linen.BatchNorm(**options), IMAGES, **call)


@pytest.mark.parametrize("dtype", [None, jnp.bfloat16])
def test_batch_norm_types(dtype):
    x = jnp.ones((4, 3), jnp.bfloat16)
    ours, theirs = (
        jax.eval_shape(library.BatchNorm(False, dtype=dtype).init_with_output, jax.random.key(0), x)
        for library in (nn, linen)
    )
    assert ours == theirs


def test_batch_norm_is_stable_by_default_and_ignores_an_empty_batch():
    layer, x = nn.BatchNorm(False), jnp.array([[9999.0], [10000.0], [10001.0]])
    y, variables = layer.init_with_output(jax.random.key(0), x)
    np.testing.assert_allclose(y.ravel(), [-1.2247357, 0, 1.2247357], atol=1e-6)
    _, state = layer.apply(variables, x, mask=jnp.zeros((3, 1), bool), mutable="batch_stats")
    assert_equal(state["batch_stats"], variables["batch_stats"])


def test_dense():
    assert_twins(nn.Dense(4), linen.Dense(4), IMAGES)


@pytest.mark.parametrize("rate", [0.0, 0.3, 1.0])
def test_dropout_draws_the_masks_that_flax_does_even_at_a_traced_rate(rate):
    def run(layer, rate):
        dropout = layer(rate, broadcast_dims=(1,), deterministic=False)
        x = normal(np.random.default_rng(0), *IMAGES)
        return value_and_gradients(lambda x: dropout.apply({}, x, rngs=jax.random.key(1)), x)

    want = run(linen.Dropout, rate)
    assert_close(run(nn.Dropout, rate), want, 1e-6)
    x = normal(np.random.default_rng(0), *IMAGES)
    traced = jax.jit(
        lambda rate: nn.Dropout(rate, (1,), False).apply({}, x, rngs=jax.random.key(1))
    )
    assert_close(traced(rate), want[0], 1e-6)


def test_a_bad_dropout_rate_is_named():
    with pytest.raises(ValueError, match=r"rate must be in \[0, 1\], got 20"):
        nn.Dropout(20, deterministic=True).apply({}, jnp.ones(3))


def test_the_convolution_plugs_into_nnx():
    x = normal(np.random.default_rng(0), *IMAGES)
    tuned = nnx.Conv(3, 4, (3, 3), conv_general_dilated=ops.conv_general_dilated, rngs=nnx.Rngs(0))
    stock = nnx.Conv(3, 4, (3, 3), rngs=nnx.Rngs(0))
    assert_close(value_and_gradients(tuned, x), value_and_gradients(stock, x))


def test_layers_work_through_the_nnx_bridge():
    x = normal(np.random.default_rng(0), *IMAGES)
    ours, theirs = (
        nnx.bridge.ToNNX(library.Conv(4, (3, 3)), rngs=nnx.Rngs(0)).lazy_init(x)
        for library in (nn, linen)
    )
    assert_close(ours(x), theirs(x))
