"""The training loop: it feeds the public step, and reports."""

import contextlib
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import jax
import optax
from flax import linen
from jax.sharding import Mesh

from jaxdl import optim
from jaxdl._arrays import Tree
from jaxdl.metrics import Metric
from jaxdl.train._arguments import check_counts, check_parts
from jaxdl.train._callbacks import Callback
from jaxdl.train._errors import Interrupted, deferred_interrupt
from jaxdl.train._identity import describe, optimizer_response
from jaxdl.train._loop import Loop
from jaxdl.train._objective import Loss
from jaxdl.train._paths import Selection
from jaxdl.train._placement import Placement
from jaxdl.train._run import Run
from jaxdl.train._runner import Runner
from jaxdl.train._setup import Setup
from jaxdl.train._sources import open_sources
from jaxdl.train._state import TrainState, init
from jaxdl.train._step import Augment
from jaxdl.train._task import metrics_for
from jaxdl.train._trained import Trained


def fit(
    model: linen.Module,
    data: Any,
    *,
    loss: Loss,
    optimizer: optax.GradientTransformation | None = None,
    metrics: Sequence[str | Metric] = (),
    validation_data: Any = None,
    validation_split: float | None = None,
    epochs: int = 1,
    batch_size: int = 32,
    shuffle: bool = True,
    seed: int = 0,
    callbacks: Sequence[Callback] = (),
    preprocess: Any = None,
    augment: Augment | None = None,
    class_weight: Mapping[int, float] | None = None,
    variables: Mapping[str, Tree] | None = None,
    frozen: Selection = (),
    compute_dtype: Any = None,
    checkpoint_dir: str | PathLike[str] | None = None,
    mesh: Mesh | None = None,
    shard_tables: bool = False,
    verbose: bool = True,
) -> Trained:
    """Trains `model`, and returns it with its variables and history.

    Args:
        model: Any linen module. It is passed `train=` if its `__call__` takes it.
        data: (x, y) or (x, y, weights), where x is an array, a frame or a pytree; or a
            re-iterable of such batches, to which `batch_size` and `shuffle` do not apply.
        loss: `loss(outputs, y)`, giving a value for each example.
        optimizer: Any optax transformation. By default, Adam at a rate of 1e-3.
        metrics: Names or `jaxdl.metrics` objects.
        validation_data: In any of the forms of `data`, evaluated after each epoch.
        validation_split: Or the share of `data` to hold out: shuffled, and stratified by class.
        seed: Decides the initial variables, the order of rows, dropout and augmentation.
        callbacks: Callables that are given an `Event` after each epoch.
        preprocess: A fitted scaler or encoder for all inputs, which is kept with the model.
        augment: `augment(key, x)` or `augment(key, x, y)`, run on the device for each training
            batch. Images are augmented before a scaler, and other data after it.
        class_weight: A factor on the training loss for some class numbers.
        variables: Start from a copy of these.
        frozen: Modules to leave as they are, batch statistics included: paths such as
            "encoder/Conv_0", or a test of each variable's path, such as "encoder/Conv_0/kernel".
        compute_dtype: Such as bfloat16. Parameters, optimizer state and the loss stay float32.
        checkpoint_dir: Saves there after each epoch. The same call resumes from it.
        mesh: Splits each batch over these devices.
        shard_tables: Also splits the rows of embedding tables over them.

    Raises:
        Diverged: If the loss or a gradient stops being finite.
        Interrupted: On Ctrl-C. Like any error in training, it has the model so far as `.trained`.

    >>> import numpy as np
    >>> from jaxdl import losses, nn
    >>> x = np.linspace(-1, 1, 64)[:, None]
    >>> trained = fit(nn.Dense(1), (x, 3 * x), loss=losses.squared_error,
    ...               optimizer=optim.sgd(0.5), epochs=20, verbose=False)
    >>> trained.predict([[2.0]]).round(2).tolist()
    [[6.0]]
    """
    check_counts(epochs=(epochs, 0), batch_size=(batch_size, 1), seed=(seed, 0))
    optimizer = optim.adam(1e-3) if optimizer is None else optimizer
    check_parts(compute_dtype, model=model, optimizer=optimizer, loss=loss, preprocess=preprocess)
    callbacks = [callbacks] if callable(callbacks) else list(callbacks)
    placement = Placement(mesh, shard_tables)
    sources = open_sources(
        data,
        validation_data,
        validation_split,
        loss=loss,
        passes=epochs,
        seed=seed,
        preprocess=preprocess,
        augment=augment,
        class_weight=class_weight,
    )
    chosen = metrics_for(loss, metrics)
    setup = Setup(sources, loss, chosen, class_weight, frozen, compute_dtype, placement)
    _check_callbacks(callbacks, setup.figure_names())
    state = _initial_state(model, optimizer, seed, setup.example, variables, placement)
    trained = setup.untrained(model, state.variables, batch_size)
    run, runner = Run(state, callbacks), Runner(setup.step(model, optimizer, trained), placement)
    loop = Loop(
        run, runner, sources, trained, epochs, batch_size, seed if shuffle else None, verbose
    )

    with contextlib.ExitStack() as stack:
        checkpoints = None
        if checkpoint_dir is not None:
            from jaxdl.train._checkpoint import Checkpoints  # Orbax takes seconds to import.

            settings = setup.settings(batch_size, augment)
            settings |= {"model": model, "seed": seed, "shuffle": shuffle}
            response = optimizer_response(optimizer, state.variables["params"])
            identity = describe(settings), response, sources.fingerprint()
            checkpoints = Checkpoints(checkpoint_dir, *identity, loop.probe)
            stack.callback(checkpoints.close)
            checkpoints.resume(run, epochs)
        del state, trained.variables  # A resumed run must not hold the initial arrays too.
        interrupt = stack.enter_context(deferred_interrupt())
        try:
            while run.history.epochs < epochs and run.stopped_by is None:
                failure = run.end_epoch(loop.epoch(interrupt))
                if checkpoints:
                    checkpoints.save(run)
                if failure:
                    raise failure
            if interrupt.is_set():
                raise Interrupted(f"Stopped after epoch {run.history.epochs}.")
        except BaseException as error:
            vars(error)["trained"] = loop.result()  # So that no error costs the work done so far.
            raise
    return loop.result()


def _check_callbacks(callbacks: Sequence[Any], names: list[str]) -> None:
    for callback in callbacks:
        if not callable(callback) or isinstance(callback, type):
            raise TypeError(f"A callback must be a function of the event, got {callback!r}.")
        if hasattr(callback, "check_names"):
            callback.check_names(names)


def _initial_state(
    model: linen.Module,
    optimizer: optax.GradientTransformation,
    seed: int,
    example: Tree,
    variables: Any,
    placement: Placement,
) -> TrainState:
    def build(variables: Any) -> TrainState:
        return init(model, optimizer, jax.random.key(seed), example, variables=variables)

    if placement.mesh is None:
        return build(variables)
    # Built in place, since a sharded table may not fit on one device.
    shardings = placement.state_shardings(jax.eval_shape(build, variables))
    return jax.jit(build, out_shardings=shardings)(variables)
