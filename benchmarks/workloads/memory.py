"""One epoch over a stream that is never held whole. The figure to read is the peak memory."""

from functools import partial

import numpy as np

from benchmarks.measure import Stopwatch, Workload


def run(rows):
    from jaxdl import fit, losses, models

    rng = np.random.default_rng(0)
    stream = ((rng.random((256, 1024), "f"), rng.integers(0, 2, 256)) for _ in range(rows // 256))
    watch = Stopwatch(rows // 256)
    watch.lap()
    loss = losses.sigmoid_binary_cross_entropy
    trained = fit(models.MLP(), stream, loss=loss, metrics=["accuracy"], verbose=False)
    watch.lap()
    return watch.measurement(trained.history["accuracy"])


WORKLOADS = {
    "stream_memory": Workload(
        "an MLP on a stream of 4 KB rows; one step, compilation included",
        {f"jaxdl, {rows:,} rows": partial(run, rows) for rows in (51_200, 512_000)},
        tolerance=0.05,
    )
}
