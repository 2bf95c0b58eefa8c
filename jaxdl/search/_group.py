"""Trials that share a structure, and so one compiled step."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import core, linen

from jaxdl._arrays import Tree
from jaxdl.search._space import Params
from jaxdl.search._study import Trial
from jaxdl.search._threads import usable_threads
from jaxdl.train import Diverged, Trained, make_eval_step
from jaxdl.train._data import Block
from jaxdl.train._history import as_validation
from jaxdl.train._identity import describe
from jaxdl.train._loop import divergence
from jaxdl.train._model import forward
from jaxdl.train._program import array_shapes
from jaxdl.train._runner import Runner, Totals
from jaxdl.train._setup import Setup
from jaxdl.train._state import initial_state, initializer

type Build = Callable[[Params], Any]

# On a CPU, batching pays only while a step is too small to hide the cost of starting each op.
_SMALL_STEP_VALUES = 2**17


@dataclasses.dataclass
class Job:
    """A trial in training."""

    trial: Trial
    seed: int
    traced: dict[str, Any]
    group: Group
    state: Tree = None
    error: Exception | None = None


class Group:
    """Trains jobs whose options differ from `fixed` only in those that are traced.

    Attributes:
        lanes: How many jobs one call trains, under `vmap` if more than one.
        threads: How many such calls may run at once.
    """

    lanes = threads = 1

    def __init__(
        self,
        build: Build,
        fixed: Params,
        traced: dict[str, Any],
        setup: Setup,
        variables: Tree,
        batch_size: int,
        shuffle: bool,
    ) -> None:
        """Traces the step, so it raises whatever building or calling the model does."""
        setup = dataclasses.replace(setup, sources=setup.sources.copy())
        self._setup, self._batch_size, self._shuffle = setup, batch_size, shuffle
        self._given = variables = variables and core.unfreeze(dict(variables))
        self._own_orders = "seed" in traced and shuffle and bool(setup.sources.training.size)

        def built(traced: dict[str, Any]) -> tuple[Any, Any]:
            return checked_build(build, fixed | traced)

        def start(traced: dict[str, Any], key: Any, variables: Tree) -> Tree:
            return initial_state(*built(traced), key, setup.example, variables)

        def step(state: Tree, batch: Tree, traced: dict[str, Any]) -> Any:
            return setup.step(*built(traced), like)(state, batch)

        def evaluate(_: None, batch: Tree, variables: Tree, traced: dict[str, Any]) -> Any:
            options: dict[str, Any] = {"metrics": like.metrics, "compute_dtype": like.compute_dtype}
            return None, make_eval_step(built(traced)[0], like.loss, **options)(variables, batch)

        self._start = jax.jit(start).trace(traced, jax.random.key(0), variables)
        self._shapes = jax.tree.map(_abstract, self._start.out_info)
        self.like = like = setup.untrained(built(traced)[0], self._shapes.variables, batch_size)
        self._steps = jax.jit(step), jax.jit(evaluate)
        batch = setup.sources.training.first_batch(batch_size)
        program = self._steps[0].trace(self._shapes, batch, traced).jaxpr.jaxpr
        self._example, self._checked, self._compiling = traced, set[str](), threading.Lock()
        self._step_values = sum(map(prod, array_shapes(program)))
        self.state_bytes = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(self._shapes))

    def check(self, model: linen.Module) -> None:
        """Calls the model with its plain values, since traced ones escape the layers' checks."""
        if (description := repr(describe(model))) not in self._checked:
            call = functools.partial(forward, model, x=self._setup.example, key=jax.random.key(0))
            jax.eval_shape(call, self._shapes.variables)
            self._checked.add(description)

    def widen(self, jobs: int, memory_limit: int, vectorize: bool | None, halving: bool) -> None:
        """Chooses `lanes`, which is then fixed: another width would be another compilation."""
        sources, small = self._setup.sources, self._step_values < _SMALL_STEP_VALUES
        if vectorize is None and self._setup.placement.on_cpu:
            # A stopped trial's lane goes on running, which only an accelerator can afford.
            vectorize = small and not halving
            arrays = sources.training.size and sources.validation and sources.validation.size
            self.threads = usable_threads() if small and arrays else 1
        # As if nothing that a step computes were ever freed.
        most = max(1, memory_limit // (self.state_bytes + 4 * self._step_values) // self.threads)
        calls = max(self.threads, -(-jobs // most))
        self.lanes = 1 if vectorize is False else -(-jobs // calls)

    def trained(self, model: linen.Module, variables: Tree, trial: Trial) -> Trained:
        variables = jax.device_put(variables)
        return dataclasses.replace(
            self.like, model=model, variables=variables, history=trial.history
        )

    def advance(self, jobs: Sequence[Job], epochs: int, leaving: threading.Event) -> None:
        """Trains at most `lanes` jobs, all equally far on, until they have done `epochs`."""
        training, validation = self._setup.sources.training, self._setup.sources.validation
        assert validation is not None
        lanes = [*jobs, *[jobs[0]] * (self.lanes - len(jobs))]
        with self._compiling:
            state = self._stack([job.state or self._initial_state(job) for job in lanes])
            (trainer, steps), (scorer, val_steps), val_size = self._runners
        traced = jax.device_put([job.traced for job in lanes])
        seeds = [job.seed if self._shuffle else None for job in lanes]
        seeds = seeds if self._own_orders else seeds[:1]
        for epoch in range(jobs[0].trial.history.epochs, epochs):
            fitted, scored = (_LaneTotals(self, len(jobs)) for _ in range(2))
            blocks = [training.blocks(self._batch_size, steps, epoch, seed) for seed in seeds]
            state = trainer.run(state, self._merge(blocks), fitted, traced, after_block=fitted.lost)
            scorer.run(
                None, validation.blocks(val_size, val_steps, epoch), scored, state.variables, traced
            )
            for job, *totals in zip(jobs, fitted.each, scored.each, strict=True):
                _end_epoch(job, epoch, *totals)
            if leaving.is_set() or all(job.error for job in jobs):
                return
        state = state if self.lanes == 1 else jax.device_get(state)
        for lane, job in enumerate(jobs):
            job.state = state if self.lanes == 1 else jax.tree.map(lambda x: x[lane], state)  # noqa: B023

    @functools.cached_property
    def _initializer(self) -> Callable[..., Tree]:
        return initializer(self._start)

    def _initial_state(self, job: Job) -> Tree:
        return self._initializer(job.traced, jax.random.key(job.seed), self._given)

    @functools.cached_property
    def _runners(self) -> tuple[Any, ...]:
        """For training and validation, a runner and its steps a block; then the latter's rows."""
        sources, (step, evaluate) = self._setup.sources, self._steps
        assert sources.validation is not None
        state = jax.eval_shape(self._stack_traced, [self._shapes] * self.lanes)
        traced, size = [self._example] * self.lanes, self.like._rows_to_score
        batch = sources.training.first_batch(self._batch_size)
        batch = self._stack([batch] * self.lanes) if self._own_orders else batch
        trainer = Runner(
            self._mapped(step, 0, 0 if self._own_orders else None), self._setup.placement
        )
        scorer = Runner(self._mapped(evaluate, None, None, 0), self._setup.placement)
        first = sources.validation.first_batch(size)
        return (
            (trainer, trainer.block_steps(state, batch, traced)),
            (scorer, scorer.block_steps(None, first, state.variables, traced)),
            size,
        )

    def _mapped(self, step: Callable[..., Any], *axes: int | None) -> Callable[..., Any]:
        """`step` for all lanes. Its last argument becomes a list of their traced options."""
        mapped = step if self.lanes == 1 else jax.vmap(step, (*axes, 0), axis_size=self.lanes)
        return lambda *args: mapped(*args[:-1], self._stack_traced(args[-1]))

    def _merge(self, sources: Sequence[Iterable[Block]]) -> Iterator[Block]:
        for blocks in zip(*sources, strict=True):
            batches = [block.batches for block in blocks]
            merged = self._stack(batches, axis=1) if self._own_orders else batches[0]
            yield Block(merged, blocks[0].steps)

    def _stack(self, trees: list[Tree], axis: int = 0, xp: Any = np) -> Tree:
        return trees[0] if self.lanes == 1 else jax.tree.map(lambda *x: xp.stack(x, axis), *trees)

    def _stack_traced(self, trees: list[Tree]) -> Tree:
        return self._stack(trees, xp=jnp)


class _LaneTotals:
    """Hands each real lane's logs to its own `Totals`."""

    def __init__(self, group: Group, jobs: int) -> None:
        self.each, self._mapped = [Totals(group.like.metrics) for _ in range(jobs)], group.lanes > 1

    def add(self, logs: Tree, steps: int) -> None:
        logs = jax.device_get(logs)
        for lane, totals in enumerate(self.each):
            totals.add(jax.tree.map(lambda x: x[:, lane], logs) if self._mapped else logs, steps)  # noqa: B023

    def lost(self, _: Tree) -> bool:
        return all(totals.first_skipped is not None for totals in self.each)


def checked_build(build: Build, params: Params) -> tuple[Any, Any]:
    built = build(dict(params))
    if not (isinstance(built, tuple | list) and len(built) == 2 and hasattr(built[1], "update")):
        raise TypeError(f"build must return (model, optimizer), got {type(built).__name__}.")
    return built[0], built[1]


def _end_epoch(job: Job, epoch: int, fitted: Totals, scored: Totals) -> None:
    if job.error is None and fitted.first_skipped is not None:
        job.error = Diverged(divergence(epoch, fitted.first_skipped))
    if job.error is None:
        job.trial.history.add(fitted.result() | as_validation(scored.result()))


def _abstract(leaf: Any) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype)
