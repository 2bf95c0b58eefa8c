import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdl import nn, ops
from tests.arrays import assert_close, normal


def test_shake_shake_draws_for_each_image_and_again_for_the_gradient():
    ones = jnp.ones((4000, 2, 2, 3))
    alpha, backward = jax.vjp(lambda a, b: nn.shake_shake(a, b, jax.random.key(0)), ones, 0 * ones)
    beta, rest = backward(ones)
    assert_close(beta + rest, ones)
    for draws in np.reshape([alpha, beta], (2, 4000, -1)):
        assert np.ptp(draws, axis=1).max() == 0
        assert np.abs(np.sort(draws[:, 0]) - np.linspace(0, 1, 4000)).max() < 0.04
    assert abs(np.corrcoef(alpha[:, 0, 0, 0], beta[:, 0, 0, 0])[0, 1]) < 0.06


def test_the_shake_shake_block_is_random_only_in_training():
    block, x = nn.ShakeShakeBlock(3), normal(np.random.default_rng(0), 2, 4, 4, 3)
    variables = jax.jit(block.init)(jax.random.key(0), x)
    run = jax.jit(lambda key: block.apply(variables, x, True, rngs=key, mutable=True)[0])
    assert not np.allclose(run(jax.random.key(1)), run(jax.random.key(2)))
    y, state = block.apply(variables, x, capture_intermediates=True)
    a, b = (state["intermediates"][f"ConvBlock_{n}"]["__call__"][0] for n in (1, 3))
    assert_close(y, x + 0.5 * a + 0.5 * b)


@pytest.mark.parametrize("size", [5, 4])
def test_local_response_norm_is_the_papers_formula(size):
    x = np.asarray(30 * normal(np.random.default_rng(0), 2, 3, 7))
    near = [slice(max(0, c - size // 2), c + (size + 1) // 2) for c in range(7)]
    sums = np.stack([(x[..., channels] ** 2).sum(-1) for channels in near], -1)
    assert_close(ops.local_response_norm(x, size), x / (2 + 1e-4 * sums) ** 0.75)


def test_an_inception_step_that_means_nothing_is_refused():
    with pytest.raises(ValueError, match="got 'mean'"):
        nn.InceptionBlock([["mean"]]).init(jax.random.key(0), jnp.ones((1, 3, 3, 1)))


@pytest.mark.parametrize("stride", [1, 2])
def test_the_residual_block_is_its_formula(stride):
    block, x = nn.ResidualBlock(3, stride), normal(np.random.default_rng(0), 2, 6, 6, 3)
    y, variables = jax.jit(block.init_with_output)(jax.random.key(0), x)

    def unit(x, name, stride):
        kernel = variables["params"][name]["conv"]["kernel"]
        padding, layout = [(len(kernel) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, None, None, layout)
        return y / (1 + 1e-5) ** 0.5

    shortcut = x if stride == 1 else unit(x, "shortcut", stride)
    assert_close(y, jax.nn.relu(shortcut + unit(jax.nn.relu(unit(x, "unit1", stride)), "unit2", 1)))
