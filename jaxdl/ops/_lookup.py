"""Table lookups, and differentiation that gives a table a row-sparse gradient where it can."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import get_opaque_trace_state
from jax.typing import ArrayLike

from jaxdl.ops._row_sparse import RowSparse


@dataclasses.dataclass
class _Recording:
    """The lookups of one trace. Each reads an alias of its table, and adds a zero tap."""

    tables: dict[int, Array]  # By position among the parameters' leaves, like the aliases.
    aliases: dict[int, Array]
    taps: Iterator[Array] | None
    trace: Any = dataclasses.field(default_factory=get_opaque_trace_state)
    lookups: list[tuple[int, Array]] = dataclasses.field(default_factory=list)


_recording: ContextVar[_Recording | None] = ContextVar("recording", default=None)


def lookup(table: ArrayLike, ids: ArrayLike) -> Array:
    """`table[ids]`, except that an id outside the table, a negative one included, gives NaN.

    >>> lookup(jnp.array([[1.0], [2.0]]), jnp.array([1, -1])).ravel().tolist()
    [2.0, nan]
    """
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "iu" and ids.dtype.itemsize > 4:
        ids = np.where(ids < np.shape(table)[0], ids.astype(np.int64), -1).clip(-1)  # Or they wrap.
    ids = jnp.asarray(ids)
    if not jnp.issubdtype(ids.dtype, jnp.integer):
        raise ValueError(f"lookup: ids must be integers, got {ids.dtype}.")
    ids = ids.astype(int)
    recording = _recording.get()
    # Inside an inner transformation, neither the ids nor a tap could be carried across.
    if recording and recording.trace == get_opaque_trace_state():
        for position, candidate in recording.tables.items():
            if candidate is table:
                recording.lookups.append((position, ids))
                rows = _take(recording.aliases[position], ids)
                return rows if recording.taps is None else rows + next(recording.taps)
    return _take(jnp.asarray(table), ids)


def sparse_value_and_grad(
    f: Callable[[Any], tuple[Array, Any]], params: Any, wanted: Any
) -> tuple[tuple[Array, Any], Any]:
    """`jax.value_and_grad(f, has_aux=True)(params)`, with `RowSparse` gradients where possible.

    A leaf gets one if it is true in `wanted`, a tree like `params`, and `f` uses it only as the
    table of `lookup` calls that are not inside another transformation.

    >>> f = lambda table: (lookup(table, jnp.array([7, 7])).sum(), None)
    >>> sparse_value_and_grad(f, jnp.ones((9, 2)), True)[1].ids.tolist()
    [7, 7]
    """
    structure: Any
    leaves, structure = jax.tree.flatten(params)

    def run(
        leaves: Sequence[Array], aliases: dict[int, Array], taps: Sequence[Array] | None = None
    ) -> tuple[Any, list[tuple[int, Array]]]:
        tables = {position: leaves[position] for position in aliases}
        recording = _Recording(tables, aliases, None if taps is None else iter(taps))
        token = _recording.set(recording)
        try:
            return f(structure.unflatten(leaves)), recording.lookups
        finally:
            _recording.reset(token)

    candidates = {i: leaves[i] for i, want in enumerate(structure.flatten_up_to(wanted)) if want}
    lookups = _sparse_lookups(run, leaves, candidates) if candidates else []
    if not lookups:
        return jax.value_and_grad(f, has_aux=True)(params)
    # Tables are recognised by identity, so two that are the same array must be told apart.
    aliases = {position: leaves[position] for position, _ in lookups}
    if len(set(map(id, aliases.values()))) < len(aliases):
        aliases = jax.tree.map(jnp.copy, aliases)
    taps = [jnp.zeros((*shape, *leaves[i].shape[1:]), leaves[i].dtype) for i, shape in lookups]

    def tapped(dense: list[Any], taps: list[Array]) -> tuple[Array, Any]:
        whole = [aliases.get(position, leaf) for position, leaf in enumerate(dense)]
        (value, aux), made = run(whole, aliases, taps)
        return value, (aux, [ids for _, ids in made])

    dense = [None if position in aliases else leaf for position, leaf in enumerate(leaves)]
    (value, (aux, ids)), (grads, rows) = jax.value_and_grad(tapped, (0, 1), has_aux=True)(
        dense, taps
    )
    for position, table in aliases.items():
        own = [i for i, (looked_up, _) in enumerate(lookups) if looked_up == position]
        grads[position] = RowSparse(
            jnp.concatenate([ids[i].ravel() for i in own]),
            jnp.concatenate([rows[i].reshape(ids[i].size, *table.shape[1:]) for i in own]),
        )
    return (value, aux), structure.unflatten(grads)


def _sparse_lookups(
    run: Callable[..., Any], leaves: Sequence[Array], candidates: dict[int, Array]
) -> list[tuple[int, tuple[int, ...]]]:
    """The table and the ids' shape for each lookup whose table nothing else reads."""
    lookups: list[tuple[int, tuple[int, ...]]] = []

    def probe(leaves: Sequence[Array], aliases: dict[int, Array]) -> Array:
        (value, _), made = run(leaves, aliases)
        lookups.extend((position, ids.shape) for position, ids in made)
        return value

    jaxpr = jax.make_jaxpr(probe)(leaves, candidates).jaxpr
    read = {id(variable) for equation in jaxpr.eqns for variable in equation.invars}
    return [(table, shape) for table, shape in lookups if id(jaxpr.invars[table]) not in read]


def _take(table: Array, ids: Array) -> Array:
    return table.at[ids].get(mode="fill", wrap_negative_indices=False)
