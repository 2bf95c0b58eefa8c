"""Looking through a traced program."""

from collections.abc import Iterator
from typing import Any

from jax.extend.core import jaxprs_in_params, subjaxprs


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

    def maker(variable: Any) -> tuple[Any, str | None]:
        equation = makers.get(id(variable))
        return equation, equation and equation.primitive.name

    last, name = maker(next(iter(jaxpr.outvars), None))
    while name in ("reshape", "squeeze", "slice", "convert_element_type"):
        last, name = maker(last.invars[0])
    if name in ("jit", "custom_jvp_call") and len(last.outvars) == 1:
        return final_squashing(next(jaxprs_in_params(last.params)))
    if name == "div" and maker(last.invars[0])[1] == "exp":
        return "softmax"
    return "sigmoid" if name == "logistic" else None
