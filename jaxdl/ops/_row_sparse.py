"""An array that is zero outside a few rows: the gradient of an embedding table."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdl._arrays import wide_type
from jaxdl.ops._cpu.loops import MIN_READS, own_loop

_UNSET = 2**31 - 1


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class RowSparse:
    """The sum of `rows[i]` placed at row `ids[i]` of a table of zeros.

    Ids may repeat, unless `distinct` says otherwise. An id outside the table, a negative one
    included, stands for no row at all.

    >>> RowSparse(jnp.array([2, 2, -1]), jnp.ones((3, 1))).to_dense((3, 1)).ravel().tolist()
    [0.0, 0.0, 2.0]
    """

    ids: Array
    rows: Array
    distinct: bool = dataclasses.field(default=False, metadata={"static": True})

    def with_rows(self, rows: Array) -> Self:
        return dataclasses.replace(self, rows=rows)

    def to_dense(self, shape: Sequence[int]) -> Array:
        return self.add_to(jnp.zeros(shape, self.rows.dtype))

    def add_to(self, table: Array) -> Array:
        rows = self.rows.astype(table.dtype)
        return table.at[self.ids].add(rows, mode="drop", wrap_negative_indices=False)

    def set_in(self, table: Array) -> Array:
        """`table` with these rows, whose ids are distinct, in place of its own."""
        rows = self.rows.astype(table.dtype)
        return table.at[self.ids].set(rows, mode="drop", wrap_negative_indices=False)

    def gather(self, table: Array) -> Array:
        """The rows of `table` at these ids; some other row for an id outside it."""

        def take(table: Array, ids: Array) -> Array:
            rows = table.at[ids].get(mode="clip", wrap_negative_indices=False)
            # Given a loop over short rows, LLVM vectorises across them, which is far slower.
            return rows.ravel() if prod(table.shape[1:]) < MIN_READS else rows

        rows = lax.platform_dependent(table, self.ids, cpu=partial(own_loop, take), default=take)
        return rows.reshape(*jnp.shape(self.ids), *table.shape[1:])

    def summed(self) -> RowSparse:
        """The same value with distinct ids: repeats are added to the first, and get id -1."""
        if self.distinct or not self.ids.size:
            return self
        ids = jnp.asarray(self.ids).ravel()
        rows = jnp.asarray(self.rows).reshape(ids.size, *self.rows.shape[self.ids.ndim :])
        first = _first_occurrences(ids)
        ids = jnp.where(first == jnp.arange(ids.size), ids.astype(int), -1)
        rows = rows.astype(wide_type(rows))
        return RowSparse(ids, jnp.zeros_like(rows).at[first].add(rows), distinct=True)


def is_row_sparse(value: Any) -> bool:
    return isinstance(value, RowSparse)


def _first_occurrences(ids: Array) -> Array:
    """For each id, the position where it first occurs. Hashing is far faster than XLA's sort.

    In each round, every unplaced id bids its position for a hashed slot, and the lowest bid wins.
    Those equal to the winner are placed; the others try again under another hash.
    """
    bits = (2 * ids.size).bit_length()
    positions = jnp.arange(ids.size, dtype=jnp.int32)

    def bid(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        first, multiplier = carry
        unplaced = first == _UNSET
        slots = ((ids.astype(jnp.uint32) * multiplier) >> (32 - bits)).astype(jnp.int32)
        bids = jnp.where(unplaced, positions, _UNSET)
        winner = jnp.full(2**bits, _UNSET, jnp.int32).at[slots].min(bids)[slots]
        placed = unplaced & (ids.at[winner].get(mode="clip") == ids)
        return jnp.where(placed, winner, first), multiplier * jnp.uint32(0x85EBCA6B)

    start = jnp.full_like(ids, _UNSET, jnp.int32), jnp.uint32(0x9E3779B1)
    return lax.while_loop(lambda carry: (carry[0] == _UNSET).any(), bid, start)[0]
