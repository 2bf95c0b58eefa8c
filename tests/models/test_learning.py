"""Every classifier learns from real images. FCN8s does so in examples/segmentation.py."""

import jax
import numpy as np
import optax
import pytest

from jaxdl import datasets, optim, preprocessing
from tests.models.architectures import ARCHITECTURES, small
from tests.train.problems import fit

ROWS, EPOCHS, BATCH = 4096, 2, 32


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "FCN8s"])
def test_it_learns_fashion_mnist(name):
    (x, y), _ = datasets.fashion_mnist()
    size, rows = ARCHITECTURES[name].small_size, ROWS + 1024
    x, y = np.asarray(jax.image.resize(x[:rows], (rows, size, size, 1), "bilinear")), y[:rows]
    trained = fit(
        small(name, num_classes=10),
        (x[:ROWS], y[:ROWS]),
        optimizer=optim.adam(optax.cosine_onecycle_schedule(EPOCHS * ROWS // BATCH, 3e-3)),
        preprocess=preprocessing.StandardScaler(axis=(0, 1, 2)).fit(x[:ROWS]),
        metrics=["accuracy"],
        epochs=EPOCHS,
        batch_size=BATCH,
    )
    accuracy = trained.evaluate((x[ROWS:], y[ROWS:]))["accuracy"]
    print(f"{name}: held-out accuracy {accuracy:.3f}")
    assert accuracy > 0.5  # Chance is 0.1.
