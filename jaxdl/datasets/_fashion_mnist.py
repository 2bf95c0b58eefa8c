"""Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando (MIT licence)."""

import numpy as np

from jaxdl.datasets._download import read

_URL = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_CHECKSUMS = {
    "train-images-idx3": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "train-labels-idx1": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "t10k-images-idx3": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "t10k-labels-idx1": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
}

type Split = tuple[np.ndarray, np.ndarray]


def fashion_mnist() -> tuple[Split, Split]:
    """(images, labels) for 60,000 training and 10,000 test pictures of clothes in 10 classes.

    The images are uint8, of shape (rows, 28, 28, 1).
    """
    train, test = (
        (
            _read(f"{split}-images-idx3", header=16).reshape(-1, 28, 28, 1),
            _read(f"{split}-labels-idx1", header=8).astype(np.int32),
        )
        for split in ("train", "t10k")
    )
    return train, test


def _read(name: str, header: int) -> np.ndarray:
    file = f"{name}-ubyte.gz"
    content = read("fashion-mnist", file, _CHECKSUMS[name], _URL + file)
    return np.frombuffer(content, np.uint8, offset=header).copy()
