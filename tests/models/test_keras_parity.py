"""Keras's networks, given jaxdl's random weights, compute the same logits."""

import re

import jax
import keras
import numpy as np
import pytest
from flax import linen

from jaxdl import models, nn
from tests.arrays import assert_close


def random_layers(model, x):
    """Random variables, and each layer's arrays in the order of the calls, as Keras holds them."""
    rng, layers = np.random.default_rng(0), []

    def draw(path, leaf):
        if path[-1].key == "kernel":
            return rng.standard_normal(leaf.shape, "f") * np.float32(leaf[..., 0].size ** -0.5)
        low = 1.0 if path[-1].key == "scale" else 0.5 if path[-1].key == "var" else -0.25
        return rng.uniform(low, low + 0.5, leaf.shape).astype("f")

    def record(call, args, kwargs, context):
        if isinstance(context.module, nn.Conv | nn.BatchNorm | nn.Dense):
            layers.append(context.module.path)
        return call(*args, **kwargs)

    with linen.intercept_methods(record):
        shapes = jax.eval_shape(model.init, jax.random.key(0), x)
    variables = jax.tree.map_with_path(draw, jax.tree.map(lambda s: np.empty(s.shape), shapes))

    def arrays(path):
        own = {}
        for collection in variables.values():
            for name in path:
                collection = collection.get(name, {})
            own |= collection
        return own

    return variables, list(map(arrays, dict.fromkeys(layers)))


def keras_twin(build, layers, monkeypatch):
    """Keras's model, whose layers take those arrays in the order that they are built."""
    add_weight = keras.layers.Layer.add_weight
    names = {"gamma": "scale", "beta": "bias", "moving_mean": "mean", "moving_variance": "var"}
    queue, current = iter(layers), {}

    def given(layer, *, name, shape, **options):
        key = names.get(name, re.sub(".*_kernel", "kernel", name))
        if not current:
            current.update(next(queue))
        if "scale" in current and not layer.scale:  # Keras's Inception has no scale.
            current.pop("scale")[:] = 1
        value = current.pop(key).reshape(shape)
        return add_weight(
            layer, name=name, shape=shape, **options | {"initializer": lambda *_, **__: value}
        )

    monkeypatch.setattr(keras.layers.Layer, "add_weight", given)
    twin = build()
    assert next(queue, None) is None
    return twin


APPLICATIONS = keras.applications


@pytest.mark.parametrize(
    ("model", "build", "size", "options"),
    [
        (models.VGG16(10, grid=2), APPLICATIONS.VGG16, 65, {}),
        (models.MobileNetV1(10, 0.25), APPLICATIONS.MobileNet, 64, {"alpha": 0.25}),
        pytest.param(models.VGG19(10, grid=1), APPLICATIONS.VGG19, 32, {}, marks=pytest.mark.slow),
        pytest.param(
            models.InceptionV3(10), APPLICATIONS.InceptionV3, 139, {}, marks=pytest.mark.slow
        ),
        pytest.param(
            models.NASNetMobile(10), APPLICATIONS.NASNetMobile, 70, {}, marks=pytest.mark.slow
        ),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, linen.Module) else "",
)
def test_the_logits_match(model, build, size, options, monkeypatch):
    x = np.random.default_rng(1).standard_normal((2, size, size, 3), "f")
    variables, layers = random_layers(model, x)
    options = options | {"input_shape": x.shape[1:], "weights": None, "classes": 10}
    with jax.numpy_rank_promotion("allow"):
        twin = keras_twin(lambda: build(**options, classifier_activation=None), layers, monkeypatch)
        want = twin.predict_on_batch(x)
    got = np.asarray(jax.jit(model.apply)(variables, x))
    assert_close(got, want, 2e-5)
    assert_close(got[0] - got[1], want[0] - want[1], 1e-2)  # The image still matters at the end.
