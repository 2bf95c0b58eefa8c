"""White blood cells, by Xin Zheng, Yong Wang, Guoyou Wang and Jianguo Liu, 2018 (GPL-3.0)."""

import io

import numpy as np
from PIL import Image

from jaxdl.datasets._download import read_all

_COMMIT = "56e0b0aac0f6111b05c5699e2d8e97911a9611fe"
_URL = f"https://github.com/zxaoyou/segmentation_WBC/archive/{_COMMIT}.zip"
_CHECKSUM = "d189b1e3a5b9e8f50c922f8faed0b76a8a09c839c1e927740bf27d63de881684"
_COUNT = 300

type Split = tuple[np.ndarray, np.ndarray]


def blood_cells(size: int = 120) -> tuple[Split, Split]:
    """(images, masks) for 240 training and 60 test micrographs. Every fifth is a test image.

    The images are uint8 RGB, resized to `size` x `size`; the largest are 120x120. In a mask, 0 is
    the background, 1 the cytoplasm and 2 the nucleus.
    """
    names = [f"dataset1/{n:03}.{kind}" for kind in ("bmp", "png") for n in range(1, _COUNT + 1)]
    files = read_all("blood_cells", names, _CHECKSUM, _URL)

    def decode(files: list[bytes], method: Image.Resampling) -> np.ndarray:
        pictures = (Image.open(io.BytesIO(file)).resize((size, size), method) for file in files)
        return np.stack(list(map(np.asarray, pictures)))

    images = decode(files[:_COUNT], Image.Resampling.BILINEAR)
    masks = (decode(files[_COUNT:], Image.Resampling.NEAREST) // 127).astype(np.int32)
    test = np.arange(_COUNT) % 5 == 4
    return (images[~test], masks[~test]), (images[test], masks[test])
