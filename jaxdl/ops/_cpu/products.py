"""Matrix products in the forms that XLA's CPU backend is fastest at."""

from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxdl.ops._cpu.loops import own_loop


def in_vectors(columns: int, width: int = 8) -> int:
    return -(-columns // width) * width


def _transposes_first(first: int, second: int) -> bool:
    """Which operand of `a.T @ b`, given their widths, should be the transposed one.

    That one is copied slowly, but the other is slow unless it fills whole pairs of vectors.
    """

    def cost(transposed: int, other: int) -> int:
        return transposed * (in_vectors(other, 16) + 16 * (other % 16 > 0) + 30) + 8 * other

    return cost(first, second) <= cost(second, first)


def contract(a: Array, b: Array, shards: int | None) -> Array:
    """`a.T @ b`. YNNPACK does not cut a product over many rows into blocks that fit the cache.

    No block crosses the `shards` of the rows. Without them, the rows are not cut at all.
    """
    rows, narrower = a.shape[0] // shards if shards else 0, min(a.shape[1], b.shape[1])
    if rows < max(1024, 2 * narrower):
        return a.T @ b
    if not _transposes_first(a.shape[1], b.shape[1]):
        return contract(b, a, shards).T
    blocks = (each.reshape(-1, _block_rows(rows, narrower), each.shape[1]) for each in (a, b))
    return own_loop(partial(jnp.einsum, "brc,bro->bco"), *blocks).sum(0)


def _block_rows(rows: int, narrower: int) -> int:
    """Each block stores a whole product, so wide ones are longer: it never outgrows their input."""
    sizes = range(max(256, narrower), min(rows // 2, 2048) + 1)
    best = min(4 * narrower, 1024)
    return min((n for n in sizes if rows % n == 0), key=lambda n: abs(n - best), default=rows)
