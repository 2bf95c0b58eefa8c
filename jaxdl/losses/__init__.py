"""Jit-compiled losses that give one value for each example, in at least float32."""

from jaxdl.losses._binary import binary_cross_entropy, sigmoid_binary_cross_entropy
from jaxdl.losses._information import cross_entropy, entropy, information_content, kl_divergence
from jaxdl.losses._regression import huber_loss, squared_error
from jaxdl.losses._smoothing import smooth_labels
from jaxdl.losses._softmax import softmax_cross_entropy, softmax_cross_entropy_with_integer_labels

__all__ = [
    "binary_cross_entropy",
    "cross_entropy",
    "entropy",
    "huber_loss",
    "information_content",
    "kl_divergence",
    "sigmoid_binary_cross_entropy",
    "smooth_labels",
    "softmax_cross_entropy",
    "softmax_cross_entropy_with_integer_labels",
    "squared_error",
]
