"""Primitives that lower to lax, except on CPU.

A primitive is the one way to give an operation hand-written gradients and still keep
`jvp`, `vmap` and higher derivatives, and its lowering is the one place that knows the platform.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import AxisType


def platform_primitive(
    name: str, stock: Callable[..., Any], cpu: Callable[..., Any] | None, several: bool = False
) -> Primitive:
    """A primitive that means `stock(*operands, **params)`, and is computed by `cpu` on CPU.

    `cpu` is also told how many `devices` the compiler may spread the operands over. With `several`,
    both return a list of arrays.
    """

    def abstract_eval(*avals: Any, **params: Any) -> Any:
        results = jax.make_jaxpr(partial(stock, **params))(*avals).out_avals
        return results if several else results[0]

    def lower_for_cpu(ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Any:
        tuned = partial(cpu, devices=_devices(ctx.module_context.axis_context)) if cpu else stock
        return mlir.lower_fun(tuned, several)(ctx, *operands, **params)

    primitive = Primitive(f"jaxdl_{name}")
    primitive.multiple_results = several
    primitive.def_impl(stock)  # Callers bind under jit, so this runs only with jit disabled.
    primitive.def_abstract_eval(abstract_eval)
    mlir.register_lowering(primitive, mlir.lower_fun(stock, several))
    mlir.register_lowering(primitive, lower_for_cpu, platform="cpu")
    return primitive


def _devices(context: mlir.AxisContext) -> int:
    if isinstance(context, mlir.ShardingContext):
        return context.num_devices
    # Under `shard_map`, an operand is already one device's part along the mapped axes.
    return prod(n for axis, n in context.mesh.shape.items() if axis not in context.manual_axes)


def call_sharded(f: Callable[..., Array], result: Any, *operands: Array) -> Array:
    """Calls `f`, which binds primitives, so that it is sharded as the abstract value `result`."""
    operands = tuple(vary_like(operand, result) for operand in operands)
    mesh = result.sharding.mesh
    if AxisType.Explicit not in mesh.axis_types:
        return f(*operands)
    # The compiler partitions the kernels; they have no rules for shardings in types.
    with jax.sharding.use_abstract_mesh(mesh):
        return jax.sharding.auto_axes(f, axes=mesh.explicit_axes, out_sharding=result.sharding)(
            *operands
        )


def vary_like(x: Array, aval: Any) -> Array:
    """Under `shard_map`, marks `x` as varying over the mesh axes that `aval` varies over."""
    missing = aval.manual_axis_type.varying - jax.typeof(x).manual_axis_type.varying
    return lax.pcast(x, tuple(missing), to="varying") if missing else x


def transpose_linear(f: Callable[[Array], Array], shape: Sequence[int], cotangent: Array) -> Array:
    """Applies the transpose of `f`, whose argument has `shape` and the cotangent's type."""
    argument = vary_like(jnp.zeros(shape, cotangent.dtype), jax.typeof(cotangent))
    return jax.linear_transpose(f, argument)(cotangent)[0]


def fold_into_batch(
    f: Callable[..., Array], operands: Sequence[Array], before: int = 0, after: int = 0
) -> Array:
    """Maps `f` over axis `before` of its operands by merging that axis with the next, the batch.

    The mapped axis comes back at position `after` of the result.
    """
    count, batch = operands[0].shape[before : before + 2]
    result = f(*(lax.collapse(operand, before, before + 2) for operand in operands))
    return result.reshape(*result.shape[:after], count, batch, *result.shape[after + 1 :])


def leading_axis(operands: Sequence[Array], dims: Sequence[int | None]) -> list[Array]:
    """The operands of a batching rule, all with the mapped axis first."""
    pairs = list(zip(operands, dims, strict=True))
    count = next(operand.shape[dim] for operand, dim in pairs if dim is not None)
    return [
        lax.broadcast(operand, (count,)) if dim is None else jnp.moveaxis(operand, dim, 0)
        for operand, dim in pairs
    ]
