"""A study on disk: its settings, a file for each finished trial, and the best one's variables."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import serialization

from jaxdl._files import write_atomically
from jaxdl.search._space import Choice, Dimension, Space
from jaxdl.search._study import Trial
from jaxdl.train import History
from jaxdl.train._identity import describe, first_difference, same_fingerprint

FORMAT_VERSION = 1


class Store:
    """The folder of one study. `settings` and `data` must match for it to be resumed."""

    def __init__(
        self,
        folder: str | PathLike[str],
        space: Space,
        settings: dict[str, Any],
        data: list[list[float]],
    ) -> None:
        self._folder, self._space, self._data = Path(folder).expanduser(), space, data
        self._header = self._folder / "study.json"
        options = {name: _labelled(dimension) for name, dimension in space.items()}
        self._settings = json.loads(json.dumps(describe({"space": options, **settings})))

    def read(self) -> dict[int, Trial]:
        if not self._header.exists():
            return {}
        if (version := _read_json(self._header, "format")["format"]) > FORMAT_VERSION:
            reason: str | None = f"its format, {version}, needs a newer jaxdl"
        else:
            settings, data = _read_json(self._header, "settings", "data").values()
            reason = first_difference(settings, self._settings, "")
            if not reason and not same_fingerprint(data, self._data):
                reason = "the data, its preprocessing or the initial variables are different"
        if reason:
            raise ValueError(
                f"Cannot resume the study in {self._folder}: {reason}. It was left as it is; for "
                "a new study, use another directory."
            )
        trials = map(self._read_trial, sorted(self._folder.glob("trial-*.json")))
        return {trial.number: trial for trial in trials}

    def write(self, trial: Trial, variables: Any = None) -> None:
        """`variables` replace those of the earlier best, once this trial is on record."""
        if not self._header.exists():
            identity = {"settings": self._settings, "data": self._data}
            _write_json(self._header, {"format": FORMAT_VERSION, **identity})
        if variables is not None:
            leaves = jax.device_get(jax.tree.leaves(variables))
            write_atomically(self._path(trial, "msgpack"), serialization.to_bytes(leaves))
        record = vars(trial) | {"params": self._space.to_plain(trial.params)}
        record["value"] = None if trial.status == "failed" else trial.value
        _write_json(self._path(trial, "json"), record)
        if variables is not None:
            for path in set(self._folder.glob("trial-*.msgpack")) - {self._path(trial, "msgpack")}:
                path.unlink()

    def variables(self, trial: Trial, like: Any) -> Any:
        path, (leaves, structure) = self._path(trial, "msgpack"), jax.tree.flatten(like)
        try:
            saved = list(serialization.msgpack_restore(path.read_bytes()).values())
        except Exception as error:
            raise ValueError(
                f"{path} is missing or damaged ({error}). To train that trial again, delete "
                f"{self._path(trial, 'json').name} too."
            ) from error
        if [leaf.shape for leaf in saved] != [leaf.shape for leaf in leaves]:
            raise ValueError(f"{path} is of another model. For a new study, use another directory.")
        return jax.tree.unflatten(structure, jax.device_put(saved))

    def forget(self, trials: list[Trial]) -> None:
        for trial in trials:
            self._path(trial, "json").unlink(missing_ok=True)
        self._header.unlink(missing_ok=True)

    def _read_trial(self, path: Path) -> Trial:
        record = _read_json(path, "number", "params", "value", "status", "reason", "history")
        record["params"] = self._space.from_plain(record["params"])
        record["history"] = History(record["history"])
        return Trial(**record)

    def _path(self, trial: Trial, suffix: str) -> Path:
        return self._folder / f"trial-{trial.number:05}.{suffix}"


def _labelled(dimension: Dimension) -> Any:
    """A choice is stored as an index, so even arrays and lambdas must be told apart."""

    def label(value: Any) -> Any:
        if getattr(value, "__name__", "") == "<lambda>":
            numbers = [each for each in value.__code__.co_consts if isinstance(each, int | float)]
            return ["lambda", *value.__code__.co_names, *numbers]
        return value.tolist() if isinstance(value, np.ndarray | jax.Array) else value

    return list(map(label, dimension.values)) if isinstance(dimension, Choice) else dimension


def _write_json(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(record, indent=1).encode())


def _read_json(path: Path, *keys: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        return {key: record[key] for key in keys}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or was not written by a search.") from error
