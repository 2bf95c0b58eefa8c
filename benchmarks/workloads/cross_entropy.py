"""Mean cross-entropy with label smoothing of 0.1, and its gradient."""

from functools import partial

import numpy as np

from benchmarks.measure import Workload, flat, measure
from benchmarks.workloads._loops import torch_device


def data(rows, classes):
    rng = np.random.default_rng(0)
    return rng.standard_normal((rows, classes), np.float32), rng.integers(0, classes, rows)


def numbers(result):
    value, gradient = (np.asarray(each) for each in result)
    return flat(value / 10, gradient[:8, :8] / np.abs(gradient[:8, :8]).max())


def with_jax(library, rows, classes):
    import jax
    import optax

    from jaxdl import losses

    def loss(logits, labels):
        if library == "jaxdl":
            return losses.softmax_cross_entropy_with_integer_labels(
                logits, labels, label_smoothing=0.1
            ).mean()
        targets = optax.smooth_labels(jax.nn.one_hot(labels, classes), 0.1)
        return optax.softmax_cross_entropy(logits, targets).mean()

    function, args = jax.jit(jax.value_and_grad(loss)), jax.device_put(data(rows, classes))
    return measure(lambda: jax.block_until_ready(function(*args)), check=numbers)


def with_torch(rows, classes, compiled=False):
    import torch

    logits, labels = (torch.tensor(array, device=torch_device()) for array in data(rows, classes))
    logits.requires_grad_()

    def loss(logits, labels):
        return torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1)

    function = torch.compile(loss) if compiled else loss

    def run():
        value = function(logits, labels)
        (gradient,) = torch.autograd.grad(value, logits)
        return value.item(), gradient[:8, :8].cpu().numpy()

    return measure(run, check=numbers)


WORKLOADS = {
    f"cross_entropy_{rows}x{classes}": Workload(
        f"smoothed cross-entropy and its gradient, {rows:,} rows of {classes:,} classes",
        {
            "jaxdl": partial(with_jax, "jaxdl", rows, classes),
            "optax": partial(with_jax, "optax", rows, classes),
            "PyTorch": partial(with_torch, rows, classes),
            "PyTorch compiled": partial(with_torch, rows, classes, compiled=True),
        },
        bytes=2 * 4 * rows * classes,
    )
    for rows, classes in [(4096, 1000), (512, 32000), (65536, 10)]
}
