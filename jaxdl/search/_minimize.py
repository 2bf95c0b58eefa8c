"""Searching for the minimum of any Python function."""

import math
from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from jaxdl.search._search import Outcome, Search
from jaxdl.search._space import Params
from jaxdl.search._strategy import Strategy
from jaxdl.search._study import Study, Trial


def minimize(
    objective: Callable[[Params], Any],
    space: Mapping[str, Any],
    *,
    strategy: str | Strategy | Any = "random",
    trials: int | None = None,
    seed: int = 0,
    directory: str | PathLike[str] | None = None,
    verbose: bool = True,
) -> Study:
    """Calls `objective(params)` for the values that a strategy proposes, and returns the study.

    A trial that raises, or whose value is not finite, is recorded as failed.

    Args:
        space: For each name, a `Uniform`, `LogUniform`, `IntRange` or `Choice`.
        strategy: "grid", "random", "genetic", "annealing", "controller", an Optuna sampler, or a
            `Strategy`.
        trials: How many in all, recorded ones included. By default the whole grid, or up to 32.
        seed: For a strategy given by name.
        directory: Records each trial there. The same call resumes without repeating one.

    >>> study = minimize(lambda p: abs(p["x"] - 3), {"x": range(9)}, strategy="grid", verbose=False)
    >>> study.best.params
    {'x': 3}
    """

    def evaluate(trial: Trial) -> Outcome:
        try:
            trial.value = float(objective(dict(trial.params)))
            if not math.isfinite(trial.value):
                raise FloatingPointError(f"The objective returned {trial.value}.")
        except Exception as error:
            return Outcome(trial, error=error)
        return Outcome(trial)

    search = Search(space, strategy, trials, seed, directory, {"call": "minimize"})
    return search.run(lambda trials: map(evaluate, trials), together=False, verbose=verbose)
