import inspect
import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxdl import ops
from jaxdl.ops._cpu import choice
from jaxdl.ops._cpu.bands import Bands
from tests.arrays import assert_close, normal, value_and_gradients

LAYOUTS = {1: ("NWC", "WIO", "NWC"), 2: ("NHWC", "HWIO", "NHWC")}


def assert_matches_lax(x_shape, kernel_shape, strides, padding, tolerance=1e-5, **options):
    rng = np.random.default_rng(0)
    x, kernel = normal(rng, *x_shape), normal(rng, *kernel_shape)
    options.setdefault("dimension_numbers", LAYOUTS.get(len(strides)))
    options |= {"window_strides": strides, "padding": padding}
    got = value_and_gradients(partial(ops.conv_general_dilated, **options), x, kernel)
    want = value_and_gradients(partial(lax.conv_general_dilated, **options), x, kernel)
    assert_close(got, want, tolerance)


@pytest.fixture
def force(monkeypatch):
    """Makes lowering use one method wherever it applies, and checks that it did somewhere."""
    used, options, together = [], choice._options, choice.plan_together

    def noted(plan, chunk):
        used.append(plan)
        return plan._replace(chunk=chunk or plan.chunk)

    def name(plan):
        return "mirrored" if plan.mirrored else "abreast" if plan.abreast > 1 else plan.method

    def force(method, chunk=None):
        def only(*args):
            wanted = [(w, noted(plan, chunk)) for w, plan in options(*args) if name(plan) == method]
            return wanted or options(*args)

        def jointly(spec, batch):
            with monkeypatch.context() as patch:
                patch.setattr(choice, "_best", lambda *_: (np.inf, None))
                return noted(together(spec, batch), chunk)

        jax.clear_caches()
        monkeypatch.setattr(choice, "_options", only)
        monkeypatch.setattr(
            choice, "plan_together", jointly if method == "together" else lambda *_: None
        )

    yield force
    jax.clear_caches()
    assert used or jax.default_backend() != "cpu"


def random_window(rng, rank, most_taps=5, dilate=True):
    """Sizes, taps, strides, dilations and padding, negative too, that leave some output."""
    taps = rng.integers(1, most_taps + 1, rank)
    dilation = rng.choice([1, 1, 2, 3], rank) if dilate else np.ones(rank, int)
    padding = rng.integers(-1, 4, (rank, 2))
    least = np.maximum((taps - 1) * dilation + 1 - padding.sum(1), 3)
    sizes = least + rng.integers(0, 9, rank)
    return [each.tolist() for each in (sizes, taps, rng.integers(1, 4, rank), dilation, padding)]


@pytest.mark.parametrize("kind", ["dense", "depthwise", "transposed", "transposed depthwise"])
@pytest.mark.parametrize("seed", range(10))
def test_random_convolutions_match_lax(kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    rank = 1 if seed % 4 == 0 else 2
    sizes, taps, strides, dilation, padding = random_window(rng, rank)
    inputs, outputs = rng.choice([1, 2, 3, 8, 19], 2).tolist()
    options = {"rhs_dilation": dilation}
    if "depthwise" in kind:
        options["feature_group_count"] = inputs
        outputs = inputs * (int(rng.integers(1, 4)) if kind == "depthwise" else 1)
    if "transposed" in kind:
        options["lhs_dilation"], strides = strides, [1] * rank
    kernel = (*taps, 1 if "depthwise" in kind else inputs, outputs)
    assert_matches_lax((seed % 3 + 1, *sizes, inputs), kernel, strides, padding, **options)


@pytest.mark.parametrize(
    ("sizes", "taps", "strides", "padding"),
    [
        ((12, 12), (3, 3), (1, 1), "SAME"),
        ((13, 18), (3, 3), (1, 1), "VALID"),
        ((11, 14), (3, 3), (1, 1), [(4, -1), (0, 3)]),
        ((12, 11), (5, 5), (1, 1), "SAME"),
        ((12, 16), (4, 2), (1, 1), "SAME"),
        ((9, 16), (1, 5), (1, 1), "SAME"),
        ((23, 24), (5, 5), (2, 2), "SAME"),
        ((24, 24), (4, 4), (2, 2), [(1, 1), (1, 1)]),
        ((25, 14), (7, 3), (2, 1), [(3, 3), (-1, 2)]),
        ((36, 37), (9, 8), (3, 3), [(-2, 1), (5, 0)]),
    ],
)
@pytest.mark.parametrize("method", ["winograd", "together"])
def test_winograd_matches_lax(sizes, taps, strides, padding, method, force):
    force(method)
    assert_matches_lax((6, *sizes, 65), (*taps, 65, 72), strides, padding, tolerance=2e-5)


@pytest.mark.parametrize("method", ["patches", "scatter", "builtin"])
@pytest.mark.parametrize("seed", range(6))
def test_each_direct_method_matches_lax(method, seed, force):
    force(method)
    rng = np.random.default_rng([seed, len(method)])
    sizes, taps, strides, dilation, padding = random_window(rng, 2 if seed else 1, dilate=seed % 2)
    sizes, (inputs, outputs) = np.maximum(sizes, taps), rng.choice([1, 3, 19], 2)
    shapes = (2, *sizes, inputs), (*taps, inputs, outputs)
    assert_matches_lax(*shapes, strides, padding, rhs_dilation=dilation)


@pytest.mark.parametrize("seed", range(10))
def test_windows_abreast_match_lax(seed, force):
    force("abreast")
    rng = np.random.default_rng(seed)
    sizes, taps, strides, dilation, padding = random_window(rng, 2)
    taps[1], dilation[1] = strides[1] + int(rng.integers(1, 4)), 1
    windows, unread = rng.choice([6, 7, 8, 9, 10, 15]), rng.integers(strides[1])
    sizes[1] = (windows - 1) * strides[1] + taps[1] - sum(padding[1]) + unread
    inputs, outputs = rng.choice([1, 3, 7], 2)
    shapes = (2, *sizes, inputs), (*taps, inputs, outputs)
    assert_matches_lax(*shapes, strides, padding, rhs_dilation=dilation)


@pytest.mark.parametrize(
    ("x", "precision", "trained"),
    [
        ((16, 48, 48, 3), None, False),
        ((16, 48, 48, 3), "highest", True),
        ((16, 960, 3), None, True),
    ],
)
def test_few_channels_keep_a_nan_to_its_own_windows(x, precision, trained):
    rank = len(x) - 2
    x, kernel = jnp.ones(x).at[0, ..., 21, 0].set(jnp.nan), jnp.ones((5,) * rank + (3, 4))
    options = {"dimension_numbers": LAYOUTS[rank], "precision": precision}

    def spoiled(library):
        f = partial(library.conv_general_dilated, x, window_strides=[1] * rank, padding="SAME")
        f = partial(f, **options)
        return jnp.isnan(jax.vjp(f, kernel)[0] if trained else f(kernel))

    np.testing.assert_array_equal(spoiled(ops), spoiled(lax))


@pytest.mark.parametrize(
    ("x", "kernel"), [((32, 48, 48, 4), (5, 5, 4, 48)), ((64, 28, 28, 3), (7, 7, 3, 32))]
)
def test_training_copies_the_windows_of_a_strided_stem_once(x, kernel):
    """Apart, each pass would be cheaper by Winograd's algorithm."""

    def both_passes(x, kernel):
        f = partial(ops.conv_general_dilated, x, window_strides=(2, 2), padding="SAME")
        y, pull_back = jax.vjp(partial(f, dimension_numbers=LAYOUTS[2]), kernel)
        return y, pull_back(y)

    with jax.default_device("cpu"):
        lowered = jax.jit(both_passes).lower(*(jax.ShapeDtypeStruct(s, "f") for s in (x, kernel)))
    gathered = re.findall(r"f32\[([\d,]+)\]\S* gather\(", lowered.compile().as_text())
    assert sum(np.prod(np.array(shape.split(","), int)) > np.prod(x) for shape in gathered) == 1


@pytest.mark.parametrize("seed", range(8))
def test_few_outputs_match_lax(seed, force):
    force("mirrored", chunk=2)
    rng, rank = np.random.default_rng(seed), 2 if seed % 4 else 1
    sizes, taps, _, dilation, padding = random_window(rng, rank, dilate=seed % 2)
    taps[0], sizes[0] = taps[0] + 1, sizes[0] + dilation[0]
    shapes = (seed % 3 + 2, *sizes, 19), (*taps, 19, rng.choice([1, 3, 8]))
    assert_matches_lax(*shapes, [1] * rank, padding, rhs_dilation=dilation)


@pytest.mark.parametrize("channels", [(1, 1), (1, 19), (5, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_one_channel_by_shifted_sums_matches_lax(channels, seed, force):
    force("shifted")
    rng = np.random.default_rng([seed, *channels])
    sizes, taps, strides, dilation, padding = random_window(rng, 2 if seed else 1, dilate=seed % 2)
    if channels[0] > 1:  # The input's gradient is then the convolution of one channel.
        taps[0], sizes[0], strides = taps[0] + 1, sizes[0] + 3, [1 if seed % 2 else 2] * len(taps)
    shapes = (2, *sizes, channels[0]), (*taps, *channels)
    assert_matches_lax(*shapes, strides, padding, rhs_dilation=dilation)


@pytest.mark.parametrize("seed", range(8))
def test_a_transposed_convolution_is_left_to_xla_only_where_that_is_right(seed, monkeypatch):
    plans, plan = [], choice.plan_transposed
    monkeypatch.setattr(choice, "plan_transposed", lambda *a: plans.append(plan(*a)) or plans[-1])
    monkeypatch.setattr(choice, "_caution", lambda _: np.inf)
    rng, rank, crops = np.random.default_rng(seed), 1 + (seed % 4 > 0), seed % 3 == 2
    sizes, taps, holes, _, padding = random_window(rng, rank, dilate=False)
    padding = np.abs(padding).tolist()
    padding[0][0] = -1 if crops else padding[0][0]
    shapes = (2, *np.add(sizes, 6), 6), (*taps, 6, 3)
    assert_matches_lax(*shapes, [1] * rank, padding, lhs_dilation=[max(2, n) for n in holes])
    assert jax.default_backend() != "cpu" or (plans[0] is not None) == crops


@pytest.mark.parametrize("channels", [16, 20])  # These take extra taps of zero.
def test_winograd_on_few_channels_matches_lax(channels, force):
    force("together")
    assert_matches_lax((3, 12, 16, channels), (3, 3, channels, 8), (1, 1), "SAME", tolerance=2e-5)


@pytest.mark.parametrize(("size", "taps"), [(16, 3), (15, 3), (15, 4), (16, 5), (16, 7)])
def test_winograd_keeps_its_documented_error(size, taps):
    rng = np.random.default_rng(0)
    x, kernel = normal(rng, 8, size, size, 64), normal(rng, taps, taps, 64, 64)
    got = ops.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=LAYOUTS[2])
    with jax.enable_x64():
        wide = [jnp.asarray(np.asarray(each), jnp.float64) for each in (x, kernel)]
        want = np.asarray(lax.conv_general_dilated(*wide, (1, 1), "SAME", None, None, LAYOUTS[2]))
    assert np.abs(np.asarray(got) - want).max() < 2e-5 * np.abs(want).max()


@pytest.mark.parametrize("how", ["argument", "context"])
def test_highest_precision_keeps_an_infinity_to_its_own_windows(how):
    x = jnp.ones((8, 12, 12, 64)).at[0, 5, 5, 0].set(jnp.inf)
    precision = "highest" if how == "argument" else None
    with jax.default_matmul_precision("highest" if how == "context" else None):
        y = ops.conv_general_dilated(
            x, jnp.ones((3, 3, 64, 64)), (1, 1), "SAME", None, None, LAYOUTS[2], precision=precision
        )
    assert (~jnp.isfinite(y[..., 0])).sum() == 9


def test_highest_precision_keeps_an_infinity_to_its_own_taps_when_transposed():
    x = jnp.ones((64, 500, 2)).at[0, 50, 0].set(jnp.inf)
    y = ops.conv_transpose(x, jnp.ones((7, 2, 2)), (2,), "SAME", precision="highest")
    assert (~jnp.isfinite(y[..., 0])).sum() == 7


@pytest.mark.parametrize(
    ("x", "kernel", "stride", "padding"),
    [
        ((1, 400_000, 16), (9, 16, 16), 2, "VALID"),  # In bands, which do not divide it.
        ((1, 200_000, 16), (9, 16, 16), 1, "VALID"),
        ((4, 40, 40, 32), (3, 3, 32, 32), 1, "SAME"),
        ((4, 40, 40, 32), (3, 3, 32, 2), 1, "SAME"),
    ],
)
def test_highest_precision_keeps_a_nan_to_its_own_taps_of_the_gradient(x, kernel, stride, padding):
    rank = len(x) - 2
    x = jnp.ones(x).at[0, -1, ..., 0].set(jnp.nan)
    options = {"dimension_numbers": LAYOUTS[rank], "precision": "highest"}

    def spoiled(library):
        f = partial(library.conv_general_dilated, x, **options)
        return jnp.isnan(jax.grad(lambda k: f(k, [stride] * rank, padding).sum())(jnp.ones(kernel)))

    np.testing.assert_array_equal(spoiled(ops), spoiled(lax))


def test_a_tangent_transposes_in_any_operands_that_it_is_linear_in():
    rng = np.random.default_rng(0)
    x, kernel, dy = normal(rng, 2, 6, 6, 3), normal(rng, 3, 3, 3, 4), normal(rng, 2, 6, 6, 4)

    def transposed(library):
        f = partial(
            library.conv_general_dilated,
            window_strides=(1, 1),
            padding="SAME",
            dimension_numbers=LAYOUTS[2],
        )
        tangent = lambda a, a_dot: jax.jvp(f, (a, kernel), (a_dot, 2 * kernel))[1]  # noqa: E731
        return jax.linear_transpose(tangent, x, x)(dy)

    assert_close(transposed(ops), transposed(lax), 1e-5)


def test_a_derivative_that_is_zero_stays_zero_beside_an_infinity():
    x, kernel = jnp.ones((1, 2, 6)).at[0, 0, 2].set(jnp.inf), jnp.ones((3, 2, 3))

    def kernel_gradient(kernel):
        y, backward = jax.vjp(lambda *a: ops.conv_general_dilated(*a, (1,), "SAME"), x, kernel)
        return backward(jnp.ones_like(y))[1]

    assert not jax.jvp(kernel_gradient, (kernel,), (kernel,))[1].any()


def test_negative_padding_may_crop_more_than_the_input(force):
    force("builtin")
    assert_matches_lax((2, 3, 8, 16), (3, 3, 16, 16), (1, 1), [(-4, 6), (1, 1)])


@pytest.mark.parametrize(("inputs", "outputs"), [(96, 96), (96, 2), (1, 16)])
def test_a_causal_convolution_never_sees_the_future(inputs, outputs):
    rng = np.random.default_rng(0)
    x, kernel = normal(rng, 16, 64, inputs), normal(rng, 3, inputs, outputs)
    conv = partial(ops.conv_general_dilated, dimension_numbers=LAYOUTS[1])
    before, after = (conv(x, kernel, [1], [(2, 0)]) for x in (x, x.at[:, 30:].set(jnp.nan)))
    np.testing.assert_array_equal(before[:, :30], after[:, :30])


@pytest.mark.parametrize(
    ("x", "kernel", "strides", "options"),
    [
        ((8, 32, 32, 5), (1, 1, 5, 7), (1, 1), {}),  # Long enough to be contracted in blocks.
        ((2, 32, 32, 300), (1, 1, 300, 260), (1, 1), {}),  # In longer ones.
        ((1, 37, 37, 300), (1, 1, 300, 260), (1, 1), {}),  # No block divides it.
        ((2, 9, 9, 5), (1, 1, 5, 7), (2, 2), {}),
        ((2, 12, 12, 1), (11, 11, 1, 4), (4, 4), {}),
        ((2, 10, 37, 4), (9, 9, 1, 4), (1, 1), {"feature_group_count": 4}),  # Several loops.
        ((2, 200, 4), (65, 1, 8), (1,), {"feature_group_count": 4}),
        ((6, 10, 10, 65), (7, 7, 65, 72), (1, 1), {}),
        ((2, 1, 1, 64), (3, 3, 64, 64), (1, 1), {}),
    ],
)
def test_extreme_shapes_match_lax(x, kernel, strides, options):
    assert_matches_lax(x, kernel, strides, "SAME", **options)


CHUNKED = pytest.mark.parametrize(
    ("method", "stride"),
    [
        ("patches", 2),
        ("abreast", 1),
        ("abreast", 2),
        ("scatter", 2),
        ("split", 1),
        ("winograd", 1),
        ("together", 1),
        ("together", 2),
    ],
)


@CHUNKED
@pytest.mark.parametrize("batch", [6, 7])
def test_a_batch_in_chunks_of_three(method, stride, batch, force):
    force(method, chunk=3)
    assert_matches_lax((batch, 12, 15, 9), (3, 3, 9, 11), (stride, stride), "SAME")


def assert_loops_on_each_device(how, x_shape, kernel_shape, stride):
    """With the batch sharded, the result is lax's and no image changes device."""
    axis_type = AxisType.Explicit if how == "explicit" else AxisType.Auto
    mesh, specs = Mesh(jax.devices("cpu"), "data", axis_types=(axis_type,)), (P("data"), P())
    rng = np.random.default_rng(0)
    args = normal(rng, *x_shape), normal(rng, *kernel_shape)
    options = {"window_strides": (stride, stride), "padding": "SAME"}
    ours, theirs = (
        partial(f, dimension_numbers=LAYOUTS[2], **options)
        for f in (ops.conv_general_dilated, lax.conv_general_dilated)
    )
    if how == "shard_map":
        ours = jax.shard_map(ours, mesh=mesh, in_specs=specs, out_specs=specs[0])

    def both_passes(f, *args):
        y, pull_back = jax.vjp(f, *args)
        return y, pull_back(y)

    placed = jax.device_put(args, tuple(NamedSharding(mesh, spec) for spec in specs))
    compiled = jax.jit(partial(both_passes, ours)).lower(*placed).compile()
    assert_close(compiled(*placed), both_passes(theirs, *args))
    assert " while(" in compiled.as_text()
    assert not re.search("all-gather|all-to-all|collective-permute", compiled.as_text())


@CHUNKED
@pytest.mark.parametrize("how", ["auto", "explicit", "shard_map"])
def test_a_sharded_batch_in_chunks_of_three(method, stride, how, force):
    force(method, chunk=3)
    assert_loops_on_each_device(how, (14, 12, 15, 9), (3, 3, 9, 11), stride)


def test_large_images_in_bands_under_shard_map(monkeypatch):
    monkeypatch.setattr(choice, "bands", lambda _, spec, n: Bands(spec, 4) if n > 1 else None)
    assert_loops_on_each_device("shard_map", (4, 18, 7, 5), (3, 3, 5, 6), 1)


@pytest.mark.parametrize("kind", ["plain", "transposed", "together"])
@pytest.mark.parametrize("seed", range(4))
def test_an_image_in_bands_matches_lax(kind, seed, request, monkeypatch):
    cuts = []

    def in_fours(roles, spec, batch):
        cuts.append(Bands(spec, 4) if batch > 1 else None)  # A band is a batch of one.
        return cuts[-1]

    jax.clear_caches()
    monkeypatch.setattr(choice, "bands", in_fours)
    rng, rank = np.random.default_rng([seed, len(kind)]), 2 if seed or kind == "together" else 1
    sizes, taps, strides, dilation, padding = random_window(rng, rank, dilate=kind == "plain")
    sizes[0] += 13
    options = {"rhs_dilation": dilation}
    if kind == "together":
        request.getfixturevalue("force")("together")
        taps = [max(size, stride + 1) for size, stride in zip(taps, strides, strict=True)]
        sizes[1] += 3
    if kind == "transposed":
        options["lhs_dilation"], strides = [max(2, n) for n in strides], [1] * rank
    assert_matches_lax((3, *sizes, 5), (*taps, 5, 7), strides, padding, 2e-5, **options)
    jax.clear_caches()
    assert any(cuts) or jax.default_backend() != "cpu"


@pytest.mark.parametrize(("x", "taps"), [((1, 512, 256, 32), (3, 3)), ((1, 2**18, 16), (9,))])
def test_scratch_memory_does_not_grow_with_a_large_image(x, taps):
    def gradients(x, kernel, dy):
        numbers = LAYOUTS[len(taps)]
        f = partial(ops.conv_general_dilated, window_strides=[1] * len(taps), padding="SAME")
        return jax.vjp(partial(f, dimension_numbers=numbers), x, kernel)[1](dy)

    def scratch(shape):
        shapes = shape, (*taps, x[-1], x[-1]), shape
        with jax.default_device("cpu"):
            lowered = jax.jit(gradients).lower(*(jax.ShapeDtypeStruct(s, "f") for s in shapes))
        return lowered.compile().memory_analysis().temp_size_in_bytes

    assert scratch((1, 4 * x[1], *x[2:])) < 1.1 * scratch(x)


def test_bands_add_up_a_half_precision_kernel_gradient_in_full_precision():
    x, kernel = jnp.ones((1, 2**19, 8), jnp.bfloat16), jnp.ones((9, 8, 8), jnp.bfloat16)
    f = partial(ops.conv_general_dilated, dimension_numbers=LAYOUTS[1])
    y, backward = jax.vjp(lambda *a: f(*a, (1,), [(4, 4)]), x, kernel)
    dy = jnp.full_like(y, 2**-6).at[:, : 2**14].set(31)  # Any later band alone would round away.
    assert backward(dy)[1][4, 0, 0] == jnp.bfloat16(31 * 2**14 + (2**19 - 2**14) / 2**6)


def test_a_depthwise_batch_that_chunks_do_not_divide(monkeypatch):
    monkeypatch.setattr(choice, "_chunk", lambda *_: 3)
    assert_matches_lax((7, 12, 15, 47), (3, 3, 1, 47), (2, 2), "SAME", feature_group_count=47)


@pytest.mark.parametrize(
    ("x", "kernel", "numbers"),
    [
        ((2, 3, 8, 9), (4, 3, 3, 2), None),
        ((8, 2, 3, 9), (3, 4, 3, 2), ("HNCW", "IOHW", "CWNH")),
    ],
)
def test_any_layout(x, kernel, numbers):
    assert_matches_lax(x, kernel, (1, 2), "SAME_LOWER", dimension_numbers=numbers)


@pytest.mark.parametrize(
    ("x", "kernel", "strides", "options"),
    [
        ((2, 6, 6, 4), (3, 3, 2, 6), (1, 1), {"feature_group_count": 2}),
        ((4, 6, 6, 3), (3, 3, 3, 6), (1, 1), {"batch_group_count": 2}),
        ((2, 6, 6, 3), (3, 3, 3, 6), (2, 1), {"lhs_dilation": (2, 2)}),
        ((2, 3, 4, 4, 4), (5, 3, 2, 2, 2), (1, 1, 1), {}),
        ((0, 6, 6, 3), (3, 3, 3, 6), (1, 1), {}),
    ],
)
def test_everything_else_is_lax(x, kernel, strides, options):
    assert_matches_lax(x, kernel, strides, [(1, 1)] * len(strides), **options)


@pytest.mark.parametrize(
    ("dtype", "preferred"),
    [(jnp.int32, None), (jnp.complex64, None), (jnp.int8, jnp.int32), (jnp.bfloat16, jnp.float32)],
)
def test_other_types(dtype, preferred):
    x, kernel = jnp.arange(60).reshape(2, 3, 10), jnp.arange(24).reshape(4, 3, 2) % 3
    args = (x.astype(dtype), kernel.astype(dtype), (1,), "SAME")
    got = ops.conv_general_dilated(*args, preferred_element_type=preferred)
    want = lax.conv_general_dilated(*args, preferred_element_type=preferred)
    np.testing.assert_array_equal(got, want, strict=True)


def test_the_signature_and_errors_are_those_of_lax():
    ours, theirs = (inspect.signature(f.conv_general_dilated).parameters for f in (ops, lax))
    assert [(p.name, p.default) for p in ours.values()] == [
        (p.name, p.default) for p in theirs.values()
    ]
    with pytest.raises(ValueError, match="feature dimension"):
        ops.conv_general_dilated(jnp.ones((1, 2, 5)), jnp.ones((1, 3, 2)), (1,), "SAME")


@pytest.mark.parametrize(
    ("transpose_kernel", "want"), [(False, [100, 10, 201, 20, 2]), (True, [1, 10, 102, 20, 200])]
)
def test_transposed_convolution_in_both_conventions(transpose_kernel, want):
    x, kernel = jnp.array([[[1.0], [2.0]]]), jnp.array([1.0, 10.0, 100.0])[:, None, None]
    y = ops.conv_transpose(x, kernel, (2,), "VALID", transpose_kernel=transpose_kernel)
    assert y.ravel().tolist() == want


@pytest.mark.parametrize(
    ("x", "kernel", "stride", "left_to_xla"),
    [
        ((8, 224, 224, 3), (7, 7, 3, 64), 2, True),
        ((4, 160, 160, 32), (3, 3, 32, 32), 1, True),
        ((8, 28, 28, 256), (3, 3, 256, 256), 1, False),
    ],
)
def test_inference_leaves_large_narrow_images_to_xla(x, kernel, stride, left_to_xla):
    """Winograd's algorithm saves them less arithmetic than it adds in memory traffic."""
    f = partial(ops.conv_general_dilated, window_strides=[stride] * 2, padding="SAME")
    shapes = (jax.ShapeDtypeStruct(shape, "f") for shape in (x, kernel))
    traced = jax.jit(partial(f, dimension_numbers=LAYOUTS[2])).trace(*shapes)
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    assert ("stablehlo.convolution" in text) == left_to_xla
