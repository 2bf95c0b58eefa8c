"""Ready-made linen models. They take channels-last inputs and return logits."""

from jaxdl.models._convnet import ConvNet, SeparableConvNet

__all__ = ["ConvNet", "SeparableConvNet"]
