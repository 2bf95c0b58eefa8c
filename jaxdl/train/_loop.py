"""One epoch of `fit`: training, validation and the report."""

import contextlib
import dataclasses
import threading

import jax
import numpy as np

from jaxdl._arrays import Tree
from jaxdl.train._data import Arrays
from jaxdl.train._errors import Diverged, Interrupted
from jaxdl.train._history import as_validation
from jaxdl.train._identity import probe_rows
from jaxdl.train._progress import Progress
from jaxdl.train._run import Run
from jaxdl.train._runner import Runner, Totals
from jaxdl.train._sources import Sources
from jaxdl.train._state import TrainState
from jaxdl.train._trained import Trained

_DIVERGENCE_ADVICE = (
    " Likely causes: a learning rate that is too high, unscaled inputs or targets, an id outside "
    "its embedding table, logits given to a loss of probabilities, or a log or a division in the "
    "model or the loss. That update was skipped, and this error's .trained holds the last finite "
    "state."
)


@dataclasses.dataclass
class Loop:
    run: Run
    runner: Runner
    sources: Sources
    trained: Trained
    epochs: int
    batch_size: int
    shuffle_seed: int | None
    verbose: bool

    def __post_init__(self) -> None:
        batch, validation = (
            self.sources.training.first_batch(self.batch_size),
            self.sources.validation,
        )
        self.block_steps = self.runner.block_steps(self.run.state, batch)
        self.validate = validation and self.trained._scorer(validation, self.run.state.variables)

    def epoch(self, interrupt: threading.Event) -> dict[str, float]:
        """Trains and validates once, and returns the figures."""
        run, data, epoch = self.run, self.sources.training, self.run.history.epochs
        totals = Totals(self.trained.metrics)
        batches = data.batch_count(self.batch_size)
        progress = Progress(epoch, self.epochs, batches, self.verbose)

        def after_block(state: TrainState) -> bool:
            run.state = state
            progress.update(totals)
            return totals.first_skipped is not None or interrupt.is_set()

        blocks = data.blocks(self.batch_size, self.block_steps, epoch, self.shuffle_seed)
        if not interrupt.is_set():
            with contextlib.closing(progress):
                self.runner.run(run.state, blocks, totals, after_block=after_block)
        if totals.first_skipped is not None:
            raise Diverged(divergence(epoch, totals.first_skipped) + _DIVERGENCE_ADVICE)
        if interrupt.is_set() and totals.steps != batches:
            raise Interrupted(f"Stopped in epoch {epoch + 1}.")
        logs = totals.result()
        if self.validate:
            logs |= as_validation(self.validate(run.state.variables, epoch))
        progress.report(logs)
        return logs

    def result(self) -> Trained:
        self.trained.variables, self.trained.history = self.run.variables, self.run.history
        return self.trained

    def probe(self, variables: Tree) -> dict[str, list[float]]:
        """Outputs for a made-up row, and the loss on a few real ones if they can be read again."""
        rows = self.trained._placement.put(probe_rows(self.trained._example), axis=0)
        outputs = jax.tree.leaves(self.trained._compiled_apply(variables, rows))
        values = [value for leaf in outputs for value in np.float64(leaf).ravel()[:32].tolist()]
        training, losses = self.sources.training, []
        if isinstance(training, Arrays):
            sample = self.sources.training_rows(training.index[:: 1 + training.size // 64])
            losses = [self.trained._scorer(sample, variables)(variables, 0)["loss"]]
        return {"outputs": values, "loss": losses}


def divergence(epoch: int, step: int) -> str:
    return f"The loss or a gradient was not finite in epoch {epoch + 1}, at step {step + 1}."
