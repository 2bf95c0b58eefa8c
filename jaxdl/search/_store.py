"""A study on disk: its settings, a file for each finished trial, and the best one's variables."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import jax
from flax import serialization

from jaxdl._files import write_atomically
from jaxdl.search._space import Space
from jaxdl.search._study import Trial
from jaxdl.train import History
from jaxdl.train._identity import describe, first_difference

FORMAT_VERSION = 1


class Store:
    """The folder of one study. `settings` must be equal for it to be resumed."""

    def __init__(self, folder: str | PathLike[str], space: Space, settings: dict[str, Any]) -> None:
        self._folder, self._space = Path(folder).expanduser(), space
        self._header = self._folder / "study.json"
        self._settings = json.loads(json.dumps(describe({"space": space, **settings})))

    def read(self) -> dict[int, Trial]:
        if not self._header.exists():
            return {}
        header = _read_json(self._header, "format", "settings")
        reason = first_difference(header["settings"], self._settings, "")
        if header["format"] > FORMAT_VERSION:
            reason = f"its format, {header['format']}, needs a newer jaxdl"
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
            _write_json(self._header, {"format": FORMAT_VERSION, "settings": self._settings})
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

    def _read_trial(self, path: Path) -> Trial:
        record = _read_json(path, "number", "params", "value", "status", "reason", "history")
        record["params"] = self._space.from_plain(record["params"])
        record["history"] = History(record["history"])
        return Trial(**record)

    def _path(self, trial: Trial, suffix: str) -> Path:
        return self._folder / f"trial-{trial.number:05}.{suffix}"


def _write_json(path: Path, record: dict[str, Any]) -> None:
    write_atomically(path, json.dumps(record, indent=1).encode())


def _read_json(path: Path, *keys: str) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        return {key: record[key] for key in keys}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or was not written by a search.") from error
