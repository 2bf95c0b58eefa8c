"""NASNet's cells (Zoph et al., 2018): described by data, and built from that description."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax.numpy as jnp
from flax import linen
from flax.typing import Dtype
from jax import Array, lax

from jaxdl import nn
from jaxdl.nn._blocks import block_norm, he_normal

EPSILON = 1e-3


@dataclasses.dataclass(frozen=True)
class Cell:
    """A small graph. State 0 is the output before last, 1 is the last, and each block adds one.

    Attributes:
        blocks: Each is (state, operation, state, operation), and adds the two results.
        outputs: The states to concatenate. By default, the blocks that no other reads.

    >>> Cell([(0, "sep3", 1, "identity"), (2, "max", 1, "sep5"), (0, "avg", 0, "conv1")]).outputs
    (3, 4)
    """

    blocks: Sequence[tuple[int, str, int, str]]
    outputs: Sequence[int] = ()

    OPERATIONS: ClassVar = ("identity", "avg", "max", "conv1", "conv3", "sep3", "sep5", "sep7")

    def __post_init__(self) -> None:
        blocks, states = tuple(map(tuple, self.blocks)), len(self.blocks) + 2
        for state, block in enumerate(blocks, start=2):
            reads_earlier = len(block) == 4 and {*block[::2]} <= {*range(state)}
            if not (reads_earlier and {*block[1::2]} <= {*self.OPERATIONS}):
                raise ValueError(
                    f"Cell: block {block} must be (state, operation, state, operation), with "
                    f"states below {state} and operations from {self.OPERATIONS}."
                )
        read = {state for block in blocks for state in block[::2]}
        outputs = tuple(self.outputs or (state for state in range(2, states) if state not in read))
        if not outputs or not {*outputs} <= {*range(states)}:
            raise ValueError(f"Cell: outputs must be some of the {states} states, got {outputs}.")
        object.__setattr__(self, "blocks", blocks)
        object.__setattr__(self, "outputs", outputs)


class CellLayer(linen.Module):
    """A `Cell` whose states have `features` channels. Operations on its inputs take the stride."""

    cell: Cell
    features: int
    strides: int = 1
    last_strides: int = 1  # Of the cell before, by which `earlier` is larger than `last`.
    dtype: Dtype | None = None

    @linen.compact
    def __call__(self, earlier: Array | None, last: Array, train: bool = False) -> Array:
        used = {*self.cell.outputs, *(state for block in self.cell.blocks for state in block[::2])}
        states: list[Any] = [last, None]
        if earlier is not None and 0 in used:
            states[0] = self._project(earlier, self.last_strides, train)
        if 1 in used:
            states[1] = self._project(last, 1, train)

        def apply(state: int, operation: str) -> Array:
            return self._operate(states[state], operation, self.strides if state < 2 else 1, train)

        for block in self.cell.blocks:
            states.append(apply(*block[:2]) + apply(*block[2:]))
        return jnp.concatenate([apply(state, "identity") for state in self.cell.outputs], -1)

    @linen.nowrap
    def _operate(self, x: Array, operation: str, stride: int, train: bool) -> Array:
        if operation.startswith("conv"):
            return self._conv(x, int(operation[-1]), stride, train)
        if operation.startswith("sep"):
            options: dict[str, Any] = {"use_bias": False, "kernel_init": he_normal}
            for step in (stride, 1):
                window = (int(operation[-1]),) * 2
                x = nn.SeparableConv(self.features, window, step, dtype=self.dtype, **options)(
                    linen.relu(x)
                )
                x = block_norm(train, self.dtype, epsilon=EPSILON)(x)
            return x
        if operation != "identity":
            x, stride = _pool(x, operation, stride), 1
        fits = stride == 1 and x.shape[-1] == self.features
        return x if fits else self._project(x, stride, train)

    @linen.nowrap
    def _project(self, x: Array, stride: int, train: bool) -> Array:
        if stride == 1:
            return self._conv(x, 1, 1, train)
        return nn.FactorizedReduction(self.features, stride, EPSILON, self.dtype)(x, train)

    @linen.nowrap
    def _conv(self, x: Array, size: int, stride: int, train: bool) -> Array:
        options: dict[str, Any] = {"activation": None, "epsilon": EPSILON, "dtype": self.dtype}
        return nn.ConvBlock(self.features, size, stride, **options)(linen.relu(x), train)


def _pool(x: Array, operation: str, stride: int) -> Array:
    padding, window = "SAME", ((3, 3), (stride, stride))
    if stride > 1:  # As in Keras's NASNet, a strided pool takes its padding for real zeros.
        widths = lax.padtype_to_pads(x.shape[1:3], *window, padding)
        x, padding = jnp.pad(x, [(0, 0), *widths, (0, 0)]), "VALID"
    if operation == "max":
        return nn.max_pool(x, *window, padding)
    return nn.avg_pool(x, *window, padding, count_include_pad=False)
