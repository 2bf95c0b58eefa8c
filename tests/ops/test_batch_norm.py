from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

from jaxdl import ops
from tests.arrays import assert_close, normal, value_and_gradients


def textbook(x, scale, bias, axis=(-1,), mask=None):
    reduced = tuple(set(range(x.ndim)) - {dim % x.ndim for dim in axis})
    mean, var = (f(x, reduced, where=mask, keepdims=True) for f in (jnp.mean, jnp.var))
    return (x - mean) / jnp.sqrt(var + 1e-5) * scale.reshape(var.shape) + bias.reshape(var.shape)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((9, 4), (-1,)),
        ((3, 7, 7, 5), (-1,)),
        ((3, 17, 5), (-1,)),
        ((2, 8, 8, 16), (3,)),
        ((4, 3, 5, 6), (1,)),
        ((9, 3, 4), (1, 2)),
    ],
)
def test_matches_the_formula(shape, axis, masked):
    rng = np.random.default_rng(0)
    features = [shape[dim] for dim in axis]
    args = normal(rng, *shape) * 3 + 2, normal(rng, *features), normal(rng, *features)
    mask = rng.random(shape) < 0.8 if masked else None
    ours, theirs = (partial(f, axis=axis, mask=mask) for f in (ops.batch_norm, textbook))
    assert_close(value_and_gradients(ours, *args), value_and_gradients(theirs, *args))


@pytest.mark.parametrize("shape", [(3, 1), (1, 3, 1)])
def test_a_large_offset_loses_nothing(shape):
    y = ops.batch_norm(jnp.array([9999.0, 10000.0, 10001.0]).reshape(shape))
    np.testing.assert_allclose(y.ravel(), [-1.2247357, 0, 1.2247357], atol=1e-6)


@pytest.mark.parametrize("sampled", [True, False])
def test_rows_unlike_the_rest_cost_no_accuracy(sampled):
    x = np.random.default_rng(0).standard_normal((4, 32, 5, 3), "f") + 1000
    x[:, 1 - sampled :: 16] += 300
    stats = ops.batch_stats(x)
    assert_close(stats[:2], tuple(np.float32(f(x, (0, 1, 2), float)) for f in (np.mean, np.var)))


@pytest.mark.parametrize("row", [0, 1])
def test_an_overflow_is_infinite_and_not_nan(row):
    x = jnp.ones((2, 4, 4, 2)).at[0, row, 0].set(jnp.array([1e21, jnp.inf]))
    mean, var, _ = ops.batch_stats(x)
    assert (var[0], mean[1]) == (jnp.inf, jnp.inf)


def test_a_large_constant_has_no_negative_variance():
    x = jnp.broadcast_to(jnp.geomspace(1e3, 1e12, 64), (7, 9, 11, 64))
    assert (ops.batch_stats(x).var >= 0).all()


def test_complex_values_are_refused():
    with pytest.raises(TypeError, match="must be real"):
        ops.batch_norm(jnp.array([[1j], [-1j]]))


def test_gradients_survive_a_large_offset():
    rng = np.random.default_rng(0)
    half = np.round(rng.standard_normal((2, 4, 4, 3)) * 4)
    x, scale = jnp.asarray(np.concatenate([half, -half]), jnp.float32), normal(rng, 3)
    far, near = (value_and_gradients(ops.batch_norm, x + shift, scale) for shift in (65536, 0))
    assert_close(far, near)


def test_masked_nan_reaches_neither_statistics_nor_gradients():
    x, mask = jnp.array([[1.0], [3.0], [jnp.nan]]), jnp.array([[True], [True], [False]])
    assert [each.item() for each in ops.batch_stats(x, mask=mask)] == [2, 1, 2]

    def loss(x, scale, mask):
        return (ops.batch_norm(x, scale, mask=mask)[:2] ** 3).sum() + scale.sum()

    dx, dscale = jax.grad(loss, (0, 1))(x, jnp.ones(1), mask)
    want = jax.grad(loss, (0, 1))(x[:2], jnp.ones(1), None)
    np.testing.assert_allclose(dx, np.vstack([want[0], [[0]]]), atol=1e-6)
    np.testing.assert_allclose(dscale, want[1], atol=1e-6)


def test_a_fully_masked_batch_stays_finite():
    f = partial(ops.batch_norm, mask=jnp.zeros((2, 1), bool))
    results = value_and_gradients(f, jnp.full((2, 3), jnp.nan), jnp.ones(3))
    assert all(jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(results))


def across_shards(f):
    return jax.shard_map(f, mesh=Mesh(jax.devices("cpu"), "d"), in_specs=P("d"), out_specs=P("d"))


def across_vmap(f):
    def run(*args):
        result = jax.vmap(f, axis_name="d")(*(x.reshape(2, -1, *x.shape[1:]) for x in args))
        return jax.tree.map(jnp.concatenate, result)

    return run


@pytest.mark.parametrize("across", [across_shards, across_vmap])
def test_devices_are_weighted_by_their_counts(across):
    x = jnp.array([1.0, 2.0, 3.0, 10.0, 77.0, 77.0])[:, None]
    mask = jnp.arange(6)[:, None] < 4
    stats = across(lambda x, mask: ops.batch_stats(x, mask=mask, axis_name="d"))(x, mask)
    assert (stats.mean.tolist(), stats.var.tolist()) == ([4, 4], [12.5, 12.5])

    split = across(lambda x, mask: ops.batch_norm(x, mask=mask, axis_name="d"))
    want = value_and_gradients(lambda x: textbook(x, jnp.ones(1), jnp.zeros(1), mask=mask), x)
    assert_close(value_and_gradients(lambda x: split(x, mask), x), want)


def test_given_statistics_are_used():
    x, mean, var = jnp.array([[1.0, 8.0]]), jnp.array([3.0, 2.0]), jnp.array([4.0, 9.0])
    f = partial(ops.batch_norm, mean=mean, var=var, epsilon=0)
    np.testing.assert_allclose(f(x), [[-1, 2]], rtol=1e-6)
    np.testing.assert_allclose(jax.grad(lambda x: f(x).sum())(x), [[1 / 2, 1 / 3]], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": np.ones(4)}, r"scale has shape \(4,\).*axis=1"),
        ({"mean": np.ones(3)}, "both mean and var"),
        ({"mask": np.ones(2, bool)}, r"mask \(2,\) must broadcast"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ops.batch_norm(jnp.ones((2, 4, 3)), **options)
