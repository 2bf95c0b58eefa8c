"""The kinds of work that a convolution takes on CPU, and what each costs."""

from typing import NamedTuple


class Work(NamedTuple):
    """Counts of the things that take time. Most are of values."""

    flops: float = 0
    tile_flops: float = 0  # In Winograd's many small products.
    shifted: float = 0  # Multiply-adds in a plain loop.
    ragged: float = 0  # Multiplied into outputs that do not fill pairs of vectors.
    rows: float = 0  # Of a product.
    copied: float = 0  # Written to scratch memory and read back.
    runs: float = 0  # The stretches that they are copied in.
    scattered: float = 0  # Added back from windows into an image.
    transposed: float = 0  # Read by a product that sums over the rows of both operands.
    transformed: float = 0  # Taken through both passes of a Winograd transform.
    streamed: float = 0  # Waited for from memory, which XLA's own convolution hides in its product.
    written: float = 0  # Results.
    spilled: float = 0  # Scratch values of an image that alone is too large.
    weights: float = 0  # Read, in each call.
    rearranged: float = 0  # Flipped, or sorted by the phase of a stride.
    loops: float = 0  # Started, in each call.
    flipped: float = 0  # A transposed convolution's weights, to be those of a strided one.
    # XLA's own convolution is YNNPACK's, or Eigen's for narrow layers, sequences and odd shapes.
    wide_taps: float = 0  # Pixels that it looks up.
    wide_reads: float = 0  # Their values.
    narrow_taps: float = 0
    narrow_ragged: float = 0
    spread_taps: float = 0  # Pixels that it adds to, when transposed.
    spread_values: float = 0

    @property
    def cost(self) -> float:
        return sum(count * rate for count, rate in zip(self, _RATES, strict=True))


# In the time that a large matrix product takes per FLOP, fitted to timings of every method.
_RATES = Work(
    flops=1,
    tile_flops=0.8,
    shifted=5.5,
    ragged=3,
    rows=210,
    copied=41,
    runs=190,
    scattered=45,
    transposed=23,
    transformed=103,
    streamed=100,
    written=30,
    spilled=500,
    weights=59,
    rearranged=43,
    loops=6.4e5,
    flipped=220,
    wide_taps=410,
    wide_reads=27,
    narrow_taps=340,
    narrow_ragged=35,
    spread_taps=430,
    spread_values=147,
)
