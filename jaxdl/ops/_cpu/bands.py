"""Running a convolution on one band of an image at a time, if even one image is too large."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxdl.ops._conv_spec import ConvSpec, Role
from jaxdl.ops._cpu.loops import stored
from jaxdl.ops._primitive import vary_like

# Lines outside the image read as padding, and are not written.
_OUTSIDE: dict[str, Any] = {"mode": "fill", "wrap_negative_indices": False}


@dataclasses.dataclass(frozen=True)
class Bands:
    """Of the 2-D convolution `whole`, each with this many `windows` along its long axis."""

    whole: ConvSpec
    windows: int

    @property
    def count(self) -> int:
        return -(-self.whole.axes[self.whole.long_axis].windows // self.windows)

    @property
    def spec(self) -> ConvSpec:
        """The convolution of one band, which comes with its padding and shares no work."""
        axes, long = list(self.whole.axes), self.whole.long_axis
        size = (self.windows - 1) * axes[long].stride + axes[long].span
        axes[long] = axes[long]._replace(size=size, low=0, high=0)
        return self.whole._replace(axes=tuple(axes), differentiated=False)

    def run(
        self, f: Callable[..., Sequence[Array]], given: Mapping[Role, Array], wanted: Sequence[Role]
    ) -> list[Array]:
        """The `wanted` arrays, which `f` computes for a band from those `given`, in order."""

        def step(index: Array, totals: list[Array]) -> list[Array]:
            parts = f(*(self._read(array, role, index) for role, array in given.items()))
            return [self._add(*each, index) for each in zip(totals, parts, wanted, strict=True)]

        images = given[Role.OUTPUT if Role.OUTPUT in given else Role.INPUT]
        zero = stored(vary_like(jnp.zeros((), images.dtype), jax.typeof(images)), after=images)
        zeros = [jnp.full(self.whole.shape(role, len(images)), zero) for role in wanted]
        return lax.fori_loop(0, len(images) * self.count, step, zeros)

    def _read(self, array: Array, role: Role, index: Array) -> Array:
        if role == Role.KERNEL:
            return array
        lines = self._as_lines(array).at[self._place(role, index)].get(fill_value=0, **_OUTSIDE)
        return stored(lines).reshape(self.spec.shape(role, 1))

    def _add(self, total: Array, part: Array, role: Role, index: Array) -> Array:
        if role == Role.KERNEL:
            return total + part
        lines = self._as_lines(total).at[self._place(role, index)]
        return lines.add(self._as_lines(part)[0], **_OUTSIDE).reshape(total.shape)

    def _place(self, role: Role, index: Array) -> tuple[Array, Array]:
        """The image that a band is of, and its lines.

        The last band overlaps the one before it, and leaves out the outputs that they share.
        """
        long, (image, band) = self.whole.long_axis, divmod(index, self.count)
        axis, offsets = self.whole.axes[long], jnp.arange(self.spec.shape(role, 1)[1 + long])
        first = jnp.minimum(band * self.windows, axis.windows - self.windows)
        if role == Role.INPUT:
            return image, first * axis.stride - axis.low + offsets
        return image, jnp.where(first + offsets < band * self.windows, -1, first + offsets)

    def _as_lines(self, array: Array) -> Array:
        return array.reshape(len(array), array.shape[1 + self.whole.long_axis], -1)
