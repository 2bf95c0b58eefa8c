"""A `Network` in each library, with the same weights."""

from functools import partial

import numpy as np

from benchmarks.workloads._loops import torch_device


def kernel(shape):
    """Initial weights in Flax's layout. They depend only on the shape."""
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return values * np.float32(np.prod(shape[:-1]) ** -0.5)


def linen_variables(model, x):
    import jax

    def fill(path, leaf):
        ones = path[-1].key in ("scale", "var")
        return kernel(leaf.shape) if path[-1].key == "kernel" else np.full(leaf.shape, ones, "f")

    return jax.tree.map_with_path(fill, jax.eval_shape(model.init, jax.random.key(0), x))


def in_jaxdl(network):
    from jaxdl import models

    model = getattr(models, network.model)(**network.options)
    return model, linen_variables(model, network.images(1))


def in_flax(network):
    from flax import linen

    def run(layers, x, train):
        for layer in layers:
            match layer:
                case "conv", features, size, stride, bias, padding:
                    groups = 1 if features else x.shape[-1]
                    options = {"feature_group_count": groups, "use_bias": bias}
                    x = linen.Conv(features or groups, (size, size), stride, padding, **options)(x)
                case "norm", epsilon:
                    x = linen.BatchNorm(not train, momentum=0.9, epsilon=epsilon)(x)
                case "pool", size, padding:
                    x = linen.max_pool(x, (size, size), (2, 2), [(padding, padding)] * 2)
                case "residual", body, shortcut:
                    x = run(body, x, train) + run(shortcut, x, train)
                case ("average",):
                    x = x.mean((1, 2))
                case ("flatten",):
                    x = x.reshape(len(x), -1)
                case "dense", features:
                    x = linen.Dense(features)(x)
                case (activation,):
                    x = getattr(linen, activation)(x)
        return x

    class Model(linen.Module):
        @linen.compact
        def __call__(self, x, train=False):
            return run(network.layers, x, train)

    return Model(), linen_variables(Model(), network.images(1))


def in_keras(network):
    """For the small networks only."""
    import keras
    from keras import layers

    def conv(features, size, stride, bias, _):
        layer = partial(layers.Conv2D, features) if features else layers.DepthwiseConv2D
        return layer(size, stride, "same", use_bias=bias)

    builders = {
        "conv": conv,
        "norm": lambda epsilon: layers.BatchNormalization(momentum=0.9, epsilon=epsilon),
        "relu": layers.ReLU,
        "pool": lambda size, _: layers.MaxPool2D(size, 2),
        "average": layers.GlobalAveragePooling2D,
        "flatten": layers.Flatten,
        "dense": layers.Dense,
    }
    stack = [builders[kind](*args) for kind, *args in network.layers]
    model = keras.Sequential([keras.Input(network.image), *stack])
    for layer in stack:
        if hasattr(layer, "kernel"):
            shape = tuple(layer.kernel.shape)
            depthwise = isinstance(layer, layers.DepthwiseConv2D)
            weights = kernel((*shape[:2], 1, shape[2]) if depthwise else shape)
            layer.kernel.assign(weights.reshape(shape))
    return model


def in_torch(network):
    """The model in evaluation mode, and the function that turns NumPy images into its input."""
    import torch
    from torch import nn

    class Flatten(nn.Module):
        def forward(self, x):
            return x.permute(0, 2, 3, 1).flatten(1)  # Free in the channels-last format.

    class Residual(nn.ModuleList):
        def forward(self, x):
            return self[0](x).add_(self[1](x))

    def build(layer, x):
        width = x.shape[1]
        match layer:
            case "conv", features, size, stride, bias, _:
                window, groups = (size, stride, size // 2), 1 if features else width
                return nn.Conv2d(width, features or width, *window, groups=groups, bias=bias)
            case "norm", epsilon:
                return nn.BatchNorm2d(width, epsilon)
            case "pool", size, padding:
                return nn.MaxPool2d(size, 2, padding)
            case "residual", body, shortcut:
                return Residual([stack(body, x), stack(shortcut, x)])
            case ("average",):
                return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
            case ("flatten",):
                return Flatten()
            case "dense", features:
                return nn.Linear(width, features)
            case (activation,):
                return {"relu": nn.ReLU, "relu6": nn.ReLU6}[activation](inplace=True)

    def stack(layers, x):
        model = nn.Sequential()
        for layer in layers:
            module = build(layer, x).eval()
            if isinstance(module, nn.Conv2d | nn.Linear):
                flax_view = module.weight.permute((2, 3, 1, 0) if x.ndim == 4 else (1, 0))
                weights = torch.from_numpy(kernel(tuple(flax_view.shape)))
                flax_view.copy_(weights.flip(0, 1) if network.mirrored and x.ndim == 4 else weights)
                if module.bias is not None:
                    module.bias.zero_()
            x = module(x)
            model.append(module)
        return model

    def as_input(images):
        images = images[:, ::-1, ::-1].copy() if network.mirrored else images
        return torch.from_numpy(images).permute(0, 3, 1, 2).to(torch_device())

    with torch.no_grad():
        model = stack(network.layers, as_input(network.images(1)).cpu())
    return model.eval().to(torch_device(), memory_format=torch.channels_last), as_input
