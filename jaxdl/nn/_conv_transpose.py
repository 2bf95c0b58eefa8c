"""Transposed convolution. Flax's layer has no hook for the kernel, so its call is replaced."""

import jax.numpy as jnp
import numpy as np
from flax import linen
from flax.linen.linear import canonicalize_padding
from jax import Array, lax

from jaxdl import ops


class ConvTranspose(linen.ConvTranspose):
    """`flax.linen.ConvTranspose` on `ops.conv_transpose`: the same arguments and variables.

    >>> import jax
    >>> layer = ConvTranspose(3, (4, 4), strides=(2, 2))
    >>> layer.init_with_output(jax.random.key(0), jnp.ones((1, 5, 5, 2)))[0].shape
    (1, 10, 10, 3)
    """

    @linen.compact
    def __call__(self, inputs: Array) -> Array:
        window = np.atleast_1d(self.kernel_size).tolist()
        strides, dilation = (
            np.broadcast_to(1 if steps is None else steps, len(window)).tolist()
            for steps in (self.strides, self.kernel_dilation)
        )
        channels = (inputs.shape[-1], self.features)
        shape = (*window, *(channels[::-1] if self.transpose_kernel else channels))
        kernel = self.param("kernel", self.kernel_init, shape, self.param_dtype)
        if self.mask is not None:
            if self.mask.shape != shape:
                raise ValueError(f"ConvTranspose: mask {self.mask.shape} must be {shape}.")
            kernel *= self.mask
        bias = None
        if self.use_bias:
            bias = self.param("bias", self.bias_init, (self.features,), self.param_dtype)
        x, kernel, bias = self.promote_dtype(inputs, kernel, bias, dtype=self.dtype)
        assert x is not None
        assert kernel is not None

        batch_shape = inputs.shape[: -len(window) - 1]
        images = lax.collapse(x, 0, len(batch_shape))
        padding = canonicalize_padding(self.padding, len(window))
        y = ops.conv_transpose(
            images,
            kernel,
            strides,
            "VALID" if padding == "CIRCULAR" else padding,
            dilation,
            transpose_kernel=self.transpose_kernel,
            precision=self.precision,
            preferred_element_type=self.preferred_element_type,
        )
        if padding == "CIRCULAR":
            for axis, stride in enumerate(strides, start=1):
                y = self._wrap(y, axis, images.shape[axis] * stride)
        y = y.reshape(batch_shape + y.shape[1:])
        return y if bias is None else y + lax.broadcast_to_rank(bias, y.ndim)

    @linen.nowrap
    def _wrap(self, y: Array, axis: int, period: int) -> Array:
        """Folds what overhangs the central `period` entries back onto them."""
        overhang = y.shape[axis] - period
        before = -((overhang + self.transpose_kernel) // 2) % period
        widths = [(0, 0)] * y.ndim
        widths[axis] = (before, -(before + y.shape[axis]) % period)
        y = jnp.pad(y, widths)
        periods = y.shape[axis] // period
        return y.reshape(*y.shape[:axis], periods, period, *y.shape[axis + 1 :]).sum(axis)
