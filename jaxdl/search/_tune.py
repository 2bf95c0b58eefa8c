"""Searching over models and optimizers, with one compilation for each structure."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

from jaxdl._arrays import Tree
from jaxdl.metrics import Metric
from jaxdl.search._group import Build, Group, checked_build
from jaxdl.search._scheduler import Scheduler
from jaxdl.search._search import Search
from jaxdl.search._space import Params
from jaxdl.search._strategy import Strategy
from jaxdl.search._study import Study
from jaxdl.train._arguments import check_counts, check_parts
from jaxdl.train._callbacks import known_direction
from jaxdl.train._identity import fingerprint
from jaxdl.train._objective import Loss
from jaxdl.train._paths import Selection
from jaxdl.train._placement import Placement
from jaxdl.train._setup import Setup
from jaxdl.train._sources import open_sources
from jaxdl.train._step import Augment
from jaxdl.train._task import metrics_for


def tune(
    build: Build,
    data: Any,
    space: Mapping[str, Any],
    *,
    loss: Loss,
    validation_data: Any = None,
    validation_split: float | None = None,
    metrics: Sequence[str | Metric] = (),
    monitor: str = "val_loss",
    direction: Literal["min", "max"] | None = None,
    epochs: int = 1,
    batch_size: int = 32,
    strategy: str | Strategy | Any = "random",
    trials: int | None = None,
    seed: int = 0,
    halving: int | None = None,
    directory: str | PathLike[str] | None = None,
    vectorize: bool | None = None,
    memory_limit: int = 2**31,
    shuffle: bool = True,
    preprocess: Any = None,
    augment: Augment | None = None,
    class_weight: Mapping[int, float] | None = None,
    variables: Mapping[str, Tree] | None = None,
    frozen: Selection = (),
    compute_dtype: Any = None,
    verbose: bool = True,
) -> Study:
    """Trains a model for each trial as `fit` would. `study.trained` is the best one.

    Float options reach `build` as tracers, so trials that differ only in them share a compilation.
    Options named "seed" and "batch_size" replace those arguments for their trial. What is not
    described here is as in `jaxdl.fit` and `minimize`.

    Args:
        build: `build(params)` returns (model, optimizer).
        monitor: The figure whose value after the last epoch is the trial's value.
        direction: Whether "min" or "max" is better. It is known for the built-in figures.
        halving: Such as 3. Only the best third of the trials goes on past a third of the epochs,
            and likewise at a ninth and so on.
        vectorize: Whether to train trials side by side under `vmap`. By default, on an
            accelerator, and on a CPU if the step is small and there is no halving.
        memory_limit: The bytes for the trials that train side by side or wait for halving.

    >>> import numpy as np
    >>> from jaxdl import losses, nn, optim
    >>> x = np.linspace(-1, 1, 64)[:, None]
    >>> tune(lambda p: (nn.Dense(1), optim.sgd(p["lr"])), (x, 3 * x), {"lr": [0.001, 0.5]},
    ...      loss=losses.squared_error, validation_split=0.25, epochs=5, strategy="grid",
    ...      verbose=False).best.params
    {'lr': 0.5}
    """
    check_counts(epochs=(epochs, 1), batch_size=(batch_size, 1), memory_limit=(memory_limit, 1))
    check_counts(halving=(2 if halving is None else halving, 2))
    check_parts(compute_dtype, loss=loss, preprocess=preprocess)
    if halving and epochs < halving:
        raise ValueError(f"halving={halving} needs at least {halving} epochs, got {epochs}.")
    if validation_data is None and not validation_split:
        raise ValueError(
            "tune compares trials on held-out data: pass validation_data or validation_split."
        )
    sources = open_sources(
        data,
        validation_data,
        validation_split,
        loss=loss,
        passes=2,
        seed=seed,
        preprocess=preprocess,
        augment=augment,
        class_weight=class_weight,
    )
    chosen = metrics_for(loss, metrics)
    setup = Setup(sources, loss, chosen, class_weight, frozen, compute_dtype, Placement())
    if monitor not in setup.figure_names():
        raise ValueError(f"Cannot monitor {monitor!r}; the figures are {setup.figure_names()}.")
    direction = direction or known_direction(monitor)
    if direction not in ("min", "max"):
        raise ValueError(f"Pass direction='min' or 'max' for {monitor!r}.")

    def new_group(fixed: Params, traced: Params) -> Group:
        size = fixed.get("batch_size", batch_size)
        check_counts(batch_size=(size, 1))
        return Group(build, fixed, traced, setup, variables, size, shuffle)

    settings = setup.settings(batch_size, augment) | {"call": "tune", "shuffle": shuffle}
    settings |= {"epochs": epochs, "halving": halving, "monitor": [monitor, direction]}

    def inputs() -> list[list[float]]:
        return sources.fingerprint() + fingerprint(variables)

    search = Search(space, strategy, trials, seed, directory, settings, direction, inputs)
    limits = (memory_limit, vectorize)
    scheduler = Scheduler(search, build, new_group, monitor, epochs, halving, seed, *limits)
    try:
        return search.run(scheduler, together=True, verbose=verbose)
    finally:
        study = search.study
        if study.trials and study.best.status != "failed":
            group, best = scheduler.job(study.best).group, search.best_variables
            if best is None and search.store:
                best = search.store.variables(study.best, group.like.variables)
            model = checked_build(build, study.best.params)[0]
            study.trained = group.trained(model, best, study.best)
