"""Reporting: a bar within each epoch where someone is watching, and one plain line after it."""

import sys
import time

import jax
from tqdm import tqdm

from jaxdl.train._runner import Totals


def progress_bar(title: str, total: int | None, unit: str, verbose: bool) -> tqdm:
    # A notebook is no terminal, but redraws a line just as well. A log file gets no bar.
    watched = verbose and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    return tqdm(desc=title, total=total, unit=unit, leave=False, disable=not watched)


class Progress:
    """The progress of one epoch."""

    def __init__(self, epoch: int, epochs: int, steps: int | None, verbose: bool) -> None:
        self._verbose = verbose and jax.process_index() == 0
        self._title, self._start = f"Epoch {epoch + 1}/{epochs}", time.perf_counter()
        self._bar = progress_bar(self._title, steps, "step", self._verbose)

    def update(self, totals: Totals) -> None:
        if not self._bar.disable and totals.steps:
            self._bar.set_postfix(loss=f"{totals.loss:.4g}", refresh=False)
            self._bar.update(totals.steps - self._bar.n)

    def close(self) -> None:
        self._bar.close()

    def report(self, logs: dict[str, float]) -> None:
        if self._verbose:
            figures = "  ".join(f"{name} {value:#.4g}" for name, value in logs.items())
            print(
                f"{self._title}  {figures}  ({time.perf_counter() - self._start:.1f} s)", flush=True
            )
