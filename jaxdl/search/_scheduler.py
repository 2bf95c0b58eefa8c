"""Which trials train together, and which go on: grouping and successive halving."""

import collections
import dataclasses
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Real
from typing import Any

from jaxdl.search._group import Build, Group, Job, checked_build
from jaxdl.search._search import Outcome, Search
from jaxdl.search._space import Choice, Dimension, Params, Uniform
from jaxdl.search._study import Trial
from jaxdl.search._threads import thread_map


@dataclasses.dataclass
class Scheduler:
    """Trains the trials of a search. `new_group(fixed, traced)` traces one structure."""

    search: Search
    build: Build
    new_group: Callable[[Params, Params], Group]
    monitor: str
    epochs: int
    halving: int | None
    seed: int
    memory_limit: int
    vectorize: bool | None

    def __post_init__(self) -> None:
        space = self.search.space
        self._traceable = [name for name in space if name == "seed" or _holds_floats(space[name])]
        self._groups: dict[Any, Group] = {}
        self._widened: set[Group] = set()
        self._rungs = _rungs(self.epochs, self.halving)
        # The costs of all trials that have reached each rung.
        self._reached: dict[int, dict[int, float]] = {rung: {} for rung in self._rungs}
        recorded = self.search.recorded.values()
        # A trial that comes back after being stopped is to be trained to the end.
        self._stopped = {trial.number for trial in recorded if trial.status == "stopped"}
        for trial in recorded:
            for rung in self._rungs:
                self._note(trial, rung)

    def __call__(self, trials: list[Trial]) -> Iterator[Outcome]:
        jobs = []
        for trial in trials:
            try:
                jobs.append(self.job(trial))
            except Exception as error:
                yield Outcome(trial, error=error)
        for group, count in collections.Counter(job.group for job in jobs).items():
            if group not in self._widened:
                # Lanes cannot be dropped, so there are only as many as go on at the first rung.
                lanes = -(-count // self.halving) if self.halving else count
                group.widen(lanes, self.memory_limit, self.vectorize, bool(self.halving))
                self._widened.add(group)
        for cohort in self._cohorts(jobs) if self._rungs else [jobs]:
            for rung in [*self._rungs, self.epochs]:
                yield from self._advance(cohort, rung)
                cohort = [job for job in cohort if job.state is not None]

    def job(self, trial: Trial) -> Job:
        params = trial.params
        model, _ = checked_build(self.build, params)
        try:
            group = self._group(params, self._traceable)
        except Exception:
            self._group(params, [])  # If it fails with plain values too, the trial is at fault.
            self._traceable = [name for name in self._traceable if self._can_trace(params, name)]
            group = self._group(params, self._traceable)
        group.check(model)
        seed = params.get("seed", self.seed)
        return Job(trial, seed, _traced(params, self._traceable), group)

    def _can_trace(self, params: Params, name: str) -> bool:
        """An option that decides a shape or a branch needs a compilation for each value."""
        try:
            self._group(params, [name])
        except Exception:
            return False
        return True

    def _group(self, params: Params, names: list[str]) -> Group:
        space, point = self.search.space, self.search.space.point(params)
        key = tuple(None if name in names else u for name, u in zip(space, point, strict=True))
        if key not in self._groups:
            self._groups[key] = self.new_group(params, _traced(params, names))
        return self._groups[key]

    def _cohorts(self, jobs: list[Job]) -> Iterator[list[Job]]:
        """As many jobs at a time as there is memory to hold between rungs."""
        cohort: list[Job] = []
        for job in jobs:
            if sum(each.group.state_bytes for each in [*cohort, job]) > self.memory_limit:
                yield cohort
                cohort = []
            cohort.append(job)
        yield cohort

    def _advance(self, cohort: list[Job], rung: int) -> Iterator[Outcome]:
        """Trains up to `rung`, and yields the trials that end there. They lose their state."""
        with thread_map(min((job.group.threads for job in cohort), default=1)) as (each, leaving):
            for jobs in each(partial(_train, epochs=rung, leaving=leaving), _calls(cohort)):
                for job in jobs:
                    job.error = job.error or self._score(job.trial)
                    if job.error or rung == self.epochs:
                        yield _finished(job)
                    else:
                        self._note(job.trial, rung)
        ranked = sorted(self._reached.get(rung, {}).items(), key=lambda item: item[::-1])
        going_on = dict(ranked[: -(-len(ranked) // (self.halving or 1))])
        for job in cohort:
            number = job.trial.number
            if job.state is not None and number not in going_on and number not in self._stopped:
                self._stopped.add(number)
                job.trial.status = "stopped"
                yield _finished(job)

    def _score(self, trial: Trial) -> Exception | None:
        trial.value = trial.history[self.monitor][-1]
        if math.isfinite(trial.value):
            return None
        return FloatingPointError(f"{self.monitor} was {trial.value} after training.")

    def _note(self, trial: Trial, rung: int) -> None:
        values = trial.history.get(self.monitor, [])
        if len(values) >= rung and math.isfinite(values[rung - 1]):
            self._reached[rung][trial.number] = self.search.study._cost(values[rung - 1])


def _train(jobs: list[Job], epochs: int, leaving: threading.Event) -> list[Job]:
    try:
        jobs[0].group.advance(jobs, epochs, leaving)
    except Exception as error:
        for job in jobs:
            job.error = error
    return jobs


def _finished(job: Job) -> Outcome:
    state, job.state = job.state, None
    return Outcome(job.trial, None if job.error else state.variables, job.error)


def _calls(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    """The jobs in runs that one compiled call can take."""
    by_group = collections.defaultdict(list)
    for job in jobs:
        by_group[job.group].append(job)
    for group, own in by_group.items():
        yield from (own[start : start + group.lanes] for start in range(0, len(own), group.lanes))


def _rungs(epochs: int, halving: int | None) -> list[int]:
    """The epochs after which trials are stopped: epochs / halving, the same again, and so on."""
    rungs: list[int] = []
    while halving and (rung := epochs // halving ** (len(rungs) + 1)):
        rungs.insert(0, rung)
    return rungs


def _holds_floats(dimension: Dimension) -> bool:
    if not isinstance(dimension, Choice):
        return isinstance(dimension, Uniform)
    numbers = all(isinstance(v, Real) and not isinstance(v, bool) for v in dimension.values)
    return numbers and any(isinstance(value, float) for value in dimension.values)


def _traced(params: Params, names: list[str]) -> Params:
    """As Python numbers, which JAX types as weakly as it would inside the model."""
    return {name: (int if name == "seed" else float)(params[name]) for name in names}
