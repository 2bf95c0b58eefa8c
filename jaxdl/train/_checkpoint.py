"""Saving a run after each epoch and resuming it, on Orbax."""

import dataclasses
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from jaxdl._arrays import Tree
from jaxdl.train._identity import first_difference, same_fingerprint, shapes
from jaxdl.train._run import Run

FORMAT_VERSION = 1

_CHANGED = {
    "outputs": "the model computes other outputs from the same variables",
    "loss": "the data, its preprocessing or the loss is different",
}


@dataclasses.dataclass
class Checkpoints:
    """The checkpoints of one run in one folder.

    Attributes:
        settings: What must be equal for a run to resume.
        optimizer: The optimizer's response to a fixed trial, which must be close.
        data: The fingerprint of the data, which must be close.
        probe: Gives some "outputs" and a "loss" under given variables, which must be close.
    """

    folder: str | PathLike[str]
    settings: dict[str, Any]
    optimizer: list[float]
    data: list[list[float]]
    probe: Callable[[Tree], dict[str, list[float]]]

    def __post_init__(self) -> None:
        # Orbax writes to a temporary folder, renames it when complete, and only then deletes.
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._manager = ocp.CheckpointManager(Path(self.folder).absolute(), options=options)

    def close(self) -> None:
        self._manager.close()

    def save(self, run: Run) -> None:
        record = {
            "format": FORMAT_VERSION,
            "settings": self._settings(run),
            "optimizer": self.optimizer,
            "data": self.data,
            "probe": self.probe(run.state.variables),
            "progress": run.progress(),
        }
        arrays = _numbered((run.state, run.kept))
        items = ocp.args.Composite(
            arrays=ocp.args.StandardSave(arrays), run=ocp.args.JsonSave(record)
        )
        self._manager.save(run.history.epochs, args=items, force=True)

    def resume(self, run: Run, epochs: int) -> None:
        """Moves `run` on to the latest checkpoint, if there is one."""
        latest = self._manager.latest_step()
        if latest is None:
            return
        record = self._read(latest, run=ocp.args.JsonRestore())["run"]
        if record["format"] > FORMAT_VERSION:
            raise self._refusal(f"its format, {record['format']}, needs a newer jaxdl")
        if reason := first_difference(record["settings"], self._settings(run), ""):
            raise self._refusal(reason)
        if not np.allclose(record["optimizer"], self.optimizer, 1e-4, 0, equal_nan=True):
            raise self._refusal("the optimizer or one of its settings is different")
        if not same_fingerprint(record.get("data", self.data), self.data):
            raise self._refusal(_CHANGED["loss"])
        if latest > epochs:
            raise self._refusal(f"it is at epoch {latest}, beyond epochs={epochs}")

        kept = None if record["progress"]["kept_epoch"] is None else run.state.variables
        target = _numbered((run.state, kept))
        arrays = self._read(latest, arrays=ocp.args.StandardRestore(target))["arrays"]
        leaves = [arrays[key] for key in target]
        state, kept = jax.tree.unflatten(jax.tree.structure((run.state, kept)), leaves)
        for name, now in self.probe(state.variables).items():
            saved = np.array(record["probe"][name])
            # Loose enough for the lower precision of another kind of device.
            slack = 1e-4 + 0.02 * np.abs(np.nan_to_num(saved)).max(initial=0)
            if len(saved) != len(now) or not np.allclose(saved, now, 0, slack, equal_nan=True):
                raise self._refusal(_CHANGED[name])
        run.restore(state, kept, record["progress"])

    def _settings(self, run: Run) -> dict[str, Any]:
        arrays = {"model": shapes(run.state.variables), "optimizer": shapes(run.state.opt_state)}
        settings = self.settings | {f"{name}'s array": value for name, value in arrays.items()}
        return json.loads(json.dumps(settings))

    def _read(self, epoch: int, **items: Any) -> Any:
        try:
            return self._manager.restore(epoch, args=ocp.args.Composite(**items))
        except Exception as error:
            raise ValueError(
                f"Cannot read the checkpoint {Path(self.folder, str(epoch))}: it is damaged or was "
                f"not written by fit ({error}). Move it away to resume from the one before."
            ) from error

    def _refusal(self, reason: str) -> ValueError:
        return ValueError(
            f"Cannot resume from the checkpoint in {self.folder}: {reason}. It was left as it is; "
            "for a new run, use another checkpoint_dir."
        )


def _numbered(tree: Tree) -> dict[str, Any]:
    """Keys that are safe as file names, in the order of the leaves."""
    return {f"{number:05}": array for number, array in enumerate(jax.tree.leaves(tree))}
