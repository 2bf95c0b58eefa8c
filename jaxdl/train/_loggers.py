"""Callbacks that write the history to files. In a run on several hosts, only the first writes."""

import csv
import dataclasses
import io
from os import PathLike
from pathlib import Path

import jax

from jaxdl._extras import require
from jaxdl._files import write_atomically
from jaxdl.train._callbacks import Event


@dataclasses.dataclass(frozen=True)
class CSVLogger:
    """Keeps the history in a CSV file, with a row for each epoch, counted from 0.

    The file is replaced after each epoch, so a resumed run has no gaps and no repeats.
    """

    path: str | PathLike[str]

    def __call__(self, event: Event) -> None:
        if jax.process_index() == 0:
            text = io.StringIO()
            rows = zip(range(event.history.epochs), *event.history.values(), strict=True)
            csv.writer(text).writerows([["epoch", *event.history], *rows])
            write_atomically(self.path, text.getvalue().encode())


@dataclasses.dataclass(frozen=True)
class TensorBoard:
    """Writes every figure as a TensorBoard scalar, with the epoch as its step."""

    log_dir: str | PathLike[str]

    def __post_init__(self) -> None:
        require("tensorboardX", "tensorboard")

    def __call__(self, event: Event) -> None:
        from tensorboardX import SummaryWriter

        if jax.process_index() == 0:
            # Files are named by the second, so each epoch needs a suffix of its own.
            suffix = f".{event.epoch:06}"
            with SummaryWriter(str(Path(self.log_dir)), filename_suffix=suffix) as writer:
                for name, value in event.logs.items():
                    writer.add_scalar(name, value, event.epoch)
