from functools import partial

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdl import ops
from tests.arrays import assert_close, assert_equal, normal, value_and_gradients


def random_pool(seed):
    rng = np.random.default_rng(seed)
    rank = [2, 2, 1, 2, 3][seed % 5]
    window = tuple(rng.integers(1, 5 if rank < 3 else 3, rank).tolist())
    explicit = [tuple(rng.integers(0, taps, 2).tolist()) for taps in window]
    options = {
        "window_shape": window,
        "strides": tuple(rng.integers(1, 4, rank).tolist()),
        "padding": ["VALID", "SAME", explicit][seed % 3],
    }
    shape = (2, *(window + rng.integers(0, 7, rank)), rng.choice([1, 3, 16]))
    # Few distinct values, so that most windows hold a tie.
    return jnp.asarray(rng.integers(-2, 2, shape), jnp.float32), options


@pytest.mark.parametrize("seed", range(15))
def test_max_pool_matches_flax_ties_included(seed):
    x, options = random_pool(seed)
    ours, theirs = (partial(f.max_pool, **options) for f in (ops, flax.linen))
    assert_close(value_and_gradients(ours, x), value_and_gradients(theirs, x), 1e-6)
    tangent = normal(np.random.default_rng(seed), *x.shape)
    # lax's own forward mode can break a tie differently, so ours must transpose its reverse mode.
    y, pushed = jax.jvp(ours, (x,), (tangent,))
    cotangent = normal(np.random.default_rng(99), *y.shape)
    (pulled,) = jax.vjp(theirs, x)[1](cotangent)
    np.testing.assert_allclose(jnp.vdot(pushed, cotangent), jnp.vdot(tangent, pulled), atol=1e-4)


@pytest.mark.parametrize("seed", range(15))
def test_avg_pool_matches_flax(seed):
    x, options = random_pool(seed)
    options["count_include_pad"] = bool(seed % 2)
    ours, theirs = (partial(f.avg_pool, **options) for f in (ops, flax.linen))
    assert_close(value_and_gradients(ours, x), value_and_gradients(theirs, x), 1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_avg_pool_without_a_stride_matches_flax_whatever_the_padding(seed):
    rng, rank = np.random.default_rng(seed), 1 + seed % 3
    x = normal(rng, 2, *rng.integers(6, 10, rank), [1, 8, 70, 25][seed % 4])
    window, padding = rng.integers(1, 5, rank).tolist(), rng.integers(-1, 7, (rank, 2)).tolist()
    options = {"window_shape": tuple(window), "strides": (1,) * rank, "padding": padding}
    ours, theirs = (partial(f.avg_pool, **options) for f in (ops, flax.linen))
    assert_close(value_and_gradients(ours, x), value_and_gradients(theirs, x), 1e-6)


@pytest.mark.parametrize("name", ["max_pool", "avg_pool"])
@pytest.mark.parametrize(
    ("shape", "window", "strides"),
    [
        ((2, 18, 18, 3), (9, 9), (9, 9)),
        ((2, 12, 12, 3), (8, 8), (1, 1)),
        ((6, 6, 3), (2, 2), (2, 2)),
        ((2, 3, 6, 6, 3), (2, 2), (2, 2)),
        ((0, 6, 6, 3), (2, 2), (2, 2)),
    ],
)
def test_large_windows_and_any_batch_axes(name, shape, window, strides):
    x = normal(np.random.default_rng(0), *shape)
    ours, theirs = (
        partial(getattr(f, name), window_shape=window, strides=strides) for f in (ops, flax.linen)
    )
    assert_close(value_and_gradients(ours, x), value_and_gradients(theirs, x))


def test_a_tie_gives_its_gradient_to_the_first():
    gradient = jax.grad(lambda x: ops.max_pool(x, (2,), (2,)).sum())(jnp.array([[3.0], [3.0]]))
    assert gradient.ravel().tolist() == [1, 0]


def test_nan_and_infinities_behave_as_in_lax():
    rng = np.random.default_rng(0)
    x = jnp.asarray(rng.choice([-np.inf, -np.inf, np.inf, np.nan, 0, 1], (4, 7, 7, 8)), jnp.float32)
    options = {"window_shape": (2, 2), "strides": (2, 2), "padding": [(1, 1), (1, 0)]}
    ours, theirs = (partial(f.max_pool, **options) for f in (ops, flax.linen))
    assert_equal(value_and_gradients(ours, x), value_and_gradients(theirs, x))


def test_bytes_do_not_overflow():
    x = np.array([[250], [255]], np.uint8)
    assert ops.avg_pool(x, (2,), (2,)).item() == 252.5
    assert_equal(ops.max_pool(x, (2,), (2,)), jnp.array([[255]], jnp.uint8))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((2, 2), "one positive entry for every spatial axis"),
        (((2, 2), (2,)), "one positive entry for every spatial axis"),
        (((2, 2), (0, 2)), "one positive entry for every spatial axis"),
        (((2, 2, 2), (2, 2, 2)), r"3 spatial axes and then channels, got shape \(4, 4, 1\)"),
        (((2, 2), (2, 2), [(1, 1)]), r"2 \(low, high\) pairs"),
    ],
)
def test_bad_arguments_are_named(args, message):
    with pytest.raises(ValueError, match=message):
        ops.max_pool(jnp.ones((4, 4, 1)), *args)
