"""What every package assumes of arrays and trees of them."""

from typing import Any

import jax.numpy as jnp

type Tree = Any


def wide_type(x: Any) -> jnp.dtype:
    """The type to do arithmetic in for an array or a dtype: its own, and at least float32."""
    return jnp.promote_types(jnp.result_type(x), jnp.float32)


def check_aligned(**arrays: Any) -> None:
    """Rows are paired by position. Labels in another order mean that someone expects otherwise."""
    indexes = {name: x.index for name, x in arrays.items() if hasattr(x, "iloc")}
    first = next(iter(indexes), "")
    for name, index in indexes.items():
        other = indexes[first]
        comparable = not index.equals(other) and len(index) == len(other) and index.is_unique
        if comparable and index.isin(other).all():
            raise ValueError(
                f"{first} and {name} have the same index in different orders. Pass "
                f"{name}.loc[{first}.index] to pair their rows by label, or {name}.to_numpy() to "
                "pair them by position."
            )
