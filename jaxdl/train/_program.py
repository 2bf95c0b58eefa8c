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


def final_squashing(jaxpr: Any) -> str | None:
    """Whether a "sigmoid" or a "softmax" is the last thing done to its first result."""
    makers = {id(output): equation for equation in jaxpr.eqns for output in equation.outvars}

    def name(equation: Any) -> str | None:
        return equation and equation.params.get("name", equation.primitive.name)

    last: Any = makers.get(id(jaxpr.outvars[0])) if jaxpr.outvars else None
    while name(last) in ("reshape", "squeeze", "slice", "convert_element_type"):
        last = makers.get(id(last.invars[0]))
    divides_exp = name(last) == "div" and name(makers.get(id(last.invars[0]))) == "exp"
    if divides_exp or name(last) in ("softmax", "_softmax"):
        return "softmax"
    return "sigmoid" if name(last) in ("sigmoid", "logistic") else None
