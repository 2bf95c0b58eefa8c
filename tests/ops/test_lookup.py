"""Reading rows of tables too large for the cache, which are fetched ahead on CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from jaxdl import ops

ROWS = 140_000
IDS = np.array([[5, ROWS - 1, 5], [0, 70_001, 9]], np.int32)


def large_table(width=16, dtype=np.float32):
    return np.random.default_rng(0).standard_normal((ROWS, width), np.float32).astype(dtype)


@pytest.mark.parametrize(
    ("width", "dtype"), [(16, np.float32), (37, np.float32), (100, np.float32), (40, jnp.bfloat16)]
)
def test_rows_are_those_of_numpy(width, dtype):
    table = large_table(width, dtype)
    table[9] = np.nan
    np.testing.assert_array_equal(np.float32(ops.lookup(table, IDS)), np.float32(table[IDS]))
    gathered = jax.jit(ops.RowSparse.gather)(ops.RowSparse(IDS, table[IDS]), table)
    np.testing.assert_array_equal(np.float32(gathered), np.float32(table[IDS]))


def test_odd_ids():
    table, lookup = jnp.asarray(large_table()), jax.jit(ops.lookup)
    assert np.isnan(lookup(table, np.array([-1, ROWS, 2**31 - 1]))).all()
    assert lookup(table, IDS[:0]).shape == (0, 3, 16)
    np.testing.assert_array_equal(lookup(table, 7), table[7])


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.grad(lambda table, ids: (f(table, ids) ** 2).sum()),
        lambda f: lambda table, ids: jax.jvp(lambda table: f(table, ids), [table], [-table])[1],
        lambda f: jax.vmap(f, (None, 1)),
        lambda f: lambda table, ids: jax.vmap(f, (0, None))(jnp.stack([table, -table]), ids),
        lambda f: lambda table, ids: jax.lax.map(lambda row: jax.checkpoint(f)(table, row), ids),
    ],
)
def test_transformations_match_indexing(transform):
    table = large_table()
    expected = jax.jit(transform(lambda table, ids: table[ids]))(table, IDS)
    np.testing.assert_array_equal(jax.jit(transform(ops.lookup))(table, IDS), expected)


def test_export_with_a_symbolic_batch():
    table = large_table()
    ids = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 3"), np.int32)
    exported = jax.export.export(jax.jit(ops.lookup), platforms=["cpu", "cuda", "tpu"])(table, ids)
    np.testing.assert_array_equal(exported.call(table, IDS), table[IDS])


def test_sharded_ids():
    table, mesh = large_table(), jax.sharding.Mesh(jax.devices()[:2], "data")
    split = PartitionSpec("data")
    ids = jax.device_put(IDS, NamedSharding(mesh, split))
    mapped = jax.shard_map(
        ops.lookup, mesh=mesh, in_specs=(PartitionSpec(), split), out_specs=split
    )
    for lookup in (ops.lookup, mapped):
        np.testing.assert_array_equal(jax.jit(lookup)(table, ids), table[IDS])
