"""What a callback is told, and the callbacks that steer a run.

These keep no state of their own. Each works out its decision from the history, so it can be
reused, and behaves the same after a run resumes.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal

from jaxdl._arrays import Tree
from jaxdl.train._history import History

_HIGHER_IS_BETTER = ("accuracy", "precision", "recall", "f1", "auc", "iou")


@dataclasses.dataclass
class Event:
    """The end of an epoch. A callback steers the run by setting `stop`, `keep` or `update_scale`.

    Attributes:
        epoch: Counted from 0.
        logs: This epoch's figures, as plain floats.
        history: The figures of all epochs, this one included.
        kept_epoch: The epoch whose variables the run will return, if any was kept.
        stop: Set it to end the run after this epoch.
        keep: Set it to return this epoch's variables, unless a later one is kept.
        update_scale: The factor on every update from now on.
    """

    epoch: int
    logs: dict[str, float]
    history: History
    kept_epoch: int | None
    update_scale: float
    _copy_variables: Callable[[], Tree] = dataclasses.field(repr=False)
    stop: bool = False
    keep: bool = False

    @property
    def variables(self) -> Tree:
        """A copy of the model's variables, which later steps leave alone."""
        return self._copy_variables()


type Callback = Callable[[Event], object]


def known_direction(figure: str) -> Literal["min", "max"] | None:
    if figure.endswith(("loss", "mae", "rmse")):
        return "min"
    return "max" if figure.endswith(_HIGHER_IS_BETTER) else None


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Monitor:
    patience: int = 0
    min_delta: float = 0.0
    monitor: str | None = None
    direction: Literal["min", "max"] | None = None

    def __post_init__(self) -> None:
        name = type(self).__name__
        if self.patience < 0 or not self.min_delta >= 0:
            raise ValueError(f"{name}: patience and min_delta must not be negative.")
        if self.direction not in ("min", "max", None):
            raise ValueError(f"{name}: direction must be 'min' or 'max', got {self.direction!r}.")

    def check_names(self, names: list[str]) -> None:
        """Called by `fit` before training, with the names of the figures that it will log."""
        if self.monitor not in (None, *names):
            hint = " Pass validation data." * str(self.monitor).startswith("val_")
            raise ValueError(
                f"{type(self).__name__}: cannot monitor {self.monitor!r}; the figures are "
                f"{names}.{hint * ('val_loss' not in names)}"
            )
        if self.monitor and not (self.direction or known_direction(self.monitor)):
            raise ValueError(
                f"{type(self).__name__}: pass direction='min' or 'max' for {self.monitor!r}."
            )

    def _costs(self, history: History) -> list[float]:
        """The monitored values, such that lower is better and NaN is worst."""
        values = history[self.monitor or ("val_loss" if "val_loss" in history else "loss")]
        sign = -1 if (self.direction or known_direction(self.monitor or "loss")) == "max" else 1
        return [math.inf if math.isnan(value) else sign * value for value in values]

    def _epochs_waited(self, history: History) -> int:
        """How many epochs have passed since the last improvement by more than `min_delta`."""
        best, waited = math.inf, 0
        for cost in self._costs(history):
            best, waited = (cost, 0) if cost < best - self.min_delta else (best, waited + 1)
        return waited


@dataclasses.dataclass(frozen=True, kw_only=True)
class EarlyStopping(_Monitor):
    """Stops once `patience` epochs in a row have not improved by more than `min_delta`.

    Attributes:
        monitor: The figure to watch: by default "val_loss", or "loss" without validation data.
        direction: Whether "min" or "max" is better. It is known for the built-in figures.
        restore_best: Return the variables of the best epoch, whether or not the run stops early.
    """

    patience: int = 5
    restore_best: bool = True

    def __call__(self, event: Event) -> None:
        costs = self._costs(event.history)
        kept = math.inf if event.kept_epoch is None else costs[event.kept_epoch]
        event.keep |= self.restore_best and costs[-1] < kept
        event.stop |= self._epochs_waited(event.history) >= max(self.patience, 1)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReduceOnPlateau(_Monitor):
    """Multiplies all updates by `factor` after every `patience` epochs without improvement.

    That lowers the learning rate of any optimizer, down to `min_scale` times its own.
    The other options are those of `EarlyStopping`.
    """

    patience: int = 3
    factor: float = 0.1
    min_scale: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.factor < 1:
            raise ValueError(f"ReduceOnPlateau: factor must be in (0, 1), got {self.factor}.")

    def __call__(self, event: Event) -> None:
        waited = self._epochs_waited(event.history)
        if waited and waited % max(self.patience, 1) == 0:
            event.update_scale = max(event.update_scale * self.factor, self.min_scale)
