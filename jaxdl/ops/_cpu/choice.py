"""The one rule that picks a CPU kernel for a convolution, from its shapes alone.

Costs are for one image, in units of the time that a large matrix product takes per FLOP. The
constants were fitted to timings of every method on layers of many shapes.
"""

import itertools
from collections.abc import Iterator
from math import prod
from typing import Literal, NamedTuple

from jax import lax

from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import polyphase
from jaxdl.ops._cpu.loops import USES_YNNPACK
from jaxdl.ops._geometry import Axes, Axis

# Writing a value to scratch memory and reading it back, for the input, kernel and output.
_COPY = (45, 65, 36)
_TRANSFORM = 65  # Taking a value through both passes of a Winograd transform.
_REARRANGE = 120  # Flipping a weight, or moving an input to its phase.
_TAP = 100  # What XLA's convolution spends on finding each pixel of a window.
_LAUNCH = 1e7  # Starting the further loops of a Winograd convolution.

# More scratch memory than this falls out of the cache, and is mapped afresh in every call.
_SCRATCH_VALUES = 7 * 2**20
_CHUNK_VALUES = 2**21  # Less, since the three roles may run at once.
_UNKNOWN_BATCH = 32

Method = Literal["depthwise", "winograd", "patches", "scatter", "split", "builtin"]


class Plan(NamedTuple):
    method: Method
    chunk: int  # The most images to take at a time.
    tile: tuple[int, ...] = ()


Option = tuple[float, Plan]


def plan(role: Role, spec: ConvSpec, batch: int | None) -> Plan:
    batch = batch or _UNKNOWN_BATCH
    if spec.groups > 1:
        sums = prod(axis.windows * axis.taps for axis in spec.axes) * spec.outputs // 8
        return Plan("depthwise", _chunk(sums, 0, batch) if role == Role.KERNEL else batch)
    tiled = (_winograd(role, spec, tile, batch) for tile in _tiles(spec))
    return min([*_direct(role, spec, batch), *tiled])[1]


def _direct(role: Role, spec: ConvSpec, batch: int) -> Iterator[Option]:
    rows, columns = axes = spec.axes
    inputs, outputs, taps = spec.inputs, spec.outputs, rows.taps * columns.taps
    windows, weights = rows.windows * columns.windows, taps * inputs * outputs

    def option(method: Method, copied: int, extra: float = 0) -> Option:
        products = 2 * windows * taps * inputs * _in_vectors(outputs)
        copied *= taps > 1
        return products + _COPY[role] * copied + extra, Plan(method, _chunk(copied, weights, batch))

    flip = 0.0
    if role == Role.KERNEL and rows.stride == 1 and min(rows.taps, columns.taps) > 1:
        copied = windows * (columns.taps * inputs + rows.taps * outputs)
        yield option("split", copied, _COPY[role] * copied / 2 + _REARRANGE * weights / batch)
    if role == Role.INPUT:
        yield option("scatter", windows * taps * inputs, taps == 1)
        if max(rows.stride, columns.stride) > 1:
            return
        axes, inputs, outputs = (rows.reversed(), columns.reversed()), outputs, inputs
        windows, flip = rows.size * columns.size, _REARRANGE * weights / batch * (taps > 1)
    yield option("patches", windows * taps * inputs, flip)
    if role != Role.KERNEL and taps > 1 and _builtin_is_fast(axes, inputs, outputs):
        ragged = windows * weights * (outputs % 16 > 0)  # Its last vector is slow.
        yield option("builtin", 0, flip + ragged + _TAP * windows * taps + 30 * weights / batch)


def _builtin_is_fast(axes: Axes, inputs: int, outputs: int) -> bool:
    """XLA has two convolutions: Eigen's for narrow layers and odd shapes, else YNNPACK's."""
    if max(inputs, outputs) <= 16:
        return inputs >= 8
    return USES_YNNPACK and all(max(axis.taps, axis.windows) <= axis.size for axis in axes)


def _tiles(spec: ConvSpec) -> list[tuple[int, ...]]:
    """The output tiles for which Winograd's algorithm is accurate enough."""
    exact = lax.Precision.HIGHEST in (spec.precision or ())
    # In a sequence, rounding would leak later steps into earlier ones, for little gain.
    sequence = min(axis.size for axis in spec.axes) == 1
    if exact or sequence or any(axis.dilation > 1 for axis in spec.axes):
        return []

    def sizes(axis: Axis) -> range:
        most_points = {1: 1, 2: 6, 3: 6, 4: 8, 5: 8}.get(axis.taps, 0)
        return range(1, most_points - axis.taps + 2)

    return list(itertools.product(*map(sizes, polyphase.unstrided(spec.axes))))


def _winograd(role: Role, spec: ConvSpec, tile: tuple[int, ...], batch: int) -> Option:
    axes, phases = polyphase.unstrided(spec.axes), prod(axis.stride for axis in spec.axes)
    inputs = spec.inputs * phases
    points = prod(size + axis.taps - 1 for size, axis in zip(tile, axes, strict=True))
    tiles = prod(-(-axis.windows // size) for size, axis in zip(tile, axes, strict=True))
    # The loops are vectorised over channels.
    moved = tiles * points * (max(inputs, 16) + max(spec.outputs, 16))
    weights = points * inputs * spec.outputs
    per_call = weights * (1 if role == Role.OUTPUT else 2)
    cost = 2 * tiles * weights + _TRANSFORM * (moved + per_call / batch) + _LAUNCH / batch
    if phases > 1:
        pixels = prod(axis.size for axis in spec.axes)
        cost += _REARRANGE * (pixels * max(spec.inputs, 16) + weights / batch)
    return cost, Plan("winograd", _chunk(2 * moved, weights, batch), tile)


def _in_vectors(channels: int) -> int:
    return -(-channels // 8) * 8


def _chunk(scratch_values: int, weights: int, batch: int) -> int:
    least = 16 * weights  # Every chunk reads all the weights again.
    if batch * scratch_values <= max(_SCRATCH_VALUES, least):
        return batch
    return max(1, max(_CHUNK_VALUES, least) // scratch_values)
