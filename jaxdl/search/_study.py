"""What a search returns."""

import dataclasses
import math
from os import PathLike
from typing import Any, Literal

import numpy as np

from jaxdl._extras import require
from jaxdl._table import format_table
from jaxdl.search._space import Params
from jaxdl.train import History, Trained

_STATUSES = ("complete", "stopped", "failed")


@dataclasses.dataclass
class Trial:
    """One point of the space, and how it did.

    Attributes:
        number: Counted from 0, in the order that the strategy proposed them.
        value: For a failed trial the worst possible one, which is infinite.
        status: "stopped" means by successive halving.
        reason: Why it failed.
        history: From `tune`, the figures of every epoch.
    """

    number: int
    params: Params
    value: float = math.inf
    status: Literal["complete", "stopped", "failed"] = "complete"
    reason: str | None = None
    history: History = dataclasses.field(default_factory=History, repr=False)


@dataclasses.dataclass(repr=False)
class Study:
    """The trials of a search. It prints as a table of the best ones.

    Attributes:
        direction: Whether "min" or "max" is better.
        trained: From `tune`, the best trial's model, as `fit` would have returned it.
    """

    trials: list[Trial]
    direction: Literal["min", "max"] = "min"
    trained: Trained | None = None

    @property
    def best(self) -> Trial:
        return min(self.trials, key=self._rank)

    @property
    def ranked(self) -> list[Trial]:
        """Best first. Stopped trials follow the complete ones, and failed ones come last."""
        return sorted(self.trials, key=self._rank)

    def to_frame(self) -> Any:
        """A pandas frame with a row a trial. An option named like a column gets "_" added."""
        own = ("value", "status", "reason")
        rows = [
            {name: getattr(trial, name) for name in own}
            | {name + "_" * (name in own): value for name, value in trial.params.items()}
            for trial in self.trials
        ]
        frame = require("pandas", "examples").DataFrame(rows, [t.number for t in self.trials])
        return frame.rename_axis("trial")

    def plot(self, path: str | PathLike[str] | None = None) -> Any:
        """Draws each value and the best so far, saves it to `path` if given, and returns it."""
        figure, panel = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
        for status, marker in [("complete", "o"), ("stopped", "x")]:
            if points := [(t.number, t.value) for t in self.trials if t.status == status]:
                panel.plot(*zip(*points, strict=True), marker, alpha=0.5, label=status)
        values = [t.value if t.status == "complete" else np.nan for t in self.trials]
        best = (np.fmin if self.direction == "min" else np.fmax).accumulate(values)
        panel.step([t.number for t in self.trials], best, where="post", label="best so far")
        shown = [trial.value for trial in self.trials if trial.status != "failed"]
        wide = 0 < 10 * min(shown) < max(shown)
        panel.set(xlabel="trial", ylabel="value", yscale="log" if wide else "linear")
        panel.locator_params(axis="x", integer=True)
        panel.legend()
        if path is not None:
            figure.savefig(path)
        return figure

    def table(self, rows: int | None = None) -> str:
        """The best `rows` trials, or all, as text."""
        names = list(self.trials[0].params) if self.trials else []
        cells = [
            [str(t.number), *map(short, (t.value, *map(t.params.get, names))), t.reason or t.status]
            for t in self.ranked[:rows]
        ]
        counts = [(sum(t.status == status for t in self.trials), status) for status in _STATUSES]
        total = ", ".join(f"{count} {status}" for count, status in counts if count)
        alignment = ">" * (2 + len(names)) + "<"
        return f"{format_table(['trial', 'value', *names, 'status'], [cells], alignment)}\n{total}"

    def __repr__(self) -> str:
        return self.table(20)

    def _cost(self, value: float) -> float:
        """Lower is better. It is its own inverse."""
        return value if self.direction == "min" else -value

    def _rank(self, trial: Trial) -> tuple[Any, ...]:
        status = _STATUSES.index(trial.status)
        return status, -trial.history.epochs, self._cost(trial.value), trial.number


def short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(getattr(value, "__name__", value))
