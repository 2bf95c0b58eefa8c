"""Training steps of small CNNs with Adam, from the same weights on the same random images.

Contenders must agree on their initial logits and on the mean loss of the first epoch.
"""

import dataclasses
from functools import partial

import numpy as np

from benchmarks.measure import Workload, flat, measure
from benchmarks.workloads import _loops

STEPS = 16


@dataclasses.dataclass
class Network:
    image: tuple
    batch_size: int
    options: dict  # Those of models.ConvNet, or with a stem, of models.SeparableConvNet.

    def layers(self):
        """The same network as a list that each peer builds from."""
        options = {"kernel_size": 3, "strides": 1, "pool": True, "pool_size": 2} | self.options
        stages = (options[name] for name in ("features", "kernel_size", "strides", "pool"))
        separable, norm = "stem" in options, [("norm",), ("relu",)]
        layers = [("conv", options["stem"], 3, 1, False), *norm] if separable else []
        for features, size, stride, pool in np.transpose(np.broadcast_arrays(*stages)).tolist():
            pools = [("pool", options["pool_size"])] * pool
            if separable:
                layers += [("depthwise", size, stride), *norm]
                layers += [("conv", features, 1, 1, False), *norm, *pools]
            else:  # Pooling before the ReLU gives the same result sooner, so everyone does it.
                layers += [("conv", features, size, stride, True), *pools, ("relu",)]
        head = [("average",)] if separable else [("flatten",), ("dense", 128), ("relu",)]
        return [*layers, *head, ("dense", 10)]

    def data(self):
        rng = np.random.default_rng(0)
        rows = STEPS * self.batch_size
        return rng.standard_normal((rows, *self.image), np.float32), rng.integers(0, 10, rows)

    def batches(self):
        return list(zip(*(np.split(array, STEPS) for array in self.data()), strict=True))


def kernel(shape):
    """Initial weights in Flax's layout. They depend only on the shape."""
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return values * np.float32(np.prod(shape[:-1]) ** -0.5)


def linen_start(model, network):
    """The variables, and the function that gives the numbers to check."""
    import jax

    def fill(path, leaf):
        ones = path[-1].key in ("scale", "var")
        return kernel(leaf.shape) if leaf.ndim > 1 else np.full(leaf.shape, ones, np.float32)

    x = network.data()[0][:2]
    variables = jax.tree.map_with_path(fill, jax.eval_shape(model.init, jax.random.key(0), x))
    return variables, partial(numbers, jax.jit(model.apply)(variables, x))


def numbers(logits, loss):
    return flat(np.asarray(logits) / np.abs(np.asarray(logits)).max(), loss)


def with_jaxdl(network, own_loop=False):
    import jax

    from jaxdl import losses, models, optim, train

    model = (models.SeparableConvNet if "stem" in network.options else models.ConvNet)(
        **network.options
    )
    variables, check = linen_start(model, network)
    loss, optimizer = losses.softmax_cross_entropy_with_integer_labels, optim.adam(1e-3)
    if own_loop:
        batches = network.batches()
        state = train.init(model, optimizer, jax.random.key(0), batches[0][0], variables=variables)
        step = jax.jit(train.make_step(model, optimizer, loss), donate_argnums=0)
        return measure(_loops.jax_epoch(step, state, batches), STEPS, check)
    options = {"loss": loss, "optimizer": optimizer, "variables": variables, "shuffle": False}
    data = network.data()
    return _loops.time_fit(model, data, STEPS, check, batch_size=network.batch_size, **options)


def with_flax(network):
    import jax
    import optax
    from flax import linen

    class Model(linen.Module):
        @linen.compact
        def __call__(self, x, train=False):
            for layer in network.layers():
                match layer:
                    case "conv", features, size, stride, bias:
                        x = linen.Conv(features, (size, size), stride, use_bias=bias)(x)
                    case "depthwise", size, stride:
                        options = {"feature_group_count": x.shape[-1], "use_bias": False}
                        x = linen.Conv(x.shape[-1], (size, size), stride, **options)(x)
                    case ("norm",):
                        x = linen.BatchNorm(not train, momentum=0.9)(x)
                    case ("relu",):
                        x = linen.relu(x)
                    case "pool", size:
                        x = linen.max_pool(x, (size, size), (2, 2))
                    case ("average",):
                        x = x.mean((1, 2))
                    case ("flatten",):
                        x = x.reshape(len(x), -1)
                    case "dense", features:
                        x = linen.Dense(features)(x)
            return x

    variables, check = linen_start(Model(), network)
    optimizer = optax.adam(1e-3)
    step = _loops.flax_step(Model(), optimizer, optax.softmax_cross_entropy_with_integer_labels)
    state = jax.device_put((variables, optimizer.init(variables["params"])))
    return measure(_loops.jax_epoch(step, state, network.batches()), STEPS, check)


def with_keras(network, steps_per_execution=1):
    import keras
    from keras import layers

    builders = {
        "conv": lambda features, size, stride, bias: layers.Conv2D(
            features, size, stride, "same", use_bias=bias
        ),
        "depthwise": partial(layers.DepthwiseConv2D, padding="same", use_bias=False),
        "norm": partial(layers.BatchNormalization, momentum=0.9, epsilon=1e-5),
        "relu": layers.ReLU,
        "pool": partial(layers.MaxPool2D, strides=2),
        "average": layers.GlobalAveragePooling2D,
        "flatten": layers.Flatten,
        "dense": layers.Dense,
    }
    stack = [builders[kind](*args) for kind, *args in network.layers()]
    model = keras.Sequential([keras.Input(network.image), *stack])
    for layer in stack:
        if hasattr(layer, "kernel"):
            shape = tuple(layer.kernel.shape)
            depthwise = isinstance(layer, layers.DepthwiseConv2D)
            weights = kernel((*shape[:2], 1, shape[2]) if depthwise else shape)
            layer.kernel.assign(weights.reshape(shape))
    data = network.data()
    check = partial(numbers, model.predict_on_batch(data[0][:2]))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = keras.optimizers.Adam(1e-3, epsilon=1e-8)
    model.compile(optimizer, loss, steps_per_execution=steps_per_execution)
    options = {"batch_size": network.batch_size, "shuffle": False}
    return _loops.time_keras_fit(model, data, STEPS, check, **options)


def with_torch(network, compiled=False):
    import torch
    from torch import nn

    class Flatten(nn.Module):
        def forward(self, x):
            return x.permute(0, 2, 3, 1).flatten(1)  # Free in the channels-last format.

    def build(layer, width):
        match layer:
            case "conv", features, size, stride, bias:
                return nn.Conv2d(width, features, size, stride, size // 2, bias=bias)
            case "depthwise", size, stride:
                return nn.Conv2d(width, width, size, stride, size // 2, groups=width, bias=False)
            case ("norm",):
                return nn.BatchNorm2d(width)
            case ("relu",):
                return nn.ReLU(inplace=True)
            case "pool", size:
                return nn.MaxPool2d(size, 2)
            case ("average",):
                return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
            case ("flatten",):
                return Flatten()
            case "dense", features:
                return nn.Linear(width, features)

    device = _loops.torch_device()
    batches = [
        (torch.from_numpy(x).permute(0, 3, 1, 2).to(device), torch.from_numpy(y).to(device))
        for x, y in network.batches()
    ]
    model, x = nn.Sequential(), batches[0][0][:2].cpu()
    with torch.no_grad():
        for layer in network.layers():
            module = build(layer, x.shape[1]).eval()
            if isinstance(module, nn.Conv2d | nn.Linear):
                flax_view = module.weight.permute((2, 3, 1, 0) if x.ndim == 4 else (1, 0))
                flax_view.copy_(torch.from_numpy(kernel(tuple(flax_view.shape))))
                if module.bias is not None:
                    module.bias.zero_()
            x = module(x)
            model.append(module)
    model = model.train().to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    forward = torch.compile(model) if compiled else model
    epoch = _loops.torch_epoch(forward, [optimizer], nn.functional.cross_entropy, batches)
    return measure(epoch, STEPS, partial(numbers, x.numpy()))


def workload(description, network):
    contenders = {
        "jaxdl fit": with_jaxdl,
        "jaxdl step": partial(with_jaxdl, own_loop=True),
        "Flax + optax": with_flax,
        "Keras": with_keras,
        "Keras, 64 steps a call": partial(with_keras, steps_per_execution=64),
        "PyTorch": with_torch,
        "PyTorch compiled": partial(with_torch, compiled=True),
    }
    bound = {name: partial(contender, network) for name, contender in contenders.items()}
    return Workload(f"{description}; one training step", bound, tolerance=1e-2)


# Strided networks take odd sizes, for which SAME padding is symmetric, as PyTorch's is.
WORKLOADS = {
    "convnet": workload(
        "`ConvNet()` on 28x28x1, batch 128", Network((28, 28, 1), 128, {"features": (32, 64)})
    ),
    "separable": workload(
        "`SeparableConvNet()` on 28x28x1, batch 64",
        Network(
            (28, 28, 1), 64, {"stem": 32, "features": (64, 128, 128, 256), "pool": (1, 0, 1, 0)}
        ),
    ),
    "convnet_5x5": workload(
        "5x5 convolutions to 27 and 45 channels with 3x3 pools, on 32x32x3, batch 64",
        Network((32, 32, 3), 64, {"features": (27, 45), "kernel_size": 5, "pool_size": 3}),
    ),
    "convnet_strided": workload(
        "3x3 convolutions to 37, 70 and 70 channels, strides 1, 2 and 2, no pool, on 33x33x3, "
        "batch 64",
        Network((33, 33, 3), 64, {"features": (37, 70, 70), "strides": (1, 2, 2), "pool": 0}),
    ),
    "separable_5x5": workload(
        "5x5 separable stages of 45 and 90 channels, one strided and one with a 3x3 pool, on "
        "33x33x3, batch 32",
        Network(
            (33, 33, 3),
            32,
            {"stem": 21, "features": (45, 90), "kernel_size": 5, "strides": (2, 1)}
            | {"pool": (0, 1), "pool_size": 3},
        ),
    ),
}
