"""Each published architecture: its count of parameters, and a version small enough to run."""

from typing import Any, NamedTuple

from jaxdl import models


class Architecture(NamedTuple):
    parameters: int
    size: int  # Of the images that it was published for.
    small: dict[str, Any]
    small_size: int = 32


ARCHITECTURES = {
    "AlexNet": Architecture(61_100_840, 224, {"width": 0.125, "grid": 2}, 63),
    "VGG11": Architecture(132_863_336, 224, {"width": 0.125, "grid": 1}),
    "VGG16": Architecture(138_357_544, 224, {"width": 0.125, "grid": 1, "batch_norm": True}),
    "VGG19": Architecture(143_667_240, 224, {"width": 0.125, "grid": 1, "batch_norm": True}),
    "NiN": Architecture(966_986, 32, {"width": 0.25, "inner_dropout": 0.1}),
    "ResNet18": Architecture(11_689_512, 224, {"width": 0.25}),
    "ResNet34": Architecture(21_797_672, 224, {"width": 0.125}),
    "ResNet50": Architecture(25_557_032, 224, {"width": 0.125}),
    "ResNet20": Architecture(272_474, 32, {"width": 0.5}),
    "InceptionV3": Architecture(23_834_568, 299, {"width": 0.125}, 75),
    "MobileNetV1": Architecture(4_231_976, 224, {"width": 0.25}, 64),
    "NASNetMobile": Architecture(5_289_978, 224, {"features": 16, "blocks": (1, 1, 1)}),
    "ShakeShake26": Architecture(2_923_162, 32, {"width": 0.25}),
    "FCN8s": Architecture(134_489_759, 224, {"width": 0.125, "hidden": 256, "grid": 3}),
}


def small(name, **options):
    return getattr(models, name)(**ARCHITECTURES[name].small | options)
