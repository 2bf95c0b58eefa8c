"""Other public features, each at a small size and at ten times a usual one.

There is no peer. The figures show whether time and memory grow faster than the job.
"""

import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

from benchmarks.measure import Workload, measure


def texts(rows):
    from jaxdl.preprocessing import TextEncoder

    words = np.char.add("w", (np.random.default_rng(0).zipf(1.2, (rows, 12)) % 50_000).astype(str))
    lines = list(map(" ".join, words))
    return lambda: TextEncoder().fit_transform(lines)


def table(rows):
    from jaxdl.preprocessing import TabularEncoder

    rng = np.random.default_rng(0)
    columns = {"n": rng.random(rows), "a": rng.integers(0, 10**9, rows), "b": rng.zipf(2, rows)}
    encoder = partial(TabularEncoder, ["n"], ["a", "b"], [("n", "b")], hashed={"a": 10**6})
    return lambda: encoder().fit_transform(columns)


def images(rows):
    from jaxdl.preprocessing import ImagePreprocessor

    photos = np.random.default_rng(0).integers(0, 256, (rows, 375, 500, 3), np.uint8)
    return lambda: ImagePreprocessor().transform(photos)


def metrics(rows):
    from jaxdl.metrics import F1, Accuracy, LogLoss

    rng = np.random.default_rng(0)
    logits, labels = rng.standard_normal((rows, 10), "f"), rng.integers(0, 10, rows)
    return lambda: [metric(logits, labels) for metric in (Accuracy(), F1(), LogLoss())]


def _regression(rows, width=100, **options):
    import jaxdl

    x = np.random.default_rng(0).standard_normal((rows, 100), "f")
    model, loss = jaxdl.models.MLP(hidden=(width,)), jaxdl.losses.squared_error
    return x, jaxdl.fit(model, (x[:32], x[:32, 0]), loss=loss, verbose=False, **options)


def predict(rows):
    x, trained = _regression(rows)
    return partial(trained.predict, x)


def exported(rows):
    import jaxdl

    x, trained = _regression(rows)
    with tempfile.TemporaryDirectory() as folder:
        trained.export(f"{folder}/model")
        return partial(jaxdl.load(f"{folder}/model").predict, x)


def checkpoints(parameters):
    def run():
        with tempfile.TemporaryDirectory() as folder:
            for epochs in (1, 2):
                _regression(32, parameters // 100, epochs=epochs, checkpoint_dir=folder)

    return run


def nnx_hook(rows, tuned=True):
    import jax
    from flax import nnx

    from jaxdl import ops

    hook = {"conv_general_dilated": ops.conv_general_dilated} if tuned else {}
    layer = nnx.Conv(64, 64, (3, 3), rngs=nnx.Rngs(0), **hook)
    x = jax.device_put(np.random.default_rng(0).standard_normal((rows, 16, 16, 64), "f"))
    gradient = nnx.jit(nnx.grad(lambda layer, x: (layer(x) ** 2).mean()))
    return lambda: jax.block_until_ready(gradient(layer, x))


def importing(statement):
    return partial(subprocess.run, [sys.executable, "-c", statement], check=True)


def timed(feature, *args):
    return measure(feature(*args), check=lambda _: [])


def sized(description, feature, usual, unit="rows"):
    sizes = (max(1, usual // 100), usual, 10 * usual)
    return Workload(
        description, {f"jaxdl, {n:,} {unit}": partial(timed, feature, n) for n in sizes}
    )


WORKLOADS = {
    "text_encoder": sized("`TextEncoder.fit_transform`, 12 words a row", texts, 50_000),
    "tabular_encoder": sized(
        "`TabularEncoder.fit_transform` with a hash and a cross", table, 300_000
    ),
    "image_preprocessor": sized("`ImagePreprocessor` on 500x375 photos", images, 32),
    "metrics": sized("accuracy, F1 and log loss of 10 classes", metrics, 100_000),
    "predict": sized("`predict` of an MLP", predict, 100_000),
    "export": sized("`predict` of its loaded export", exported, 100_000),
    "checkpoints": sized(
        "`fit` with a checkpoint, then its resumption, compilation included",
        checkpoints,
        10**6,
        "weights",
    ),
    "nnx_hook": Workload(
        "the gradient of a 3x3 `nnx.Conv` of 64 channels on 16x16",
        {
            f"{name}, {rows} rows": partial(timed, nnx_hook, rows, name == "jaxdl")
            for rows in (32, 320)
            for name in ("jaxdl", "lax")
        },
    ),
    "import": Workload(
        "starting Python and importing",
        {
            statement: partial(timed, importing, statement)
            for statement in (
                "import flax.linen, optax",
                "import jaxdl.losses",
                "import jaxdl.search",
            )
        },
    ),
}
