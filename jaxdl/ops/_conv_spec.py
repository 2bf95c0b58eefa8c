"""Everything static about one channels-last convolution."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from jaxdl.ops._geometry import Axes, Axis


class Role(enum.IntEnum):
    """The three arrays of a convolution. Any two give the third, or its gradient."""

    INPUT = 0
    KERNEL = 1
    OUTPUT = 2

    @property
    def operands(self) -> list[Role]:
        return [role for role in Role if role != self]


class ConvSpec(NamedTuple):
    axes: Axes  # Their sizes count the holes that `input_dilation` makes.
    input_dilation: tuple[int, ...]
    inputs: int
    outputs: int
    groups: int
    precision: Any
    output_dtype: Any
    differentiated: bool = False  # Whether the kernel's gradient is taken too.

    @classmethod
    def from_lax(
        cls, x: Sequence[int], kernel: Sequence[int], dtype: Any, params: Mapping[str, Any]
    ) -> Self:
        """From channels-last shapes and the parameters of lax's primitive."""
        holes = params["lhs_dilation"]
        sizes = [(size - 1) * step + 1 for size, step in zip(x[1:-1], holes, strict=True)]
        steps = zip(params["window_strides"], params["rhs_dilation"], strict=True)
        axes = tuple(
            Axis(size, taps, *step, *map(int, padding))
            for size, taps, step, padding in zip(
                sizes, kernel[:-2], steps, params["padding"], strict=True
            )
        )
        groups, precision = params["feature_group_count"], params["precision"]
        return cls(axes, holes, x[-1], kernel[-1], groups, precision, dtype)

    @property
    def long_axis(self) -> int:
        """Of two: the rows, unless they are only the axis that was added to a sequence."""
        return int(self.axes[0] == Axis(1, 1))

    @property
    def mirror(self) -> ConvSpec:
        """With the kernel flipped, its input gradient is this convolution, if this has no stride.

        The holes in this one's input become its stride.
        """
        steps = zip(self.axes, self.input_dilation, strict=True)
        axes = tuple(axis.reversed()._replace(stride=step) for axis, step in steps)
        ones = (1,) * len(axes)
        return self._replace(
            axes=axes, input_dilation=ones, inputs=self.outputs, outputs=self.inputs
        )

    def shape(self, role: Role, batch: int) -> tuple[int, ...]:
        if role == Role.KERNEL:
            return (*(axis.taps for axis in self.axes), self.inputs // self.groups, self.outputs)
        if role == Role.OUTPUT:
            return (batch, *(axis.windows for axis in self.axes), self.outputs)
        pairs = zip(self.axes, self.input_dilation, strict=True)
        return (batch, *((axis.size - 1) // step + 1 for axis, step in pairs), self.inputs)
