"""Several neighbouring windows as one wider window, whose channels are their outputs side by side.

The wider kernel is partly zeros. With few channels that costs less than it saves: the windows'
overlap is copied once, and the product has enough outputs to fill its vectors.
"""

import jax.numpy as jnp
from jax import Array

from jaxdl.ops._conv_spec import ConvSpec


def widened(spec: ConvSpec, count: int) -> ConvSpec:
    """`count` must divide the windows of a row, which must not be dilated."""
    rows, columns = spec.axes
    taps, stride = columns.taps + (count - 1) * columns.stride, count * columns.stride
    axes = rows, columns._replace(taps=taps, stride=stride)
    return spec._replace(axes=axes, outputs=count * spec.outputs)


def widen_kernel(kernel: Array, spec: ConvSpec, count: int) -> Array:
    starts = range(0, count * spec.axes[1].stride, spec.axes[1].stride)
    widths = ([(0, 0), (start, starts[-1] - start), (0, 0), (0, 0)] for start in starts)
    return jnp.concatenate([jnp.pad(kernel, each) for each in widths], -1)
