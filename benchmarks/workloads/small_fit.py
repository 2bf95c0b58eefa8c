"""A 30-30 dense regressor on 11,610 rows of 8 features: batch 32, SGD, with validation.

Each contender shuffles in its own way, so they must agree on the validation loss only roughly.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.measure import Stopwatch, Workload
from benchmarks.workloads import _loops

EPOCHS, BATCH, RATE = 20, 32, 0.01


def data():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((11_610 + 3_870, 8), np.float32)
    y = np.sin(x[:, :1]) + x[:, 1:2] + rng.standard_normal((len(x), 1), np.float32)
    return (x[:11_610], y[:11_610]), (x[11_610:], y[11_610:])


def linen_model(dense):
    from flax import linen

    class Model(linen.Module):
        @linen.compact
        def __call__(self, x, train=False):
            return dense(1)(linen.relu(dense(30)(linen.relu(dense(30)(x)))))

    return Model()


def with_jaxdl():
    from jaxdl import fit, losses, nn, optim

    def run(training, validation, after_epoch):
        options = {"epochs": EPOCHS, "callbacks": [lambda _: after_epoch()], "verbose": False}
        return fit(
            linen_model(nn.Dense),
            training,
            loss=losses.squared_error,
            optimizer=optim.sgd(RATE),
            validation_data=validation,
            **options,
        ).history["val_loss"][-1]

    return run


def with_flax():
    import jax
    import optax
    from flax import linen

    model = linen_model(linen.Dense)
    initialize = jax.jit(model.init)
    evaluate = jax.jit(lambda v, x, y: optax.squared_error(model.apply(v, x), y).mean())

    def run(training, validation, after_epoch, rate=RATE):
        optimizer, rng = optax.sgd(rate), np.random.default_rng(0)
        variables = initialize(jax.random.key(0), training[0][:1])
        state = variables, optimizer.init(variables["params"])
        step = _loops.flax_step(model, optimizer, optax.squared_error)
        for _ in range(EPOCHS):
            order = rng.permutation(len(training[0]))
            x, y = (array[order] for array in training)
            for start in range(0, len(x), BATCH):
                state, _ = step(state, (x[start : start + BATCH], y[start : start + BATCH]))
            loss = float(evaluate(state[0], *validation))
            after_epoch()
        return loss

    return run


def with_keras(steps_per_execution=1):
    import keras

    def run(training, validation, after_epoch):
        hidden = [keras.layers.Dense(30, "relu") for _ in range(2)]
        model = keras.Sequential([keras.Input((8,)), *hidden, keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(RATE), "mse", steps_per_execution=steps_per_execution)
        callback = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: after_epoch())
        history = model.fit(
            *training, BATCH, EPOCHS, verbose=0, callbacks=[callback], validation_data=validation
        )
        return history.history["val_loss"][-1]

    return run


def timed(contender, whole):
    import jax

    run, arrays = contender(), data()
    jax.block_until_ready(jax.device_put(0))  # Starting JAX is nobody's work.
    watch = Stopwatch()
    loss = run(*arrays, watch.lap)
    epochs = watch.measurement([loss])
    return replace(epochs, samples_ms=[1e3 * sum(watch.laps)], check=[loss]) if whole else epochs


CONTENDERS = {
    "jaxdl fit": with_jaxdl,
    "Flax + optax": with_flax,
    "Keras": with_keras,
    "Keras, 64 steps a call": partial(with_keras, 64),
}
WORKLOADS = {
    name: Workload(
        f"a 30-30 dense net on 11,610 rows, batch 32, with validation; {what}",
        {label: partial(timed, contender, whole) for label, contender in CONTENDERS.items()},
        tolerance=0.1,
    )
    for name, what, whole in [
        ("small_fit", "20 epochs, compilation included", True),
        ("small_epoch", "one compiled epoch", False),
    ]
}
