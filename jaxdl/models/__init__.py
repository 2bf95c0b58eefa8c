"""Ready-made linen models. They take channels-last inputs and return logits."""

from jaxdl.models._alexnet import AlexNet
from jaxdl.models._cell import Cell
from jaxdl.models._convnet import ConvNet, SeparableConvNet
from jaxdl.models._fcn import FCN8s
from jaxdl.models._image_model import ImageModel
from jaxdl.models._inception import InceptionV3
from jaxdl.models._mlp import MLP
from jaxdl.models._mobilenet import MobileNetV1
from jaxdl.models._nasnet import NASNetMobile
from jaxdl.models._nin import NiN
from jaxdl.models._pretrained import from_pretrained
from jaxdl.models._resnet import ResNet, ResNet18, ResNet20, ResNet34, ResNet50
from jaxdl.models._shake_shake import ShakeShake26
from jaxdl.models._summary import Summary, summary
from jaxdl.models._text_classifier import TextClassifier
from jaxdl.models._vgg import VGG, VGG11, VGG16, VGG19
from jaxdl.models._wide_deep import WideDeep
from jaxdl.models._word2vec import Word2Vec

__all__ = [
    "MLP",
    "VGG",
    "VGG11",
    "VGG16",
    "VGG19",
    "AlexNet",
    "Cell",
    "ConvNet",
    "FCN8s",
    "ImageModel",
    "InceptionV3",
    "MobileNetV1",
    "NASNetMobile",
    "NiN",
    "ResNet",
    "ResNet18",
    "ResNet20",
    "ResNet34",
    "ResNet50",
    "SeparableConvNet",
    "ShakeShake26",
    "Summary",
    "TextClassifier",
    "WideDeep",
    "Word2Vec",
    "from_pretrained",
    "summary",
]
