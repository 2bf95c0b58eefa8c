"""Primitives that hold several operations together, so that a kernel can share their work."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching

from jaxdl.ops._primitive import platform_primitive, vary_like

type Parts = Callable[..., list[Array]]


def composite_primitive(name: str, parts: Parts, cpu: Parts | None = None) -> Primitive:
    """It means `parts(*operands, **params)`, and falls apart into that when it is transformed."""
    primitive = platform_primitive(name, parts, cpu, several=True)
    ad.primitive_jvps[primitive] = partial(_jvp, parts)
    ad.primitive_transposes[primitive] = partial(transpose_parts, parts)
    batching.primitive_batchers[primitive] = partial(_batch, parts)
    return primitive


def transpose_parts(parts: Parts, cotangents: Any, *operands: Any, **params: Any) -> list[Any]:
    avals = {i: each.aval for i, each in enumerate(operands) if ad.is_undefined_primal(each)}
    like = {i: vary_like(jnp.zeros(aval.shape, aval.dtype), aval) for i, aval in avals.items()}
    given = _nonzero(cotangents)

    def linear(chosen: dict[int, Array]) -> dict[int, Array]:
        results = _with(parts, operands, params, chosen)
        return {i: results[i] for i in given}

    (gradients,) = jax.linear_transpose(linear, like)(given)
    return [gradients.get(i) for i in range(len(operands))]


def _jvp(parts: Parts, primals: Sequence[Array], dots: Sequence[Any], **params: Any) -> Any:
    moving = _nonzero(dots)
    at = {i: primals[i] for i in moving}
    return jax.jvp(partial(_with, parts, primals, params), (at,), (moving,))


def _batch(parts: Parts, operands: Sequence[Array], dims: Sequence[Any], **params: Any) -> Any:
    results = jax.vmap(partial(parts, **params), tuple(dims))(*operands)
    return results, [0] * len(results)


def _with(parts: Parts, operands: Sequence[Any], params: Any, chosen: dict[int, Array]) -> Any:
    return parts(*(chosen.get(i, each) for i, each in enumerate(operands)), **params)


def _nonzero(values: Sequence[Any]) -> dict[int, Array]:
    """By position. Real zeros would cost work, and make NaN of an infinity."""
    return {i: each for i, each in enumerate(values) if not isinstance(each, ad.Zero)}
