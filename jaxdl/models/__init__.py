"""Ready-made linen models. They take channels-last inputs and return logits."""

from jaxdl.models._convnet import ConvNet, SeparableConvNet
from jaxdl.models._mlp import MLP
from jaxdl.models._text_classifier import TextClassifier
from jaxdl.models._wide_deep import WideDeep
from jaxdl.models._word2vec import Word2Vec

__all__ = ["MLP", "ConvNet", "SeparableConvNet", "TextClassifier", "WideDeep", "Word2Vec"]
