"""The loop that every search runs: ask, evaluate, record, tell."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from typing import Any, Literal, NamedTuple

from jaxdl.search._annealing import Annealing
from jaxdl.search._controller import Controller
from jaxdl.search._genetic import Genetic
from jaxdl.search._grid import Grid
from jaxdl.search._optuna import Optuna
from jaxdl.search._random import Random
from jaxdl.search._space import Space
from jaxdl.search._store import Store
from jaxdl.search._strategy import Strategy
from jaxdl.search._study import Study, Trial, short
from jaxdl.train._arguments import check_counts
from jaxdl.train._progress import progress_bar

_DEFAULT_TRIALS = 32
_NAMED: dict[str, Any] = {
    "grid": Grid,
    "random": Random,
    "genetic": Genetic,
    "controller": Controller,
}


class Outcome(NamedTuple):
    """A finished trial, with its variables if it trained a model, or the error that ended it."""

    trial: Trial
    variables: Any = None
    error: Exception | None = None


class Search:
    """One run of a strategy. `settings` and the fingerprint `data()` identify the study."""

    def __init__(
        self,
        space: Mapping[str, Any],
        strategy: Any,
        trials: int | None,
        seed: int,
        directory: str | PathLike[str] | None,
        settings: dict[str, Any],
        direction: Literal["min", "max"] = "min",
        data: Callable[[], list[list[float]]] = list,
    ) -> None:
        check_counts(trials=(_DEFAULT_TRIALS if trials is None else trials, 1), seed=(seed, 0))
        self.space, self.study = Space(space), Study([], direction)
        self.strategy = _strategy(strategy, self.space, seed, trials or _DEFAULT_TRIALS)
        self.budget = trials or int(min(_DEFAULT_TRIALS, math.prod(self.space.counts().tolist())))
        if isinstance(self.strategy, Grid):
            self.budget = min(trials or self.strategy.size, self.strategy.size)
        kind = type(getattr(self.strategy, "sampler", self.strategy)).__name__
        settings = settings | {"strategy": kind, "seed": seed}
        self.store = None if directory is None else Store(directory, self.space, settings, data())
        self.recorded = self.store.read() if self.store else {}
        for trial in self.recorded.values():
            self._settle(trial)
        self.study.trials = list(self.recorded.values())
        self._best = self.study.best if self.recorded else None
        self.best_variables: Any = None
        self._error: Exception | None = None

    def run(
        self, evaluate: Callable[[list[Trial]], Iterable[Outcome]], together: bool, verbose: bool
    ) -> Study:
        """`evaluate` gets one trial at a time, or if `together`, as many as the strategy allows."""
        bar = progress_bar("Search", self.budget, "trial", verbose)
        bar.update(len(self.recorded))
        size = getattr(self.strategy, "batch_size", 1) if together else 1
        try:
            for trials in itertools.chain(self._rounds(size), self._second_chances()):
                for outcome in evaluate(trials):
                    is_best = self._record(outcome)
                    bar.set_postfix(best=short(self._best and self._best.value), refresh=False)
                    bar.update(len(self.study.trials) - bar.n)
                    if verbose and (is_best or outcome.error):
                        bar.write(_report(outcome.trial))
        except BaseException as error:
            vars(error)["study"] = self.study  # So that Ctrl-C does not cost the finished trials.
            raise
        finally:
            bar.close()
            self.study.trials.sort(key=lambda trial: trial.number)
        self._check_some_worked()
        return self.study

    def _second_chances(self) -> Iterator[list[Trial]]:
        """If all the trials that survived halving have failed, the next best starts again."""
        while self._best and self._best.status == "stopped":
            again = self._best
            self.study.trials.remove(again)
            self._best = self.study.best if self.study.trials else None
            yield [Trial(again.number, again.params)]

    def _rounds(self, size: float) -> Iterator[list[Trial]]:
        """Recorded trials are asked for and told in turn, which puts the strategy where it was."""
        step = int(min(size, self.budget))
        for start in range(0, self.budget, step):
            asked = []
            for number in range(start, min(start + step, self.budget)):
                if (params := self.strategy.ask()) is None:
                    break
                self.space.point(params)
                asked.append(self.recorded.get(number) or Trial(number, dict(params)))
            yield [trial for trial in asked if trial.number not in self.recorded]
            for trial in asked:
                self.strategy.tell(dict(trial.params), self.study._cost(trial.value))
            if params is None:
                return

    def _settle(self, trial: Trial, error: Exception | None = None) -> Trial:
        if error is not None:
            first_line = str(error).strip().partition("\n")[0]
            trial.status, trial.reason = "failed", f"{type(error).__name__}: {first_line}"
            self._error = self._error or error
        if trial.status == "failed":
            trial.value = self.study._cost(math.inf)
        return trial

    def _record(self, outcome: Outcome) -> bool:
        """Returns whether the trial is the best so far."""
        trial = self._settle(outcome.trial, outcome.error)
        self._best = min(self._best or trial, trial, key=self.study._rank)
        if is_best := trial is self._best:
            self.best_variables = outcome.variables
        self.study.trials.append(trial)
        if self.store:
            self.store.write(trial, outcome.variables if is_best else None)
        return is_best

    def _check_some_worked(self) -> None:
        trials = self.study.trials
        if not trials:
            raise ValueError("The strategy proposed no trial.")
        if self.study.best.status == "failed":
            if self.store:  # So that the same call tries again once the fault is fixed.
                self.store.forget(trials)
            message = f"All {len(trials)} trials failed. {_report(trials[0])}"
            raise RuntimeError(message) from self._error


def _strategy(given: Any, space: Space, seed: int, trials: int) -> Strategy:
    if isinstance(given, str) and given in _NAMED:
        return _NAMED[given](space, seed)
    if given == "annealing":
        return Annealing(space, seed, trials=trials)
    if hasattr(given, "sample_independent"):
        return Optuna(space, given)
    if isinstance(given, type) or not isinstance(given, Strategy):
        raise ValueError(
            f"strategy must be one of {[*_NAMED, 'annealing']}, an Optuna sampler, or an object "
            f"with ask() and tell(params, value), got {given!r}."
        )
    return given


def _report(trial: Trial) -> str:
    options = ", ".join(f"{name}={short(value)}" for name, value in trial.params.items())
    result = f"failed with {trial.reason}" if trial.reason else f"{short(trial.value)}, best so far"
    return f"Trial {trial.number} ({options}): {result}"
