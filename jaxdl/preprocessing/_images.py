"""Resizing, cropping and scaling images as pretrained networks expect."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from PIL import Image, ImageOps

from jaxdl.preprocessing._saving import Preprocessor

_FILTERS = ("nearest", "bilinear", "bicubic", "lanczos")


@dataclasses.dataclass(frozen=True)
class ImagePreprocessor(Preprocessor):
    """timm's evaluation transform: resize the shorter side, crop the centre, and standardize.

    It needs no fitting. The defaults are ImageNet's statistics.

    Attributes:
        size: The height and width of the result.
        crop_fraction: How much of the shorter side the crop keeps.
        mean: For red, green and blue, in units of full intensity. Likewise `std`.

    >>> ImagePreprocessor(size=8).transform([np.zeros((30, 40), "uint8")]).shape
    (1, 8, 8, 3)
    """

    size: int = 224
    crop_fraction: float = 0.875
    interpolation: str = "bicubic"
    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)

    def __post_init__(self) -> None:
        if self.size < 1 or not 0 < self.crop_fraction <= 1 or self.interpolation not in _FILTERS:
            raise ValueError(
                f"{self}: size must be positive, crop_fraction in (0, 1], and interpolation one "
                f"of {_FILTERS}."
            )
        if max(np.max(self.mean), np.max(self.std)) > 1 or np.min(self.std) <= 0:
            raise ValueError(
                f"{self}: mean and std are for values from 0 to 1. Divide them by 255."
            )
        for name in ("mean", "std"):
            object.__setattr__(self, name, tuple(np.broadcast_to(getattr(self, name), 3).tolist()))

    def transform(self, x: Any) -> np.ndarray:
        """Float32 (images, size, size, 3), from a batch or a list of images of any sizes.

        An image is a Pillow image, or a grey, RGB or RGBA array with channels last that holds
        integers from 0 to 255 or floats from 0 to 1.
        """
        if isinstance(x, Image.Image) or (getattr(x, "ndim", 0) == 3 and x.shape[-1] <= 4):
            raise ValueError("ImagePreprocessor takes several images. For one, pass [image].")
        result = np.empty((len(x), self.size, self.size, 3), np.float32)
        for number, image in enumerate(x):
            if isinstance(image, Image.Image):
                image = ImageOps.exif_transpose(image)
            else:
                image = Image.fromarray(_as_bytes(np.asarray(image), number))
            if image.mode.startswith(("I", "F")):  # Pillow would clip these to 255.
                image = Image.fromarray(_as_bytes(np.asarray(image), number))
            result[number] = np.asarray(self._crop(image.convert("RGB")))
        result -= 255 * np.array(self.mean, np.float32)
        result /= 255 * np.array(self.std, np.float32)
        return result

    def _crop(self, image: Image.Image) -> Image.Image:
        shorter = int(self.size / self.crop_fraction)
        width, height = sides = [side * shorter // min(image.size) for side in image.size]
        image = image.resize((width, height), Image.Resampling[self.interpolation.upper()])
        left, top = (round((side - self.size) / 2) for side in sides)
        return image.crop((left, top, left + self.size, top + self.size))

    def _state(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)


def _as_bytes(image: np.ndarray, number: int) -> np.ndarray:
    if image.shape[2:] not in [(), (1,), (3,), (4,)] or image.ndim < 2 or not image.size:
        raise ValueError(
            f"ImagePreprocessor: image {number} must be (height, width) or (height, width, "
            f"channels) with 1, 3 or 4 channels, got {image.shape}."
        )
    if image.dtype != np.uint8:
        most = 255 if image.dtype.kind in "iu" else 1
        if not (image.min() >= 0 and image.max() <= most):
            raise ValueError(
                f"ImagePreprocessor: image {number} is {image.dtype}, so its values must be from 0 "
                f"to {most}, got {image.min()} to {image.max()}. Pass unscaled images as uint8."
            )
        image = np.rint(image * (255 / most)).astype(np.uint8)
    return image[..., 0] if image.shape[2:] == (1,) else image
