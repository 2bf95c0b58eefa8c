"""A convolution's output size and cost, from its settings alone."""

from collections.abc import Sequence
from math import prod

import numpy as np
from jax import lax

from jaxdl.ops._geometry import Axis


def conv_output_size(
    size: int,
    kernel_size: int,
    stride: int = 1,
    padding: str | int | tuple[int, int] = "VALID",
    dilation: int = 1,
) -> int:
    """The length along one axis: (size + padding - dilation * (kernel_size - 1) - 1) // stride + 1.

    `padding` is "VALID", "SAME", the width on each side, or (low, high). It holds for pools too.

    >>> conv_output_size(224, 7, stride=2, padding=3)
    112
    """
    if min(size, kernel_size, stride, dilation) < 1:
        raise ValueError(
            "conv_output_size: size, kernel_size, stride and dilation must be at least 1, got "
            f"{size}, {kernel_size}, {stride} and {dilation}."
        )
    axis = Axis(size, kernel_size, stride, dilation)
    if isinstance(padding, str):
        (padding,) = lax.padtype_to_pads([size], [axis.span], [stride], padding.upper())
    low, high = np.broadcast_to(padding, 2).tolist()
    return max(0, axis._replace(low=low, high=high).windows)


def conv_cost(
    output_size: Sequence[int],
    kernel_size: Sequence[int],
    in_features: int,
    features: int,
    groups: int = 1,
) -> int:
    """The multiply-adds for one image. The sizes have an entry for each spatial axis.

    >>> conv_cost((112, 112), (3, 3), 3, 32)
    10838016
    """
    if np.ndim(output_size) != 1 or np.shape(output_size) != np.shape(kernel_size):
        raise ValueError(
            f"conv_cost: output_size {output_size} and kernel_size {kernel_size} must each have "
            "one entry for every spatial axis, such as (3, 3) for images."
        )
    if in_features % groups or features % groups:
        raise ValueError(f"conv_cost: {groups} groups must divide {in_features} and {features}.")
    return prod(map(int, (*output_size, *kernel_size, in_features // groups, features)))


def separable_conv_cost(
    output_size: Sequence[int],
    kernel_size: Sequence[int],
    in_features: int,
    features: int,
    channel_multiplier: int = 1,
) -> int:
    """`conv_cost` for a depthwise convolution and then a pointwise one.

    >>> separable_conv_cost((1, 1), (3, 3), 32, 64)
    2336
    """
    middle = in_features * channel_multiplier
    depthwise = conv_cost(output_size, kernel_size, in_features, middle, groups=in_features)
    return depthwise + conv_cost(output_size, [1] * len(kernel_size), middle, features)
