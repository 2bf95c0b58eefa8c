"""A search over the learning rate of `small_fit`'s network: 32 trials, compilation included.

Each contender draws its own rates, so they must agree on the best validation loss only roughly.
"""

import time
from functools import partial

from benchmarks.measure import Measurement, Workload
from benchmarks.workloads import small_fit

TRIALS, RATES = 32, (1e-3, 3e-2)


def with_jaxdl(**options):
    from jaxdl import losses, nn, optim, search

    tune, model = search.tune, small_fit.linen_model(nn.Dense)

    def run(training, validation):
        return tune(
            lambda params: (model, optim.sgd(params["lr"])),
            training,
            {"lr": search.LogUniform(*RATES)},
            loss=losses.squared_error,
            validation_data=validation,
            epochs=small_fit.EPOCHS,
            trials=TRIALS,
            verbose=False,
            **options,
        ).best.value

    return run


def with_optuna():
    import optuna

    train = small_fit.with_flax()

    def run(training, validation):
        def objective(trial):
            return train(training, validation, list, trial.suggest_float("lr", *RATES, log=True))

        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        study.optimize(objective, TRIALS)
        return study.best_value

    return run


def timed(contender):
    import jax

    run, arrays = contender(), small_fit.data()
    jax.block_until_ready(jax.device_put(0))  # Starting JAX is nobody's work.
    start = time.perf_counter()
    best = run(*arrays)
    seconds = time.perf_counter() - start
    return Measurement(seconds, [1e3 * seconds], [best])


CONTENDERS = {
    "jaxdl tune": with_jaxdl,
    "jaxdl tune, in turn": partial(with_jaxdl, vectorize=False),
    "jaxdl tune, halving": partial(with_jaxdl, halving=3),
    "Optuna, Flax + optax": with_optuna,
}
WORKLOADS = {
    "small_sweep": Workload(
        "32 trials of `small_fit` over the learning rate, compilation included",
        {label: partial(timed, contender) for label, contender in CONTENDERS.items()},
        tolerance=0.05,
    )
}
