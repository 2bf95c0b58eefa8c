"""Training steps of CNNs with Adam, from the same weights on the same random images.

Contenders must agree on their initial logits and on the mean loss of the first epoch.
"""

import os
from functools import partial

import numpy as np

from benchmarks.measure import Workload, flat, measure
from benchmarks.workloads import _builders, _loops
from benchmarks.workloads._networks import NETWORKS, OTHER_SHAPES

RATE = 1e-4  # Low, so that differences in rounding do not grow over the first epoch.


def numbers(logits, loss):
    return flat(np.asarray(logits) / np.abs(np.asarray(logits)).max(), loss)


def linen_check(model, variables, network):
    import jax

    return partial(numbers, jax.jit(model.apply)(variables, network.images(2)))


def every_device():
    """A mesh in which each core of a CPU is a device."""
    import jax

    jax.config.update("jax_num_cpu_devices", os.process_cpu_count())
    return jax.make_mesh((jax.device_count(),), ("data",))


def with_jaxdl(network, own_loop=False, on_mesh=False):
    import jax

    from jaxdl import losses, optim, train

    mesh = every_device() if on_mesh else None
    model, variables = _builders.in_jaxdl(network)
    check = linen_check(model, variables, network)
    loss, optimizer = losses.softmax_cross_entropy_with_integer_labels, optim.adam(RATE)
    if own_loop:
        batches = network.batches()
        state = train.init(model, optimizer, jax.random.key(0), batches[0][0], variables=variables)
        step = jax.jit(train.make_step(model, optimizer, loss), donate_argnums=0)
        return measure(_loops.jax_epoch(step, state, batches), network.steps, check)
    options = {"loss": loss, "optimizer": optimizer, "variables": variables, "shuffle": False}
    options |= {"batch_size": network.batch_size, "mesh": mesh}
    return _loops.time_fit(model, network.data(), network.steps, check, **options)


def with_flax(network):
    import jax
    import optax

    model, variables = _builders.in_flax(network)
    check, optimizer = linen_check(model, variables, network), optax.adam(RATE)
    step = _loops.flax_step(model, optimizer, optax.softmax_cross_entropy_with_integer_labels)
    state = jax.device_put((variables, optimizer.init(variables["params"])))
    return measure(_loops.jax_epoch(step, state, network.batches()), network.steps, check)


def with_keras(network, steps_per_execution=1):
    import keras

    model = _builders.in_keras(network)
    check = partial(numbers, model.predict_on_batch(network.images(2)))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    optimizer = keras.optimizers.Adam(RATE, epsilon=1e-8)
    model.compile(optimizer, loss, steps_per_execution=steps_per_execution)
    options = {"batch_size": network.batch_size, "shuffle": False}
    return _loops.time_keras_fit(model, network.data(), network.steps, check, **options)


def with_torch(network, compiled=False):
    import torch

    model, as_input = _builders.in_torch(network)
    check = partial(numbers, model(as_input(network.images(2))).numpy(force=True))
    device = _loops.torch_device()
    batches = [(as_input(x), torch.from_numpy(y).to(device)) for x, y in network.batches()]
    optimizer = torch.optim.Adam(model.train().parameters(), RATE, fused=True)
    forward = torch.compile(model) if compiled else model
    epoch = _loops.torch_epoch(forward, [optimizer], torch.nn.functional.cross_entropy, batches)
    return measure(epoch, network.steps, check)


def workload(name, network):
    contenders = {
        "jaxdl fit": with_jaxdl,
        "jaxdl fit, mesh": partial(with_jaxdl, on_mesh=True),
        "jaxdl step": partial(with_jaxdl, own_loop=True),
        "Flax + optax": with_flax,
        "PyTorch": with_torch,
        "PyTorch compiled": partial(with_torch, compiled=True),
    }
    if name in ("convnet", "separable"):
        contenders |= {"Keras": with_keras}
        contenders |= {"Keras, 64 steps a call": partial(with_keras, steps_per_execution=64)}
    size = "x".join(map(str, network.image))
    return Workload(
        f"{network.description}, on {size}, batch {network.batch_size}; one training step",
        {label: partial(contender, network) for label, contender in contenders.items()},
        tolerance=1e-2,
        flops=network.batch_size * network.flops(training=True),
    )


WORKLOADS = {name: workload(name, network) for name, network in (NETWORKS | OTHER_SHAPES).items()}
