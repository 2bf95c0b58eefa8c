"""Control over how XLA's CPU backend groups array operations into loops."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.mlir import ir

# LLVM stops vectorising a loop body much longer than this many windowed reads.
MAX_TERMS = 49
# It unrolls a loop that makes fewer reads than this in all, into scalar code.
MIN_READS = 96

_METADATA = "mhlo.frontend_attributes"  # Where `set_xla_metadata` writes.


def own_loop(f: Callable[..., Array], *operands: Any) -> Array:
    """`f(*operands)`, never fused with what comes before or after it.

    XLA would otherwise recompute each stage inside the next, in scalar code. A call that
    may not be inlined stops that; `optimization_barrier` does not.
    """
    shapes = []

    def squeezed(*arrays: Any) -> Array:
        result = f(
            *jax.tree.map(lambda array, like: array.reshape(np.shape(like)), arrays, operands)
        )
        shapes.append(result.shape)
        return _squeeze(result)

    # XLA would lay out axes of size 1 in another order on each side, and copy between them.
    result = jax.jit(squeezed)(*jax.tree.map(_squeeze, operands))
    return set_xla_metadata(result, inlineable="false").reshape(shapes[0])


def keep_own_loops(lowered: jax.stages.Lowered) -> None:
    """For the call of an exported function, in which JAX would inline every `own_loop`.

    It does so while it fills in symbolic sizes, and heeds only a mark that no export can hold.
    """

    def mark(op: Any) -> Any:
        if op.name == "func.call" and "inlineable" in op.attributes.get(_METADATA, ()):
            op.attributes["no_inline"] = ir.UnitAttr.get(op.context)
        return ir.WalkResult.ADVANCE

    module: Any = lowered.compiler_ir()
    module.operation.walk(mark)


def _squeeze(x: Array) -> Array:
    """`jnp.squeeze`, for symbolic sizes too."""
    return lax.reshape(x, [size for size in np.shape(x) if size != 1])


def stored(x: Array, after: Array | None = None) -> Array:
    """`x`, written to memory: the loop that makes it ends here, but may begin anywhere.

    XLA starts work as early as it can, and then holds the results of every layer at once.
    `after` is an array for whatever reads `x` to wait for.
    """
    return own_loop(_first, x, after)


def _first(x: Array, _: Array | None) -> Array:
    return x


def total(terms: Iterable[Array]) -> Array:
    """`sum` without the leading zero."""
    return reduce(lax.add, terms)


def long_total[T](term: Callable[..., Array], keys: Sequence[T], *operands: Array) -> Array:
    """The sum of `term(key, *operands)`, split into as many loops as keeps each vectorised."""

    def add(group: Sequence[T], earlier: list[Array], *operands: Array) -> Array:
        return total([*earlier, *(term(key, *operands) for key in group)])

    earlier: list[Array] = []
    for start in range(0, len(keys), MAX_TERMS):
        earlier = [own_loop(partial(add, keys[start : start + MAX_TERMS]), earlier, *operands)]
    return earlier[0]
