"""The ops and shapes of the sweep: some from every model, and seeded random ones."""

from math import prod
from typing import NamedTuple

import numpy as np

MOST_MACS = 4e8  # With MOST_VALUES, keeps each case to a fraction of a second.
MOST_VALUES = 4e6

MODELS = {"AlexNet": 224, "VGG16": 224, "NiN": 32, "ResNet50": 224, "ResNet20": 32, "FCN8s": 128}
MODELS |= {"InceptionV3": 299, "MobileNetV1": 224, "NASNetMobile": 224, "ShakeShake26": 32}


class Case(NamedTuple):
    """Padding is half the kernel on each side. A transposed convolution's stride enlarges."""

    op: str  # conv, depthwise, transposed, max_pool, avg_pool or batch_norm
    batch: int
    size: tuple
    inputs: int
    outputs: int
    kernel: tuple
    stride: int

    def __str__(self):
        shape, kernel = ("x".join(map(str, each)) for each in (self.input_shape, self.kernel))
        return f"{self.op} {kernel}/{self.stride}, {shape} to {self.outputs}"

    @property
    def input_shape(self):
        return (self.batch, *self.size, self.inputs)

    @property
    def weight_shape(self):
        if self.op in ("conv", "transposed", "depthwise"):
            return (*self.kernel, 1 if self.op == "depthwise" else self.inputs, self.outputs)
        return (self.inputs,)

    def with_batch(self, wanted):
        """With the largest batch up to `wanted` that keeps within the limits."""
        scale = self.stride ** len(self.size)
        windows = prod(self.size) / (1 if self.op == "transposed" else scale)
        values = prod(self.size) * max(
            self.inputs, self.outputs * scale ** (self.op == "transposed")
        )
        most = min(MOST_MACS / (windows * prod(self.weight_shape)), MOST_VALUES / values)
        return self._replace(batch=int(max(1, min(wanted, most))))


def from_models(rng, count):
    """Up to `count` of each model's distinct convolutions."""
    for name, size in MODELS.items():
        cases = sorted(set(_convolutions(name, size)))
        for index in rng.permutation(len(cases))[:count]:
            yield cases[index].with_batch(rng.choice([1, 32, 64]))


def _convolutions(name, size):
    import jax
    from flax import linen

    from jaxdl import models, nn

    found = []

    def record(call, args, kwargs, context):
        layer = context.module
        if isinstance(layer, nn.Conv | nn.ConvTranspose) and context.method_name == "__call__":
            _, *size, inputs = args[0].shape
            op = "transposed" if isinstance(layer, nn.ConvTranspose) else "conv"
            op = "depthwise" if getattr(layer, "feature_group_count", 1) > 1 else op
            window = tuple(layer.kernel_size), int(np.max(layer.strides))
            found.append(Case(op, 1, tuple(size), inputs, layer.features, *window))
        return call(*args, **kwargs)

    with linen.intercept_methods(record):
        image = np.zeros((1, size, size, 3), "f")
        jax.eval_shape(getattr(models, name)().init, jax.random.key(0), image)
    return [case for case in found if prod(case.weight_shape) < MOST_VALUES]


def random(rng, count):
    def between(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    ops = ["conv"] * 6 + ["depthwise", "transposed"] * 2 + ["max_pool", "avg_pool", "batch_norm"]
    for number in range(count):
        op, rank = ops[number % len(ops)], 1 if rng.random() < 0.2 else 2
        size = (between(32, 2048),) if rank == 1 else (between(7, 64),) * 2
        inputs, taps = between(1, 1024), int(rng.integers(2 if "pool" in op else 1, 8))
        outputs = between(1, min(1024, MOST_VALUES / inputs / taps**rank))
        outputs = outputs if op in ("conv", "transposed") else inputs
        stride = 2 if op == "transposed" else int(rng.integers(1, 3))
        window = ((1,) * rank, 1) if op == "batch_norm" else ((taps,) * rank, stride)
        yield Case(op, 1, size, inputs, outputs, *window).with_batch(between(1, 256))


def draw(seed):
    rng = np.random.default_rng(seed)
    return [*from_models(rng, 3), *random(rng, 39)]
