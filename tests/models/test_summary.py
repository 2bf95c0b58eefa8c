from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen

import jaxdl
from jaxdl import models, nn, ops


def zeros(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def test_mobilenet_has_the_papers_multiply_adds(compilations):
    jax.random.key(0), compilations.clear()
    table = jaxdl.summary(models.MobileNetV1(), zeros(1, 224, 224, 3), depth=1)
    assert (round(table.macs / 1e6), table.parameters) == (569, 4_231_976)
    assert table.layers[13].receptive_field == (315, 315)
    assert len(table.layers) == 17
    assert not compilations


@pytest.mark.parametrize(("taps", "features"), [(3, 64), (5, 7), (7, 100)])
def test_separable_over_standard_cost(taps, features):
    window, x = (taps, taps), zeros(1, 9, 11, 32)
    settings = (9, 11), window, 32, features
    separable, standard = ops.separable_conv_cost(*settings), ops.conv_cost(*settings)
    assert Fraction(separable, standard) == Fraction(1, features) + Fraction(1, taps**2)
    assert jaxdl.summary(nn.SeparableConv(features, window), x).macs == separable
    assert jaxdl.summary(linen.Conv(features, window), x).macs == standard


@pytest.mark.parametrize("seed", range(20))
def test_the_output_size_is_laxs(seed):
    rng = np.random.default_rng(seed)
    size, taps, stride, dilation = rng.integers(1, [30, 6, 4, 4]).tolist()
    padding = ["SAME", "VALID", 2, (0, 3)][seed % 4]
    layer = linen.Conv(1, (taps,), stride, padding if seed % 4 < 3 else [padding], 1, dilation)
    want = jax.eval_shape(layer.init_with_output, jax.random.key(0), zeros(1, size, 1))[0].shape[1]
    assert ops.conv_output_size(size, taps, stride, padding, dilation) == want


@pytest.mark.parametrize("layers", [linen, nn], ids=["flax", "jaxdl"])
def test_the_receptive_field_is_where_the_gradient_reaches(layers):
    class Stack(linen.Module):
        @linen.compact
        def __call__(self, x):
            x = layers.Conv(2, (5, 3), (2, 1))(x)
            x = layers.avg_pool(x, (3, 2), (1, 2), "SAME", count_include_pad=False)
            x = x + layers.Conv(2, (3, 3), kernel_dilation=(2, 1))(jnp.tanh(x))
            return nn.FactorizedReduction(4)(layers.Dense(2)(x) + 9)

    x = jnp.zeros((1, 64, 64, 1))
    variables = Stack().init(jax.random.key(0), x)
    _, rows, columns, _ = np.nonzero(
        jax.grad(lambda x: Stack().apply(variables, x)[0, 8, 8].sum())(x)
    )
    assert jaxdl.summary(Stack(), x).layers[-1].receptive_field == (
        np.ptp(rows) + 1,
        np.ptp(columns) + 1,
    )


def test_the_table_of_a_small_network():
    table = jaxdl.summary(models.ConvNet(), np.zeros((2, 28, 28, 1), np.uint8))
    rows = [(each.name, each.output_shape, each.receptive_field) for each in table.layers]
    assert rows[:2] == [("Conv_0", (2, 28, 28, 32), (3, 3)), ("max_pool", (2, 14, 14, 32), (4, 4))]
    assert ("Dense_0", (2, 128), None) in rows
    assert table.macs == 2 * (784 * 288 + 196 * 18_432 + 3136 * 128 + 1280)
    assert str(table).splitlines()[-1].split() == ["Total", "421,642", f"{table.macs:,}"]


def test_any_linen_model():
    class Odd(linen.Module):
        def setup(self):
            self.embed, self.shared = linen.Embed(11, 4), linen.remat(linen.Dense)(4)
            self.recurrent = linen.RNN(linen.SimpleCell(4))
            self.gain = self.param("gain", linen.ones_init(), (4,))

        def __call__(self, x, training):
            x = self.recurrent(self.shared(self.shared(self.embed(x["ids"]))))
            return self.embed.attend(x * self.gain[None, None]), x

    table = jaxdl.summary(Odd(), {"ids": np.zeros((2, 5), int)})
    assert table.parameters == 44 + 20 + 36 + 4
    assert table.macs == 10 * (2 * 16 + 32 + 44)
    assert [layer.parameters for layer in table.layers if layer.name == "shared"] == [20, 0]


def test_a_transposed_convolution_costs_nothing_for_its_holes():
    assert jaxdl.summary(nn.ConvTranspose(3, (4, 4), (2, 2)), zeros(1, 5, 5, 2)).macs == 25 * 96


@pytest.mark.parametrize(
    ("before", "field"),
    [
        (lambda x: x[:, ::2, ::2], (5, 5)),
        (lambda x: x - x.mean((1, 2), keepdims=True), None),
        (lambda x: x.reshape(1, 4, 16, 8), None),
        (lambda x: jax.image.resize(x, (1, 16, 16, 8), "nearest"), None),
        (lambda x: x / x.sum(-1, keepdims=True), (3, 3)),
    ],
)
def test_what_comes_before_the_first_convolution_counts(before, field):
    model = linen.Sequential([before, nn.Conv(2, (3, 3))])
    assert jaxdl.summary(model, (1, 8, 8, 8)).layers[-1].receptive_field == field
