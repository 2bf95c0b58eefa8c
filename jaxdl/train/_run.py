"""How far a run has got: all that an epoch changes, and that a checkpoint holds."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from jaxdl._arrays import Tree
from jaxdl.train._callbacks import Callback, Event
from jaxdl.train._history import History
from jaxdl.train._identity import describe
from jaxdl.train._state import TrainState


@dataclasses.dataclass
class Run:
    state: TrainState
    callbacks: Sequence[Callback]
    history: History = dataclasses.field(default_factory=History)
    kept: Tree = None
    kept_epoch: int | None = None
    kept_by: Any = None  # Like the next, a description of a callback.
    stopped_by: Any = None

    @property
    def variables(self) -> Tree:
        return self.state.variables if self.kept is None else self.kept

    def end_epoch(self, logs: dict[str, float]) -> BaseException | None:
        """Records `logs` and calls every callback. An error is returned, to raise after saving."""
        self.history.add(logs)
        copy = functools.cache(functools.partial(_copy, self.state.variables))
        scale = self.state.update_scale.item()
        history = History({name: list(values) for name, values in self.history.items()})
        event = Event(history.epochs - 1, dict(logs), history, self.kept_epoch, scale, copy)
        failure = None
        for callback in self.callbacks:
            already_kept = event.keep
            try:
                callback(event)
            except BaseException as error:
                failure = failure or error
            if event.keep and not already_kept:
                self.kept_by = _keeper(callback)
            if event.stop and self.stopped_by is None:
                self.stopped_by = describe(callback)
        if event.keep:
            self.kept, self.kept_epoch = event.variables, event.epoch
        if event.update_scale != scale:
            new_scale = jnp.full_like(self.state.update_scale, event.update_scale)
            self.state = dataclasses.replace(self.state, update_scale=new_scale)
        return failure

    def progress(self) -> dict[str, Any]:
        return {
            "history": list(self.history.items()),
            "kept_epoch": self.kept_epoch,
            "kept_by": self.kept_by,
            "stopped_by": self.stopped_by,
            "callbacks": {name: each.state_dict() for name, each in self._stateful().items()},
        }

    def restore(self, state: TrainState, kept: Tree, progress: dict[str, Any]) -> None:
        self.state, self.history = state, History(progress["history"])
        # A decision holds only while the callback that made it is still there.
        if progress["stopped_by"] in map(describe, self.callbacks):
            self.stopped_by = progress["stopped_by"]
        if progress["kept_by"] in map(_keeper, self.callbacks):
            self.kept, self.kept_epoch = kept, progress["kept_epoch"]
            self.kept_by = progress["kept_by"]
        for name, callback in self._stateful().items():
            if name in progress["callbacks"]:
                callback.load_state_dict(progress["callbacks"][name])

    def _stateful(self) -> dict[str, Any]:
        stateful = [each for each in self.callbacks if hasattr(each, "state_dict")]
        return {f"{type(each).__name__} {i}": each for i, each in enumerate(stateful)}


def _keeper(callback: Callback) -> Any:
    """More patience does not change which epoch is best."""
    return getattr(callback, "restore_best", True) and getattr(
        callback, "__name__", type(callback).__name__
    )


@jax.jit
def _copy(tree: Tree) -> Tree:
    return jax.tree.map(jnp.copy, tree)
