"""NASNet (Zoph, Vasudevan, Shlens and Le, 2018)."""

from flax import linen
from jax import Array

from jaxdl import nn
from jaxdl.models._cell import EPSILON, Cell, CellLayer
from jaxdl.models._image_model import ImageModel

_NORMAL_A = Cell(
    [
        (1, "sep5", 0, "sep3"),
        (0, "sep5", 0, "sep3"),
        (1, "avg", 0, "identity"),
        (0, "avg", 0, "avg"),
        (1, "sep3", 1, "identity"),
    ],
    outputs=(0, 2, 3, 4, 5, 6),
)
_REDUCTION_A = Cell(
    [
        (1, "sep5", 0, "sep7"),
        (1, "max", 0, "sep7"),
        (1, "avg", 0, "sep5"),
        (2, "avg", 3, "identity"),
        (2, "sep3", 1, "max"),
    ],
    outputs=(3, 4, 5, 6),
)


class NASNetMobile(ImageModel):
    """NASNet-A (4 @ 1056), with no auxiliary head. Other cells give other NASNets.

    Attributes:
        normal: The `Cell` that keeps the size.
        reduction: The `Cell` that halves it, between the stages.
        blocks: The number of normal cells in each stage.
        features: The channels of a state in the first stage. Each later stage doubles them.
        small_stem: One 3x3 convolution, for small images, in place of a strided one and two
            reduction cells.
    """

    normal: Cell = _NORMAL_A
    reduction: Cell = _REDUCTION_A
    blocks: tuple[int, ...] = (4, 4, 4)
    features: int = 44
    small_stem: bool = False

    smallest = 3

    @linen.nowrap
    def _body(self, x: Array, train: bool) -> Array:
        window = (3, 1, "SAME") if self.small_stem else (3, 2, "VALID")
        stem = nn.ConvBlock(self._scaled(32), *window, 1, None, EPSILON, self.dtype, name="stem")
        earlier, x = None, stem(x, train)
        cells = [] if self.small_stem else [(self.reduction, -2, 2), (self.reduction, -1, 2)]
        for stage, count in enumerate(self.blocks):
            cells += [(self.reduction, stage, 2)] * (stage > 0) + [(self.normal, stage, 1)] * count
        last_stride = 1
        for cell, stage, stride in cells:
            features = self._scaled(self.features * 2**stage)
            layer = CellLayer(cell, features, stride, last_stride, self.dtype)
            earlier, x, last_stride = x, layer(earlier, x, train), stride
        return linen.relu(x).mean((1, 2))
