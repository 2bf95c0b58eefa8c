"""An identity on ids that brings their rows of a table into a CPU's cache."""

from math import prod
from typing import Any

import jax
from jax import Array, lax
from jax.interpreters import batching

from jaxdl.ops._cpu.loops import MIN_READS, own_loop, stored, total
from jaxdl.ops._geometry import is_static
from jaxdl.ops._primitive import platform_primitive

_LINE_BYTES = 64
_CACHED_BYTES = 2**23


def _touch(table: Array, ids: Array, distributed: bool) -> Array:
    if distributed:
        return ids  # The rows may be on another device.

    def one_value_a_line(table: Array, ids: Array) -> Array:
        columns = range(0, table.shape[1], _LINE_BYTES // table.dtype.itemsize)
        return total(table.at[ids, column].get(mode="clip") for column in columns)

    return stored(ids, after=own_loop(one_value_a_line, table, ids.ravel()))


def _batched(operands: Any, dims: Any) -> tuple[Array, int | None]:
    return operands[1], dims[1]


_prefetch_p = platform_primitive("prefetch", lambda table, ids: ids, _touch)
batching.primitive_batchers[_prefetch_p] = _batched
_prefetch = jax.jit(_prefetch_p.bind)


def has_short_rows(table: Array) -> bool:
    """Whether a loop over one row would be unrolled into scalar code."""
    width = prod(table.shape[1:])
    return is_static(width) and width < MIN_READS


def prefetched(table: Array, ids: Array) -> Array:
    """`ids`, once their rows are in the cache.

    Copying a short row takes so many instructions that a core waits for memory a few rows at a
    time. A loop that reads one value of each row waits for dozens at once.
    """
    large = is_static(table.size) and table.size * table.dtype.itemsize > _CACHED_BYTES
    if large and table.ndim == 2 and table.shape[1] >= 4 and has_short_rows(table):
        return _prefetch(lax.stop_gradient(table), ids)
    return ids
