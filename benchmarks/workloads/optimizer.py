"""One Adam update, applied to the parameters."""

from functools import partial

import numpy as np

from benchmarks.measure import Workload, flat, measure
from benchmarks.workloads._loops import torch_device


def arrays(count, size):
    rng = np.random.default_rng(0)
    return [[rng.standard_normal(size, np.float32) for _ in range(count)] for _ in range(2)]


def with_jax(library, count, size, jit):
    import jax
    import optax

    from jaxdl import optim

    module = optim if library == "jaxdl" else optax
    optimizer = module.adam(0.1)
    params, grads = jax.device_put(arrays(count, size))
    state = params, optimizer.init(params)

    def step(state, grads):
        updates, opt_state = optimizer.update(grads, state[1], state[0])
        return module.apply_updates(state[0], updates), opt_state

    step = jax.jit(step, donate_argnums=0) if jit else step

    def run():
        nonlocal state
        state = jax.block_until_ready(step(state, grads))
        return state[0][-1]

    return measure(run)


def with_torch(count, size):
    import torch

    params, grads = (
        [torch.tensor(a, device=torch_device()) for a in x] for x in arrays(count, size)
    )
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad
    optimizer = torch.optim.Adam(params, 0.1, fused=True)

    def run():
        optimizer.step()
        return params[-1][:64].cpu()

    return measure(run, check=lambda values: flat(values.numpy()))


def workload(description, count, size, jit):
    contenders = {name: partial(with_jax, name, count, size, jit) for name in ("jaxdl", "optax")}
    contenders["PyTorch"] = partial(with_torch, count, size)
    return Workload(
        description, contenders, bytes=7 * 4 * count * size
    )  # Four read, three written.


WORKLOADS = {
    "adam_large": workload(
        "an Adam update under `jit`, 4 tensors of 6M values", 4, 6_000_000, True
    ),
    "adam_small": workload("an Adam update under `jit`, 300 tensors of 1,024", 300, 1024, True),
    "adam_eager": workload("an Adam update without `jit`, 300 tensors of 1,024", 300, 1024, False),
}
