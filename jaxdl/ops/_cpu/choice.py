"""The one rule that picks a CPU kernel for a convolution, from its shapes alone.

Costs are for one image, in units of the time that a large matrix product takes per FLOP.
"""

import itertools
from math import prod
from typing import Literal, NamedTuple

from jax import lax

from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import polyphase
from jaxdl.ops._cpu.loops import USES_YNNPACK
from jaxdl.ops._geometry import Axes, Axis

_COPY = 12  # Writing a value to scratch memory and reading it back.
_TRANSFORM = 40  # Taking a value through both passes of a Winograd transform.
_SCRATCH_VALUES = 2**24  # A kernel that needs more takes the batch in chunks.
_UNKNOWN_BATCH = 32

Method = Literal["depthwise", "winograd", "patches", "scatter", "split", "builtin"]


class Plan(NamedTuple):
    method: Method
    chunk: int  # The most images to take at a time.
    tile: tuple[int, ...] = ()


def plan(role: Role, spec: ConvSpec, batch: int | None) -> Plan:
    batch = batch or _UNKNOWN_BATCH
    if spec.groups > 1:
        return Plan("depthwise", batch)
    options = [_direct(role, spec), *(_winograd(spec, tile, batch) for tile in _tiles(spec))]
    return min(options)[1]


def _direct(role: Role, spec: ConvSpec) -> tuple[float, Plan]:
    rows, columns = axes = spec.axes
    windows, taps = rows.windows * columns.windows, rows.taps * columns.taps
    inputs, outputs = spec.inputs, spec.outputs
    products = 2 * windows * taps * inputs * outputs

    def copying(method: Method, values: int) -> tuple[float, Plan]:
        return products + _COPY * values, Plan(method, _chunk(values))

    patches = windows * taps * inputs if taps > 1 else 0
    if role == Role.KERNEL:
        split = copying("split", windows * (columns.taps * inputs + rows.taps * outputs))
        can_split = rows.stride == 1 and min(rows.taps, columns.taps) > 1 and outputs >= 8
        return min(split, copying("patches", patches)) if can_split else copying("patches", patches)
    if role == Role.INPUT:
        if max(rows.stride, columns.stride) > 1 or (taps > 1 and inputs < min(8, outputs)):
            return copying("scatter", patches)
        axes, inputs, outputs = (rows.reversed(), columns.reversed()), outputs, inputs
        patches = rows.size * columns.size * taps * inputs if taps > 1 else 0
    if taps > 1 and _builtin_is_fast(axes, inputs, outputs):
        return copying("builtin", 0)
    return copying("patches", patches)


def _builtin_is_fast(axes: Axes, inputs: int, outputs: int) -> bool:
    """XLA has two convolutions: Eigen's for narrow layers and odd shapes, else YNNPACK's."""
    if inputs < 8:
        return False
    if max(inputs, outputs) <= 16:
        return True
    fits = all(max(axis.taps, axis.windows) <= axis.size for axis in axes)
    return fits and USES_YNNPACK and inputs % 8 == 0 and outputs % 8 == 0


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


def _winograd(spec: ConvSpec, tile: tuple[int, ...], batch: int) -> tuple[float, Plan]:
    axes = polyphase.unstrided(spec.axes)
    inputs = spec.inputs * prod(axis.stride for axis in spec.axes)
    points = prod(size + axis.taps - 1 for size, axis in zip(tile, axes, strict=True))
    tiles = prod(-(-axis.windows // size) for size, axis in zip(tile, axes, strict=True))
    # The loops are vectorised over channels, eight at a time.
    moved = tiles * points * (max(inputs, 16) + max(spec.outputs, 16))
    weights = points * inputs * spec.outputs
    cost = 2 * tiles * weights + _TRANSFORM * (moved + 2 * weights / batch)
    return cost, Plan("winograd", _chunk(moved), tile)


def _chunk(scratch_values: int) -> int:
    return max(1, _SCRATCH_VALUES // scratch_values) if scratch_values else 2**31
