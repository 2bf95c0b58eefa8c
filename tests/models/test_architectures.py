"""One contract for all the published architectures. It traces them; `test_learning` runs them."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export

import jaxdl
from jaxdl import models
from jaxdl.models._image_model import flatten_to_grid
from jaxdl.train._program import equations
from tests.arrays import assert_close, normal
from tests.models.architectures import ARCHITECTURES, small
from tests.train.problems import fit

KEY = jax.random.key(0)


def images(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def depends_on_last_argument(f, *args):
    """For each leaf of f's result, whether any chain of operations leads to it from there."""
    jaxpr = jax.make_jaxpr(f)(*args).jaxpr
    reached = {id(jaxpr.invars[-1])}
    for equation in jaxpr.eqns:
        if reached.intersection(map(id, equation.invars)):
            reached.update(map(id, equation.outvars))
    return [id(output) in reached for output in jaxpr.outvars]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_default_has_the_published_parameters(name):
    parameters, size, *_ = ARCHITECTURES[name]
    model = getattr(models, name)()
    logits, variables = jax.eval_shape(model.init_with_output, KEY, images(1, size, size, 3))
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == parameters
    assert logits.shape == (1, *[size] * 2 * (name == "FCN8s"), model.num_classes)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_contract(name):
    model, size = small(name, num_classes=7, dtype=jnp.bfloat16), ARCHITECTURES[name].small_size
    x = images(2, size + 2, size + 13, 5)
    logits, variables = jax.eval_shape(model.init_with_output, KEY, x)
    assert logits.shape == (2, *x.shape[1:3] * (name == "FCN8s"), 7)
    assert logits.dtype == jnp.bfloat16
    assert {leaf.dtype for leaf in jax.tree.leaves(variables)} == {jnp.dtype("float32")}

    features = jax.eval_shape(functools.partial(model.apply, return_features=True), variables, x)
    if name != "FCN8s":
        assert features.shape == (2, variables["params"]["head"]["kernel"].shape[0])

    def training_gradient(variables, x):
        def loss(params):
            logits, state = model.apply(
                variables | {"params": params}, x, train=True, rngs=KEY, mutable=True
            )
            return jnp.square(logits).sum(), state.get("batch_stats")

        return jax.grad(loss, has_aux=True)(variables["params"])

    assert all(depends_on_last_argument(training_gradient, variables, x))

    # Evaluation needs no key and nothing mutable, for any number of images.
    any_batch = images(*export.symbolic_shape("n"), *x.shape[1:])
    exported = export.export(jax.jit(model.apply), platforms=["cpu"])(variables, any_batch)
    assert exported.out_avals[0].shape[1:] == logits.shape[1:]


@pytest.mark.parametrize("name", ["VGG11", "ResNet20", "MobileNetV1"])
def test_all_convolutions_are_the_tuned_ones(name):
    program = jax.make_jaxpr(small(name).init)(KEY, images(1, 32, 32, 3))
    primitives = {equation.primitive.name for equation in equations(program.jaxpr)}
    assert "jaxdl_conv" in primitives
    assert not primitives & {"conv_general_dilated", "reduce_window_max"}


def test_a_trained_network_survives_export(tmp_path):
    model = models.ShakeShake26(3, width=0.125, blocks=(1, 1))
    x = np.asarray(normal(np.random.default_rng(0), 8, 9, 7, 2))
    trained = fit(model, (x, np.arange(8) % 3), batch_size=8)
    trained.export(tmp_path / "model")
    assert_close(jaxdl.load(tmp_path / "model").predict(x[:3]), trained.predict(x)[:3])


def test_alexnet_as_in_the_paper():
    x = images(1, 224, 224, 3)
    convolutions = 34_944 + 614_656 + 885_120 + 1_327_488 + 884_992
    dense = 9217 * 4096 + 4097 * 4096 + 4097 * 1000
    assert jaxdl.summary(models.AlexNet.paper(), x).parameters == convolutions + dense
    program = str(jax.make_jaxpr(models.AlexNet.paper().init)(KEY, x))
    assert program.count("name=local_response_norm") == 2


def test_images_that_cannot_be_right_are_refused():
    for model, shape, message in [
        (models.VGG11(), (1, 28, 28, 1), "at least 32x32"),
        (models.InceptionV3(), (1, 74, 99, 3), "at least 75x75"),
        (models.ResNet18(), (1, 3, 64, 64), "channels last"),
        (models.FCN8s(), (64, 64, 3), r"x\[None\]"),
        (models.NiN(width=0), (1, 8, 8, 3), "width must be positive"),
    ]:
        with pytest.raises(ValueError, match=message):
            jax.eval_shape(model.init, KEY, images(*shape))


@pytest.mark.parametrize("size", [(2, 3), (7, 7), (10, 13)])
def test_the_grid_is_pytorchs_adaptive_pool(size, torch):
    x = np.array(normal(np.random.default_rng(0), 2, *size, 3))
    want = torch.nn.functional.adaptive_avg_pool2d(torch.from_numpy(x).movedim(-1, 1), 7)
    assert_close(flatten_to_grid(x, 7), want.movedim(1, -1).flatten(1).numpy())


def test_fcn_starts_as_the_sum_of_its_scores_interpolated():
    model = models.FCN8s.small(2, width=0.03, blocks=(1,) * 5, batch_norm=False)
    x = normal(np.random.default_rng(0), 1, 155, 160, 1)
    run = functools.partial(model.init_with_output, capture_intermediates=True, mutable=True)
    logits, variables = jax.jit(run)(KEY, x)
    want, *skips = (variables["intermediates"][f"Conv_{n}"]["__call__"][0] for n in (7, 8, 9))
    for skip in skips:
        want = jax.image.resize(want, skip.shape, "bilinear") + skip
    want = jax.image.resize(want, (1, 160, 160, 2), "bilinear")
    assert logits.shape == (1, 155, 160, 2)
    assert_close(logits[:, 32:128, 32:128], want[:, 32:128, 32:128])  # The edges fade to zero.


@pytest.mark.parametrize("seed", range(6))
def test_any_cell_makes_a_network(seed):
    rng = np.random.default_rng(seed)

    def cell():
        def branch(states):
            return int(rng.integers(states)), str(rng.choice(models.Cell.OPERATIONS))

        return models.Cell([(*branch(states), *branch(states)) for states in range(2, 5)])

    options = {"features": 5, "blocks": (1, 1), "small_stem": seed % 2 == 0}
    model = models.NASNetMobile(4, normal=cell(), reduction=cell(), **options)
    assert jax.eval_shape(model.init_with_output, KEY, images(2, 19, 24, 1))[0].shape == (2, 4)


@pytest.mark.parametrize(
    "blocks", [[(2, "avg", 0, "max")], [(0, "relu", 1, "max")], [(0, "max")], []]
)
def test_a_malformed_cell_is_refused(blocks):
    with pytest.raises(ValueError, match="Cell: "):
        models.Cell(blocks)
