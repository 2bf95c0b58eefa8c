"""Linen layers with Flax's arguments and variables, on the kernels in `jaxdl.ops`."""

from jaxdl.nn._batch_norm import BatchNorm
from jaxdl.nn._blocks import ConvBlock, ResidualBlock, SeparableBlock
from jaxdl.nn._constraints import MaxNorm, NonNeg, UnitNorm, constrain
from jaxdl.nn._conv import Conv, DepthwiseConv, SeparableConv
from jaxdl.nn._conv_transpose import ConvTranspose
from jaxdl.nn._dense import Dense
from jaxdl.nn._dropout import AlphaDropout, Dropout
from jaxdl.nn._embed import Embed, masked_pool
from jaxdl.nn._inception import InceptionBlock
from jaxdl.nn._regularizers import L1L2, l1, l2, penalty
from jaxdl.nn._shake_shake import FactorizedReduction, ShakeShakeBlock, shake_shake
from jaxdl.ops import avg_pool, max_pool

__all__ = [
    "L1L2",
    "AlphaDropout",
    "BatchNorm",
    "Conv",
    "ConvBlock",
    "ConvTranspose",
    "Dense",
    "DepthwiseConv",
    "Dropout",
    "Embed",
    "FactorizedReduction",
    "InceptionBlock",
    "MaxNorm",
    "NonNeg",
    "ResidualBlock",
    "SeparableBlock",
    "SeparableConv",
    "ShakeShakeBlock",
    "UnitNorm",
    "avg_pool",
    "constrain",
    "l1",
    "l2",
    "masked_pool",
    "max_pool",
    "penalty",
    "shake_shake",
]
