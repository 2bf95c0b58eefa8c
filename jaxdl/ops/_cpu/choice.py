"""The one rule that picks a CPU kernel for a convolution, from its shapes alone.

Each method counts the work that it would do for one image, and the cheapest wins.
"""

import itertools
from collections.abc import Callable, Iterator
from math import prod
from typing import Literal, NamedTuple

from jax import lax

from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu import abreast, polyphase
from jaxdl.ops._cpu.bands import Bands
from jaxdl.ops._cpu.products import in_vectors
from jaxdl.ops._cpu.work import Work
from jaxdl.ops._geometry import Axis

# More scratch memory than this falls out of the cache, and is mapped afresh in every call.
_SCRATCH_VALUES = 7 * 2**20
_CHUNK_VALUES = 2**21  # Less, since the three roles may run at once.
_BAND_VALUES = 2**18
_LEAST_SPANS = 4  # Of the kernel in a band, or too much of it would overlap the next.
_MOST_SHIFTS = 81  # Of a forward pass that adds up one term a tap. More are slow to compile.
_MOST_ABREAST = 8
_UNKNOWN_BATCH = 32
# By the number of taps, the most points at which Winograd's algorithm is accurate enough.
_MOST_POINTS = {1: 1, 2: 6, 3: 7, 4: 8, 5: 8}

type Method = Literal["shifted", "winograd", "patches", "scatter", "split", "builtin"]


class Plan(NamedTuple):
    method: Method
    chunk: int  # The most images to take at a time.
    tile: tuple[int, ...] = ()
    mirrored: bool = False  # Whether the method is applied to `ConvSpec.mirror`.
    abreast: int = 1  # How many neighbouring windows it takes as one.


type Option = tuple[Work, Plan]


def plan(role: Role, spec: ConvSpec, batch: int | None) -> Plan:
    batch = batch or _UNKNOWN_BATCH
    if spec.groups > 1:
        sums = _windows(spec) * _taps(spec) * spec.outputs // 8
        return Plan("shifted", _chunk(sums, 0, batch) if role == Role.KERNEL else batch)
    return _best(role, spec, batch)[1]


def plan_together(spec: ConvSpec, batch: int | None) -> Plan | None:
    """For both gradients at once, if that is cheaper than each by its own plan."""
    if spec.groups > 1:
        return None
    return _apart_or_together(Role.OUTPUT.operands, spec, batch or _UNKNOWN_BATCH)[1]


def plan_transposed(spec: ConvSpec, batch: int | None) -> Plan | None:
    """For the transposed convolution that is `spec`'s input gradient. None leaves it to XLA."""
    batch = batch or _UNKNOWN_BATCH
    if spec.groups > 1:
        return plan(Role.INPUT, spec, batch)

    def with_flip(work: Work, each: Plan) -> tuple[float, Plan]:
        passes = 1 if each.method == "scatter" else 3  # It reads the kernel nearly in order.
        return work._replace(flipped=passes * _weights(spec) / batch).cost, each

    cost, best = min(itertools.starmap(with_flip, _options(Role.INPUT, spec, batch)))
    crops = any(max(axis.low, axis.high) >= axis.span for axis in spec.axes)
    if crops or any(axis.dilation > 1 or axis.taps > axis.size for axis in spec.axes):
        return best  # `builtin_forward` cannot crop between the holes, and is slow at the rest.
    taps = _windows(spec) * _taps(spec)
    builtin = _spread(spec, batch)._replace(spread_taps=taps, spread_values=taps * spec.inputs)
    return None if builtin.cost < cost * _caution(spec) else best


def bands(roles: list[Role], spec: ConvSpec, batch: int) -> Bands | None:
    """How to cut up each image first, if that pays."""
    axis = spec.axes[spec.long_axis]
    values = max(prod(spec.shape(role, 1)) for role in (Role.INPUT, Role.OUTPUT))
    windows = max(axis.windows * _BAND_VALUES // values, _LEAST_SPANS * axis.span)
    cut = Bands(spec, 2 ** (windows - 1).bit_length())  # A power of two suits tiles and blocks.
    if spec.groups > 1 or cut.count < 3:
        return None
    band, whole = _apart_or_together(roles, cut.spec, 1), _apart_or_together(roles, spec, batch)
    cutting = Work(copied=len(roles) * values, streamed=2 * _streamed(roles, spec))
    return cut if cut.count * band[0] + cutting.cost < whole[0] else None


def _apart_or_together(roles: list[Role], spec: ConvSpec, batch: int) -> tuple[float, Plan | None]:
    """The least cost of all the roles, and the plan if they share one."""
    apart = sum(_best(role, spec, batch)[0] for role in roles), None
    together = ((work.cost, each) for work, each in _winograd(roles, spec, batch))
    return min([apart, *together], key=lambda option: option[0])


def _best(role: Role, spec: ConvSpec, batch: int) -> tuple[float, Plan]:
    if role == Role.INPUT or not spec.differentiated:
        return _cheapest(_options(role, spec, batch), role, spec)
    options = {each: _options(each, spec, batch) for each in (Role.OUTPUT, Role.KERNEL)}
    alone = {each: _cheapest(options[each], each, spec) for each in options}
    apart, (cost, best) = sum(cost for cost, _ in alone.values()), alone[role]
    joint, shared = min(_sharing(options, batch), default=(apart, best))
    if joint >= apart:
        return cost, best
    return cost - (apart - joint) * (role == Role.KERNEL), shared


def _sharing(options: dict[Role, list[Option]], batch: int) -> Iterator[tuple[float, Plan]]:
    """The cost of both passes, for each plan in which they use one copy of the windows."""
    forward = {each: work for work, each in options[Role.OUTPUT]}
    for work, each in options[Role.KERNEL]:
        kept = each.chunk == batch and not work.spilled
        if kept and each.method == "patches" and each in forward:
            yield forward[each].cost + work._replace(copied=0, runs=0).cost, each


def _cheapest(options: list[Option], role: Role, spec: ConvSpec) -> tuple[float, Plan]:
    caution = _caution(spec) if role == Role.OUTPUT else 1
    return min(
        (work.cost / (caution if each.method == "builtin" else 1), each) for work, each in options
    )


def _caution(spec: ConvSpec) -> float:
    """The gain to expect before leaving XLA's own convolution, which cannot lose to lax."""
    if spec.differentiated:
        return 1
    return 1.4 if spec.inputs % 16 or spec.outputs % 16 else 1.1  # Odd widths are harder to price.


def _options(role: Role, spec: ConvSpec, batch: int) -> list[Option]:
    direct = {Role.OUTPUT: _forward, Role.INPUT: _input_gradient, Role.KERNEL: _kernel_gradient}
    options = [*direct[role](spec, batch), *_winograd([role], spec, batch)]
    return [*options, *_mirrored(role, spec, batch)]


def _mirrored(role: Role, spec: ConvSpec, batch: int) -> Iterator[Option]:
    """With few outputs, it is cheaper to take windows of those than of the inputs."""
    if _phases(spec) > 1 or _taps(spec) == 1 or 2 * spec.outputs > spec.inputs:
        return
    if role == Role.OUTPUT and _taps(spec) <= _MOST_SHIFTS:
        work, each = _scatter(spec.mirror, batch)
    elif role == Role.KERNEL and not _exact(spec):  # It pads `dy`, as "split" does.
        work, each = _contracted_patches(spec.mirror, batch)
    else:
        return
    yield work._replace(flipped=_weights(spec) / batch), each._replace(mirrored=True)


def _forward(spec: ConvSpec, batch: int) -> Iterator[Option]:
    yield from _abreast(_multiplied_patches, spec, batch)

    product, reads = _product(spec, batch), _windows(spec) * _taps(spec)
    if spec.inputs == 1 and _taps(spec) <= _MOST_SHIFTS:
        shifted = reads * in_vectors(spec.outputs)
        work = Work(shifted=shifted, written=product.written, loops=1 / batch)
        yield work, Plan("shifted", batch)

    if any(axis.taps > axis.size for axis in spec.axes):
        return  # XLA would compute it a value at a time.
    work = product._replace(rows=0, ragged=0, loops=2 / batch)
    plain = not spec.long_axis and all(axis.windows <= axis.size for axis in spec.axes)
    if plain and max(spec.inputs, spec.outputs) > 16:
        if not _patch_values(spec):
            return  # It is the same matrix product.
        work = work._replace(
            wide_taps=reads, wide_reads=reads * spec.inputs, weights=2 * work.weights
        )
    elif _patch_values(spec):
        taps = reads * (2 if spec.inputs % 8 else 1)  # Whole vectors are quicker to fetch.
        if spec.long_axis and spec.inputs > 1 and spec.axes[1].dilation == 1:
            taps = min(taps, 3 * _windows(spec))  # A window of a sequence is one run.
        work = work._replace(narrow_taps=taps, narrow_ragged=product.ragged)
    yield work, Plan("builtin", batch)


def _input_gradient(spec: ConvSpec, batch: int) -> Iterator[Option]:
    yield _scatter(spec, batch)

    # As a convolution. Zeros fill its kernel up to whole strides, and would spread an infinity.
    filled = any(axis.taps % axis.stride for axis in spec.axes)
    possible = all(min(axis.stride, axis.dilation) == 1 for axis in spec.axes)
    if _taps(spec) > 1 and possible and not (filled and _exact(spec)):
        axes = tuple(axis.reversed() for axis in polyphase.unstrided(spec.axes))
        outputs = spec.inputs * _phases(spec)
        reverse = spec._replace(
            axes=axes, inputs=spec.outputs, outputs=outputs, differentiated=False
        )
        for work, each in _forward(reverse, batch):
            interleaved = work.written * (1 + (_phases(spec) > 1))
            yield work._replace(rearranged=_weights(reverse) / batch, written=interleaved), each


def _kernel_gradient(spec: ConvSpec, batch: int) -> Iterator[Option]:
    yield from _abreast(_contracted_patches, spec, batch)

    rows, columns = spec.axes
    # It pads `dy` with zeros, which would spread an infinity.
    if rows.stride == 1 and min(rows.taps, columns.taps) > 1 and not _exact(spec):
        widths = columns.taps * spec.inputs, rows.taps * spec.outputs
        copied, runs = _windows(spec) * sum(widths), _windows(spec) * (rows.taps + columns.taps)
        work = _contraction(widths, spec, batch)._replace(copied=copied, runs=runs)
        work = work._replace(spilled=_spilled(copied), rearranged=work.weights, loops=3 / batch)
        yield work, Plan("split", _chunk(copied, _weights(spec), batch))


def _scatter(spec: ConvSpec, batch: int) -> Option:
    product, patches = _spread(spec, batch), _patch_values(spec)
    runs = _windows(spec) * _taps(spec) * (patches > 0)
    work = product._replace(scattered=patches, runs=runs, spilled=_spilled(patches))
    scratch = patches and patches + int(product.written)
    return work, Plan("scatter", _chunk(scratch, _weights(spec), batch))


def _abreast(
    option: Callable[[ConvSpec, int], Option], spec: ConvSpec, batch: int
) -> Iterator[Option]:
    """The option as it is, and with each number of windows that can be taken as one."""
    yield option(spec, batch)
    columns = spec.axes[1]
    # Zeros would carry a NaN to the neighbours. In training it spoils the gradient anyway.
    zeros_allowed = spec.differentiated and _may_mix_windows(spec)
    if not zeros_allowed or columns.dilation > 1 or columns.taps <= columns.stride:
        return
    for count in range(2, _MOST_ABREAST + 1):
        if columns.windows % count == 0:
            work, each = option(abreast.widened(spec, count), batch)
            work = work._replace(rearranged=work.weights, loops=work.loops + 1 / batch)
            yield work, each._replace(abreast=count)


def _multiplied_patches(spec: ConvSpec, batch: int) -> Option:
    return _with_patches(_product(spec, batch), spec, batch)


def _contracted_patches(spec: ConvSpec, batch: int) -> Option:
    widths = _taps(spec) * spec.inputs, spec.outputs
    return _with_patches(_contraction(widths, spec, batch), spec, batch)


def _contraction(widths: tuple[int, int], spec: ConvSpec, batch: int) -> Work:
    """Of two matrices with a row for each window, which gives the kernel's gradient."""
    flops = 2 * _windows(spec) * min(widths) * in_vectors(max(widths))
    transposed, weights = _windows(spec) * sum(widths), _weights(spec) / batch
    return Work(flops, transposed=transposed, weights=weights, loops=1 / batch)


def _product(spec: ConvSpec, batch: int) -> Work:
    """Every window times the kernel."""
    values = _windows(spec) * _taps(spec) * spec.inputs
    return Work(
        flops=2 * values * in_vectors(spec.outputs),
        ragged=values * (spec.outputs % 16 > 0),
        written=_windows(spec) * spec.outputs,
        weights=_weights(spec) / batch,
        loops=1 / batch,
        rows=_windows(spec),
    )


def _spread(spec: ConvSpec, batch: int) -> Work:
    """Every output pixel times the kernel, which gives a window of the input's gradient."""
    flops = 2 * _windows(spec) * spec.outputs * in_vectors(_taps(spec) * spec.inputs)
    written = prod(spec.shape(Role.INPUT, 1))
    return _product(spec, batch)._replace(flops=flops, ragged=0, written=written)


def _with_patches(product: Work, spec: ConvSpec, batch: int) -> Option:
    copied = _patch_values(spec)
    work = product._replace(
        copied=copied, runs=copied / max(2, spec.inputs), spilled=_spilled(copied)
    )
    work = work._replace(loops=work.loops * (1 + (copied > 0) / 2))
    return work, Plan("patches", _chunk(copied, _weights(spec), batch))


def _winograd(roles: list[Role], spec: ConvSpec, batch: int) -> Iterator[Option]:
    axes, inputs = polyphase.unstrided(spec.axes), spec.inputs * _phases(spec)
    lengths = [axis.windows if Role.OUTPUT in roles else axis.size for axis in axes]
    pixels = prod(spec.shape(Role.INPUT, 1))
    for tile in _tiles(spec):
        points = prod(size + axis.taps - 1 for size, axis in zip(tile, axes, strict=True))
        tiles = prod(-(-length // size) for length, size in zip(lengths, tile, strict=True))
        moved = tiles * points * (len(roles) * _as_looped(inputs) + _as_looped(spec.outputs))
        weights = points * inputs * spec.outputs
        per_image, chunk = len(roles) * weights / batch, _chunk(2 * moved, weights, batch)
        work = Work(
            tile_flops=2 * len(roles) * tiles * points * inputs * in_vectors(spec.outputs),
            transformed=moved,
            streamed=_streamed(roles, spec) * (1 + (chunk < batch)),
            transposed=tiles * points * inputs * (Role.KERNEL in roles),
            spilled=0.3 * _spilled(2 * moved),  # The passes reuse much of each other's memory.
            weights=2 * per_image,
            rearranged=(per_image / 2 + len(roles) * pixels) * (_phases(spec) > 1),
            loops=5 * len(roles) / batch,
        )
        yield work, Plan("winograd", chunk, tile)


def _tiles(spec: ConvSpec) -> list[tuple[int, ...]]:
    """The output tiles for which Winograd's algorithm is accurate enough."""
    pointwise = all(axis.taps <= axis.stride for axis in spec.axes)
    if not _may_mix_windows(spec) or pointwise or any(axis.dilation > 1 for axis in spec.axes):
        return []

    def sizes(axis: Axis) -> range:
        return range(1, _MOST_POINTS.get(axis.taps, 0) - axis.taps + 2)

    return list(itertools.product(*map(sizes, polyphase.unstrided(spec.axes))))


def _as_looped(channels: int) -> int:
    """As many channels as take the same time in a loop, which does the last few one by one."""
    return max(16, channels + 12 * (channels % 8 > 0))


def _may_mix_windows(spec: ConvSpec) -> bool:
    """In a sequence, that would leak later steps into earlier ones, for little gain."""
    return not _exact(spec) and min(axis.size for axis in spec.axes) > 1


def _exact(spec: ConvSpec) -> bool:
    return lax.Precision.HIGHEST in (spec.precision or ())


def _chunk(scratch_values: int, weights: int, batch: int) -> int:
    least = 16 * weights  # Every chunk reads all the weights again.
    if batch * scratch_values <= max(_SCRATCH_VALUES, least):
        return batch
    most = max(1, max(_CHUNK_VALUES, least) // scratch_values)
    # Chunks that do not divide the batch must overlap, and be masked.
    even = next(size for size in range(most, 0, -1) if batch % size == 0)
    return even if 2 * even > most else -(-batch // -(-batch // most))


def _spilled(scratch_values: float) -> float:
    return scratch_values * (scratch_values > _SCRATCH_VALUES)


def _streamed(roles: list[Role], spec: ConvSpec) -> int:
    """The input's and output's values, for a forward pass on its own: in inference, or of a band.

    The rates for the rest of training include them.
    """
    alone = roles == [Role.OUTPUT] and not spec.differentiated
    return alone * sum(prod(spec.shape(role, 1)) for role in (Role.INPUT, Role.OUTPUT))


def _patch_values(spec: ConvSpec) -> int:
    is_input = all(axis == Axis(axis.size, 1) for axis in spec.axes)
    return 0 if is_input else _windows(spec) * _taps(spec) * spec.inputs


def _windows(spec: ConvSpec) -> int:
    return prod(axis.windows for axis in spec.axes)


def _taps(spec: ConvSpec) -> int:
    return prod(axis.taps for axis in spec.axes)


def _phases(spec: ConvSpec) -> int:
    return prod(axis.stride for axis in spec.axes)


def _weights(spec: ConvSpec) -> int:
    return prod(spec.shape(Role.KERNEL, 1))
