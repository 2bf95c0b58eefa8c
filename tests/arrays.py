"""Seeded inputs, and comparisons of whole pytrees."""

import jax
import jax.numpy as jnp
import numpy as np


def normal(rng, *shape, dtype=jnp.float32):
    return jnp.asarray(rng.standard_normal(shape), dtype)


def assert_close(got, want, tolerance=1e-5):
    """Same structure, shapes and dtypes, and values within `tolerance` of each leaf's largest."""
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        a, b = np.asarray(a).astype(np.float64), np.asarray(b).astype(np.float64)
        largest = np.abs(b[np.isfinite(b)]).max(initial=0)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * largest)


def assert_equal(got, want):
    assert_close(got, want, 0)


def value_and_gradients(f, *args):
    """f's value, and its gradients under a fixed random cotangent."""

    def run(cotangent, *args):
        value, pull_back = jax.vjp(f, *args)
        return value, pull_back(cotangent)

    result = jax.eval_shape(f, *args)
    cotangent = normal(np.random.default_rng(1234), *result.shape, dtype=jnp.bfloat16)
    return jax.jit(run)(np.asarray(cotangent).astype(result.dtype), *args)
