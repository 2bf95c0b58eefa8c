"""Random changes to a batch of images, for the `augment` option. They keep the images' type."""

import jax
import jax.numpy as jnp
from jax import Array


def random_flip(key: Array, images: Array) -> Array:
    """Mirrors each of (batch, height, width, ...) images left to right, with probability 1/2.

    The same key flips a batch of masks in the same way.

    >>> flipped = random_flip(jax.random.key(0), jnp.tile(jnp.array([1, 2]), (64, 1, 1)))
    >>> jnp.unique(flipped[:, 0], axis=0).tolist()
    [[1, 2], [2, 1]]
    """
    _check("random_flip", images)
    flip = jax.random.bernoulli(key, shape=(len(images),))
    return jnp.where(jnp.expand_dims(flip, range(1, images.ndim)), images[:, :, ::-1], images)


def random_crop(
    key: Array,
    images: Array,
    padding: int = 4,
    size: tuple[int, int] | None = None,
    fill: float = 0,
) -> Array:
    """Pads (batch, height, width, ...) images with `fill`, and cuts a random window from each.

    The window is `size`, by default that of the images. The same key crops masks in the same way.

    >>> random_crop(jax.random.key(0), jnp.ones((2, 8, 8, 3), "uint8"), 0, (6, 6)).shape
    (2, 6, 6, 3)
    """
    _check("random_crop", images)
    widths = [(0, 0), (padding, padding), (padding, padding)] + [(0, 0)] * (images.ndim - 3)
    padded = jnp.pad(images, widths, constant_values=fill)
    window = (*(size or images.shape[1:3]), *images.shape[3:])
    room = [padded.shape[1] - window[0], padded.shape[2] - window[1]]
    if min(room) < 0:
        raise ValueError(f"random_crop: size {size} exceeds the padded images, {padded.shape}.")
    corners = jax.random.randint(key, (len(images), 2), 0, jnp.array([room]) + 1)

    def crop(image: Array, corner: Array) -> Array:
        return jax.lax.dynamic_slice(image, (*corner, *[0] * (image.ndim - 2)), window)

    return jax.vmap(crop)(padded, corners)


def _check(name: str, images: Array) -> None:
    if images.ndim < 3:
        raise ValueError(f"{name} takes (batch, height, width, ...) images, got {images.shape}.")
