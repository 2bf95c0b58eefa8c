"""Looking through a traced program."""

from collections.abc import Iterator
from typing import Any

from jax.extend.core import subjaxprs


def equations(jaxpr: Any) -> Iterator[Any]:
    """Those of inner programs too."""
    yield from jaxpr.eqns
    for inner in subjaxprs(jaxpr):
        yield from equations(inner)


def array_shapes(jaxpr: Any) -> Iterator[tuple[int, ...]]:
    """Of each array that it computes."""
    made = (variable.aval for equation in equations(jaxpr) for variable in equation.outvars)
    return (getattr(aval, "shape", ()) for aval in made)
