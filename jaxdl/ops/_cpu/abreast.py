"""Several neighbouring windows as one wider window, whose channels are their outputs side by side.

The wider kernel is partly zeros. With few channels that costs less than it saves: the windows'
overlap is copied once, and the product has enough outputs to fill its vectors.
"""

import jax.numpy as jnp
from jax import Array

from jaxdl.ops._conv_spec import ConvSpec
from jaxdl.ops._cpu.loops import total


def widened(spec: ConvSpec, count: int) -> ConvSpec:
    """`count` must divide the windows of a row, which must not be dilated."""
    rows, columns = spec.axes
    taps, stride = columns.taps + (count - 1) * columns.stride, count * columns.stride
    axes = rows, columns._replace(taps=taps, stride=stride)
    return spec._replace(axes=axes, outputs=count * spec.outputs)


def widen_kernel(kernel: Array, spec: ConvSpec, count: int) -> Array:
    starts = _starts(spec, count)
    widths = ([(0, 0), (start, starts[-1] - start), (0, 0), (0, 0)] for start in starts)
    return jnp.concatenate([jnp.pad(kernel, each) for each in widths], -1)


def fold_kernel(wide: Array, spec: ConvSpec, count: int) -> Array:
    """The transpose of `widen_kernel`, for its gradient."""
    copies = zip(_starts(spec, count), jnp.split(wide, count, -1), strict=True)
    return total(copy[:, start : start + spec.axes[1].taps] for start, copy in copies)


def _starts(spec: ConvSpec, count: int) -> range:
    return range(0, count * spec.axes[1].stride, spec.axes[1].stride)
