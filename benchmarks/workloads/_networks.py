"""The benchmark's CNNs: as jaxdl builds them, and as lists of layers that each peer builds from."""

import dataclasses

import numpy as np

NORM, RELU = ("norm", 1e-5), ("relu",)


@dataclasses.dataclass
class Network:
    """`model` is a class in `jaxdl.models`, which is given `options`."""

    description: str
    image: tuple
    batch_size: int
    model: str
    options: dict
    layers: list
    steps: int  # In an epoch.
    mirrored: bool = False  # SAME padding of even sizes is the mirror image of PyTorch's.

    def flops(self, training=False):
        """For one image, by direct convolution. The first layer needs no gradient of its input."""
        costs = []
        _count(self.layers, *self.image[1:], costs)
        return 2 * (3 * sum(costs) - costs[0] if training else sum(costs))

    def images(self, rows):
        return np.random.default_rng(0).standard_normal((rows, *self.image), np.float32)

    def data(self):
        rows = self.steps * self.batch_size
        return self.images(rows), np.random.default_rng(1).integers(0, 10, rows)

    def batches(self):
        return list(zip(*(np.split(array, self.steps) for array in self.data()), strict=True))


def _count(layers, size, width, costs):
    """Appends each layer's multiply-adds to `costs`, and returns the size and width after them."""
    for layer in layers:
        match layer:
            case "conv", features, taps, stride, *_:
                size = -(-size // stride)
                costs.append((size * taps) ** 2 * width * (features or 1))
                width = features or width
            case "pool", taps, padding:
                size = (size + 2 * padding - taps) // 2 + 1
            case "residual", body, shortcut:
                _count(shortcut, size, width, costs)
                size, width = _count(body, size, width, costs)
            case ("average",):
                size = 1
            case "dense", features:
                costs.append(size**2 * width * features)
                size, width = 1, features
    return size, width


def conv(features, size, stride=1, bias=False, padding=None):
    """With no features, a depthwise one."""
    return "conv", features, size, stride, bias, size // 2 if padding is None else padding


def small(description, image, batch_size, **options):
    given = {"kernel_size": 3, "strides": 1, "pool": True, "pool_size": 2} | options
    stages = (given[name] for name in ("features", "kernel_size", "strides", "pool"))
    separable = "stem" in options
    layers = [conv(options["stem"], 3), NORM, RELU] if separable else []
    for features, size, stride, pool in np.transpose(np.broadcast_arrays(*stages)).tolist():
        pools = [("pool", given["pool_size"], 0)] * pool
        if separable:
            layers += [conv(None, size, stride), NORM, RELU, conv(features, 1), NORM, RELU, *pools]
        else:  # Pooling before the ReLU gives the same result sooner, so everyone does it.
            layers += [conv(features, size, stride, bias=True), *pools, RELU]
    layers += [("average",)] if separable else [("flatten",), ("dense", 128), RELU]
    model = "SeparableConvNet" if separable else "ConvNet"
    layers, steps = [*layers, ("dense", 10)], 16 if separable else 64
    return Network(description, image, batch_size, model, options, layers, steps)


def mobilenet():
    finish = [("norm", 1e-3), ("relu6",)]
    layers, before = [conv(32, 3, 2, padding="SAME"), *finish], 64
    for features in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        depthwise, before = conv(None, 3, features // before, padding="SAME"), features
        layers += [depthwise, *finish, conv(features, 1), *finish]
    return [*layers, ("average",), ("dense", 1000)]


def resnet(stem, widths, blocks, classes):
    layers = [*stem, RELU]
    for features in widths:
        for block in range(blocks):
            stride = 2 if features != widths[0] and not block else 1
            body = [conv(features, 3, stride), NORM, RELU, conv(features, 3), NORM]
            shortcut = [conv(features, 1, stride), NORM] if stride > 1 else []
            layers += [("residual", body, shortcut), RELU]
    return [*layers, ("average",), ("dense", classes)]


def vgg11():
    layers = []
    for features, count in [(64, 1), (128, 1), (256, 2), (512, 2), (512, 2)]:
        unit = conv(features, 3, bias=True)
        layers += [*[unit, RELU] * (count - 1), unit, ("pool", 2, 0), RELU]
    return [*layers, ("flatten",), *[("dense", 4096), RELU] * 2, ("dense", 1000)]


NETWORKS = {
    "convnet": small("`ConvNet()`", (28, 28, 1), 128, features=(32, 64)),
    "separable": small(
        "`SeparableConvNet()`",
        (28, 28, 1),
        64,
        stem=32,
        features=(64, 128, 128, 256),
        pool=(1, 0, 1, 0),
    ),
    "mobilenet": Network(
        "MobileNetV1", (128, 128, 3), 32, "MobileNetV1", {}, mobilenet(), steps=4, mirrored=True
    ),
    "resnet20": Network(
        "ResNet-20",
        (32, 32, 3),
        128,
        "ResNet20",
        {},
        resnet([conv(16, 3), NORM], (16, 32, 64), 3, 10),
        steps=16,
    ),
    "resnet18": Network(
        "ResNet-18",
        (64, 64, 3),
        32,
        "ResNet18",
        {},
        resnet([conv(64, 7, 2), NORM, ("pool", 3, 1)], (64, 128, 256, 512), 2, 1000),
        steps=8,
    ),
    "vgg11": Network(
        "VGG-11 with its 2x2 map flattened and no dropout",
        (64, 64, 3),
        32,
        "VGG11",
        {"grid": 2, "dropout": 0},
        vgg11(),
        steps=4,
    ),
}
# Shapes that the kernels were not designed around. SAME padding of odd sizes is symmetric.
OTHER_SHAPES = {
    "convnet_5x5": small(
        "5x5 convolutions to 27 and 45 channels with 3x3 pools",
        (32, 32, 3),
        64,
        features=(27, 45),
        kernel_size=5,
        pool_size=3,
    ),
    "convnet_strided": small(
        "3x3 convolutions to 37, 70 and 70 channels with strides 1, 2 and 2 and no pool",
        (33, 33, 3),
        64,
        features=(37, 70, 70),
        strides=(1, 2, 2),
        pool=0,
    ),
    "convnet_halving": small(
        "3x3 convolutions to 32, 64 and 128 channels, each with stride 2, and no pool",
        (41, 41, 1),
        32,
        features=(32, 64, 128),
        strides=2,
        pool=0,
    ),
    "separable_5x5": small(
        "5x5 separable stages of 45 and 90 channels, one strided and one with a 3x3 pool",
        (33, 33, 3),
        32,
        stem=21,
        features=(45, 90),
        kernel_size=5,
        strides=(2, 1),
        pool=(0, 1),
        pool_size=3,
    ),
}
