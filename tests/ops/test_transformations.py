"""One contract for every kernel: it works, and equals its reference, wherever that does."""

import re
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxdl import ops
from tests.arrays import assert_close, normal, value_and_gradients
from tests.ops.test_batch_norm import textbook


class Case(NamedTuple):
    """Functions of images and weights, and the shapes of both."""

    ours: Any
    reference: Any
    x: tuple
    weights: tuple


def conv(x, kernel, strides=(1, 1), **options):
    options |= {"padding": [(1, 1), (1, 1)], "dimension_numbers": ("NHWC", "HWIO", "NHWC")}
    pair = (partial(f.conv_general_dilated, window_strides=strides, **options) for f in (ops, lax))
    return Case(*pair, x, kernel)


def pool(name):
    def scaled(library, x, scale):
        return getattr(library, name)(x * scale[None, None, None], (3, 3), (2, 2), "SAME")

    return Case(partial(scaled, ops), partial(scaled, flax.linen), (4, 7, 6, 3), (3,))


CASES = {
    "few channels": conv((4, 6, 5, 1), (3, 3, 1, 4)),
    "few outputs": conv((4, 8, 8, 48), (3, 3, 48, 2)),
    "winograd": conv((4, 8, 8, 48), (3, 3, 48, 48)),
    "strided": conv((4, 6, 5, 8), (3, 2, 8, 3), (2, 2)),
    "transposed": conv((4, 3, 3, 2), (3, 2, 2, 3), lhs_dilation=(2, 2)),
    "depthwise": conv((4, 5, 5, 3), (3, 2, 1, 6), (2, 1), feature_group_count=3),
    "max_pool": pool("max_pool"),
    "avg_pool": pool("avg_pool"),
    "batch_norm": Case(
        lambda x, w: ops.batch_norm(x, w, 2 * w),
        lambda x, w: textbook(x, w, 2 * w),
        (4, 2, 2, 3),
        (3,),
    ),
}


@pytest.fixture(params=CASES.values(), ids=CASES)
def case(request):
    return request.param


def inputs(case, *leading, dtype=jnp.float32):
    rng = np.random.default_rng(0)
    x, weights = (normal(rng, *leading, *shape, dtype=dtype) for shape in (case.x, case.weights))
    return x, weights / int(np.sqrt(np.prod(case.weights[:-1])))


def loss(f):
    return lambda x, w: jnp.sin(f(x, w) + 1).sum()


def gradients(f):
    return jax.grad(loss(f), (0, 1))


def assert_same_under(transform, case, *args):
    got, want = (jax.jit(transform(f))(*args) for f in (case.ours, case.reference))
    assert_close(got, want, 3e-5)


def test_forward_mode(case):
    def pushed_forward(f):
        return lambda *args: jax.jvp(f, args, jax.tree.map(jnp.cos, args))

    assert_same_under(pushed_forward, case, *inputs(case))


def test_second_derivatives(case):
    def both_orders(f):
        def squares(x, w):
            return sum((each**2).sum() for each in gradients(f)(x, w))

        return lambda *args: (
            jax.grad(squares, (0, 1))(*args),
            jax.jvp(gradients(f), args, jax.tree.map(jnp.cos, args)),
        )

    assert_same_under(both_orders, case, *inputs(case))


def test_the_gradient_transposes_back_into_the_tangent(case):
    def transposed_twice(f):
        def tangent(*args):
            y, backward = jax.vjp(f, *args)
            return jax.linear_transpose(backward, y)(jax.tree.map(jnp.cos, args))

        return tangent

    assert_same_under(transposed_twice, case, *inputs(case))


@pytest.mark.parametrize("in_axes", [(0, None), (None, 0), (0, 0)], ids=str)
def test_vmap_inside_and_outside_grad(case, in_axes):
    args = [
        each if axis == 0 else each[0] for each, axis in zip(inputs(case, 2), in_axes, strict=True)
    ]

    def both(f):
        inside, outside = gradients(jax.vmap(f, in_axes)), jax.vmap(gradients(f), in_axes)
        return lambda *args: (inside(*args), outside(*args))

    assert_same_under(both, case, *args)


def test_nested_vmap_over_inner_axes(case):
    x, weights = inputs(case, 3, 2)

    def nested(f):
        return gradients(jax.vmap(jax.vmap(f, (0, -1)), (2, None)))

    assert_same_under(nested, case, jnp.moveaxis(x, 0, 2), jnp.moveaxis(weights[0], 0, -1))


def test_scan_and_remat(case):
    def scanned(f):
        step = jax.checkpoint(loss(f))
        return jax.grad(lambda *args: lax.map(lambda pair: step(*pair), args).sum(), (0, 1))

    assert_same_under(scanned, case, *inputs(case, 2))


def test_with_jit_disabled(case):
    with jax.disable_jit():
        got = gradients(case.ours)(*inputs(case))
    assert_close(got, jax.jit(gradients(case.reference))(*inputs(case)), 3e-5)


@pytest.mark.parametrize(("dtype", "tolerance"), [(jnp.bfloat16, 2**-6), (jnp.float16, 2**-9)])
def test_half_precision(case, dtype, tolerance):
    x, weights = inputs(case, dtype=dtype)
    if len(case.weights) == 1:
        weights = jnp.ones_like(weights)  # So that rounding the scaled input makes no new ties.
    want = value_and_gradients(case.reference, x.astype("float32"), weights.astype("float32"))
    got = value_and_gradients(case.ours, x, weights)
    assert_close(got, jax.tree.map(lambda each: each.astype(dtype), want), tolerance)


def test_double_precision(case):
    with jax.enable_x64():
        args = inputs(case, dtype=jnp.float64)
        got, want = (value_and_gradients(f, *args) for f in (case.ours, case.reference))
        assert_close(got, want, 1e-12)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_a_sharded_batch_is_never_gathered(case, axis_type):
    mesh = Mesh(jax.devices("cpu"), "data", axis_types=(axis_type,))
    x, weights = inputs(case)
    want = jax.jit(gradients(case.reference))(x, weights)
    args = jax.device_put((x, weights), (NamedSharding(mesh, P("data")), NamedSharding(mesh, P())))
    compiled = jax.jit(gradients(case.ours)).lower(*args).compile()
    assert_close(compiled(*args), want, 3e-5)
    text = compiled.as_text()
    assert not re.search("all-gather|all-to-all|collective-permute", text)
    assert f"f32[{','.join(map(str, case.x))}]" not in text


def test_vmap_over_an_explicitly_sharded_axis(case):
    mesh = Mesh(jax.devices("cpu"), "data", axis_types=(AxisType.Explicit,))
    x, weights = inputs(case)
    x = jnp.stack([x, 2 * x[::-1]])
    ours, reference = (gradients(jax.vmap(f, (0, None))) for f in (case.ours, case.reference))
    args = jax.device_put((x, weights), (NamedSharding(mesh, P("data")), NamedSharding(mesh, P())))
    assert_close(jax.jit(ours)(*args), jax.jit(reference)(x, weights), 3e-5)


def test_shard_map(case):
    def sharded(f):
        mesh = Mesh(jax.devices("cpu"), "data")
        return gradients(
            jax.shard_map(f, mesh=mesh, in_specs=(P("data"), P()), out_specs=P("data"))
        )

    assert_same_under(sharded, case, *inputs(case))


def test_export_with_a_symbolic_batch(case):
    x, weights = inputs(case)
    spec = jax.ShapeDtypeStruct((*export.symbolic_shape("batch"), *case.x[1:]), x.dtype)
    exported = export.export(jax.jit(gradients(case.ours)))(spec, weights)
    got = export.deserialize(exported.serialize()).call(x[:3], weights)
    assert_close(got, jax.jit(gradients(case.reference))(x[:3], weights), 3e-5)


def test_export_with_symbolic_sizes(case):
    x, weights = inputs(case)
    spec = jax.ShapeDtypeStruct(export.symbolic_shape("n, 2*h + 3, _, _", like=x.shape), x.dtype)
    x = normal(np.random.default_rng(0), 3, 9, *x.shape[2:])
    got = export.export(jax.jit(case.ours))(spec, weights).call(x, weights)
    assert_close(got, case.reference(x, weights), 3e-5)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_accelerators_get_the_lax_form(case, platform):
    def heavy_operations(f, platform):
        function = jax.jit(jax.value_and_grad(loss(f), (0, 1)))
        text = export.export(function, platforms=[platform])(*inputs(case)).mlir_module()
        kinds = "convolution|reduce_window|select_and_scatter|dot_general|gather"
        windows = re.findall(r"dim_numbers = .*? : ", text)
        return Counter(
            re.findall(rf"stablehlo\.({kinds})\b|(inlineable|:2 = stablehlo.reduce)", text)
            + windows
        )

    want = heavy_operations(case.reference, platform)
    assert heavy_operations(case.ours, platform) == want
    assert heavy_operations(case.ours, "cpu") != want
