"""Times the libraries and cases read from standard input, and prints a line of JSON for each."""

import json
import sys
import time
from functools import lru_cache, partial

import numpy as np

from benchmarks.sweep.cases import Case
from benchmarks.workloads._loops import torch_device

SECONDS = 0.04


def with_jax(tuned, case, x, weights):
    import jax
    from flax import linen
    from jax import lax

    from jaxdl import nn, ops

    rank, padding = len(case.size), [(taps // 2,) * 2 for taps in case.kernel]
    strides, spatial = (case.stride,) * rank, "HW"[:rank]

    def forward(x, weights):
        layers = nn if tuned else linen
        if case.op == "batch_norm":
            stats = {"mean": 0 * weights, "var": 0 * weights}
            variables = {"params": {"scale": weights, "bias": weights}, "batch_stats": stats}
            return layers.BatchNorm(False).apply(variables, x, mutable="batch_stats")[0]
        if "pool" in case.op:
            return getattr(layers, case.op)(x, case.kernel, strides, padding)
        steps = ((1,) * rank, padding, strides) if case.op == "transposed" else (strides, padding)
        return (ops if tuned else lax).conv_general_dilated(
            x,
            weights,
            *steps,
            dimension_numbers=(f"N{spatial}C", f"{spatial}IO", f"N{spatial}C"),
            feature_group_count=case.inputs if case.op == "depthwise" else 1,
        )

    def both(x, weights, dy):
        y, backward = jax.vjp(forward, x, weights)
        return backward(dy)[::-1], y

    args = jax.device_put((x, weights))
    alone, together = partial(jax.jit(forward), *args), jax.jit(both)
    y = alone()

    def input_gradient():
        (_, dx), _ = jax.block_until_ready(together(*args, y))
        return dx

    return (lambda: alone().block_until_ready()), input_gradient


def with_torch(case, x, weights):
    import torch
    from torch.nn import functional

    rank, device = len(case.size), torch_device()
    x, weights = torch.from_numpy(x).movedim(-1, 1).to(device), torch.from_numpy(weights)
    padding = [taps // 2 for taps in case.kernel]
    if case.op == "transposed":
        weights = weights.flip(list(range(rank))).movedim((-2, -1), (0, 1))
        padding = [taps - 1 - low for taps, low in zip(case.kernel, padding, strict=True)]
    elif weights.ndim > 1:
        weights = weights.movedim((-1, -2), (0, 1))
    layout = torch.channels_last if weights.ndim == 4 else torch.contiguous_format
    weights = weights.to(device).contiguous(memory_format=layout).requires_grad_()
    x.requires_grad_()

    def forward():
        if case.op == "batch_norm":
            return functional.batch_norm(x, None, None, weights, weights, training=True)
        if "pool" in case.op:
            return getattr(functional, f"{case.op}{rank}d")(x, case.kernel, case.stride, padding)
        name = f"conv_transpose{rank}d" if case.op == "transposed" else f"conv{rank}d"
        groups = case.inputs if case.op == "depthwise" else 1
        return getattr(functional, name)(x, weights, None, case.stride, padding, groups=groups)

    def finished(result):
        if device.type != "cpu":
            torch.accelerator.synchronize()
        return result.movedim(1, -1)

    y = forward().detach()
    gradients = partial(torch.autograd.grad, inputs=[x, weights], grad_outputs=y, allow_unused=True)
    return torch.no_grad()(lambda: finished(forward())), lambda: finished(gradients(forward())[0])


def timed(run):
    """The median in milliseconds."""
    marks = [time.perf_counter()]
    while len(marks) < 4 or marks[-1] - marks[0] < SECONDS:
        run()
        marks.append(time.perf_counter())
    return 1e3 * np.median(np.diff(marks))


LIBRARIES = {
    "jaxdl": partial(with_jax, True),
    "lax": partial(with_jax, False),
    "PyTorch": with_torch,
}


@lru_cache(2)  # A case comes again in each round.
def passes(line):
    """Each as a function, with its result's root mean square for comparing libraries."""
    library, fields = json.loads(line)
    case = Case(*(tuple(each) if isinstance(each, list) else each for each in fields))
    rng = np.random.default_rng(0)
    arrays = (rng.standard_normal(shape, "f") for shape in (case.input_shape, case.weight_shape))
    return [(run, float((run() ** 2).mean() ** 0.5)) for run in LIBRARIES[library](case, *arrays)]


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps([(timed(run), check) for run, check in passes(line)]), flush=True)
