"""Counting multiply-adds and following receptive fields through a traced program."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal, jaxprs_in_params

# These keep an array's shape, but move values from one position to another.
_MIXING = ("cum", "rev", "sort", "gather", "scatter", "transpose", "fft")


class Reach(NamedTuple):
    """Along one axis, output i depends on the inputs from i * jump + first to i * jump + last."""

    first: int = 0
    last: int = 0
    jump: int = 1

    def through(self, span: int = 1, stride: int = 1, low: int = 0) -> Reach:
        first, last = self.first - low * self.jump, self.last + (span - 1 - low) * self.jump
        return Reach(first, last, self.jump * stride)


# A reach for each axis after the batch, up to the first whose positions have been mixed.
type Field = tuple[Reach, ...]
type Visitor = Callable[[Any, int, Field | None], None]


def walk(
    jaxpr: Any, inputs: dict[int, Field], visit: Visitor, repeats: int = 1
) -> dict[int, Field]:
    """Calls `visit(equation, multiply-adds, its result's field)` in order, inner ones too.

    Fields are given and returned by position, for just the values that depend on the data.
    The others have None.
    """
    fields: dict[Any, Field] = {jaxpr.invars[i]: field for i, field in inputs.items()}

    def read(variables: Sequence[Any]) -> dict[int, Field]:
        named = ((i, each) for i, each in enumerate(variables) if not isinstance(each, Literal))
        return {i: fields[each] for i, each in named if each in fields}

    for equation in jaxpr.eqns:
        given, outputs = read(equation.invars), list(enumerate(equation.outvars))
        results = {i: _field(equation, given, each.aval.shape) for i, each in outputs if given}
        visit(equation, repeats * _macs(equation), results.get(0))
        for program in _inner_programs(equation):
            if equation.primitive.name in ("scan", "while", "cond"):
                unknown: dict[int, Field] = dict.fromkeys(range(len(program.invars)), ())
                walk(program, unknown, visit, repeats * equation.params.get("length", 1))
                results = dict.fromkeys(results, ())
            else:
                results = walk(program, given, visit, repeats)
        fields.update({equation.outvars[i]: field for i, field in results.items()})
    return read(jaxpr.outvars)


def _inner_programs(equation: Any) -> list[Any]:
    if equation.primitive.name.startswith("jaxdl_"):  # A tuned op means what lax computes for it.
        stock = partial(equation.primitive.impl, **equation.params)
        return [jax.make_jaxpr(stock)(*(operand.aval for operand in equation.invars)).jaxpr]
    names = ("jaxpr", "call_jaxpr", "cond_jaxpr", "body_jaxpr", "branches")
    if equation.primitive.name.startswith("reduce"):  # Its program combines two scalars.
        return []
    return list(jaxprs_in_params({n: p for n, p in equation.params.items() if n in names}))


def _macs(equation: Any) -> int:
    if equation.primitive.name not in ("dot_general", "conv_general_dilated"):
        return 0
    lhs, rhs, out = (each.aval.shape for each in (*equation.invars, *equation.outvars))
    numbers = equation.params["dimension_numbers"]
    if equation.primitive.name == "dot_general":
        return prod(out) * prod(lhs[axis] for axis in numbers[0][0])
    # Each input of a transposed convolution meets each weight once; the holes cost nothing.
    transposed = any(step > 1 for step in equation.params["lhs_dilation"])
    shape, spec = (lhs, numbers.lhs_spec) if transposed else (out, numbers.out_spec)
    return prod(shape) // shape[spec[1]] * prod(rhs)


def _field(equation: Any, given: dict[int, Field], shape: Sequence[int]) -> Field:
    name, params, field = equation.primitive.name, equation.params, given.get(0, ())
    if windows := _windows(equation):
        spans, strides, padding, holes = windows
        if len(field) < len(spans) or max(holes) > 1 or len(given) > 1:
            return ()
        lows = (low for low, _ in padding)
        return tuple(map(Reach.through, field, spans, strides, lows, strict=False))
    if name == "pad" and not any(holes for *_, holes in params["padding_config"]):
        lows = (low for low, *_ in params["padding_config"][1:])
        return tuple(reach.through(low=low) for reach, low in zip(field, lows, strict=False))
    if name == "slice":
        strides = params["strides"] or (1,) * len(shape)
        steps = zip(field, strides[1:], params["start_indices"][1:], strict=False)
        return tuple(reach.through(1, stride, -start) for reach, stride, start in steps)
    if name.startswith(_MIXING) and 0 in given:
        return ()
    summed = params["dimension_numbers"][0][0] if name == "dot_general" else params.get("axes", ())
    merged = []
    for axis, reaches in enumerate(zip(*given.values(), strict=False), start=1):
        sizes = {equation.invars[i].aval.shape[axis : axis + 1] for i in given}
        jumps = {reach.jump for reach in reaches}
        if axis in summed or sizes != {shape[axis : axis + 1]} or len(jumps) > 1:
            break
        firsts, lasts, _ = zip(*reaches, strict=True)
        merged.append(Reach(min(firsts), max(lasts), *jumps))
    return tuple(merged)


def _windows(equation: Any) -> tuple[Any, ...] | None:
    """The spans, strides, padding and input dilation, if this slides a window."""
    params = equation.params
    if equation.primitive.name == "conv_general_dilated":
        kernel = equation.invars[1].aval.shape
        taps = [kernel[axis] for axis in params["dimension_numbers"].rhs_spec[2:]]
        names = ("rhs_dilation", "window_strides", "padding", "lhs_dilation")
        dilation, *rest = (params[name] for name in names)
    elif equation.primitive.name.startswith("reduce_window"):
        names = ("window_dilation", "window_strides", "padding", "base_dilation")
        taps, dilation, *rest = (params[name][1:-1] for name in ("window_dimensions", *names))
    else:
        return None
    spans = [(count - 1) * step + 1 for count, step in zip(taps, dilation, strict=True)]
    return (spans, *rest) if spans else None
