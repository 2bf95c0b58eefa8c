"""The logits of the same CNNs for one batch, from a NumPy array to a NumPy array."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measure import Workload, measure
from benchmarks.workloads import _builders
from benchmarks.workloads._networks import NETWORKS


def with_jaxdl(network, x, exported=False):
    import jaxdl

    model, variables = _builders.in_jaxdl(network)
    loss = jaxdl.losses.softmax_cross_entropy_with_integer_labels
    data = x, np.zeros(len(x), int)
    options = {"epochs": 0, "optimizer": jaxdl.optim.sgd(0.0)}  # No moments, to count as memory.
    trained = jaxdl.fit(model, data, loss=loss, batch_size=len(x), variables=variables, **options)
    if exported:
        with tempfile.TemporaryDirectory() as folder:
            trained.export(Path(folder, "model"))
            trained = jaxdl.load(Path(folder, "model"))
    return measure(partial(trained.predict, x))


def with_jit(build, network, x):
    import jax

    model, variables = build(network)
    apply = partial(jax.jit(model.apply), jax.device_put(variables))
    return measure(lambda: np.asarray(apply(x)))


def with_torch(network, x, compiled=False):
    import torch

    model, as_input = _builders.in_torch(network)
    model, x = torch.compile(model) if compiled else model, as_input(x)
    with torch.inference_mode():
        return measure(lambda: model(x).numpy(force=True))


def run(contender, network, batch_size):
    return contender(network, network.images(batch_size))


CONTENDERS = {
    "jaxdl predict": with_jaxdl,
    "jaxdl export": partial(with_jaxdl, exported=True),
    "jaxdl apply": partial(with_jit, _builders.in_jaxdl),
    "Flax": partial(with_jit, _builders.in_flax),
    "PyTorch": with_torch,
    "PyTorch compiled": partial(with_torch, compiled=True),
}
WORKLOADS = {
    f"{name}_predict_{batch_size}": Workload(
        f"{network.description}; the logits for a batch of {batch_size}",
        {label: partial(run, each, network, batch_size) for label, each in CONTENDERS.items()},
        flops=batch_size * network.flops(),
    )
    for name, network in NETWORKS.items()
    for batch_size in (1, 64)
}
