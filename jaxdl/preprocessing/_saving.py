"""Fitted preprocessing as JSON."""

import abc
import json
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from jaxdl._files import write_atomically

FORMAT_VERSION = 1


class NotFitted(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr(scaler, "mean_")` is false before fitting."""


class Preprocessor(abc.ABC):
    """Something that `fit` takes as `preprocess=`, and that an export can hold."""

    _kinds: ClassVar[dict[str, type[Preprocessor]]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("jaxdl."):
            cls._kinds[cls.__name__] = cls

    @abc.abstractmethod
    def transform(self, x: Any) -> Any: ...

    @abc.abstractmethod
    def _state(self) -> dict[str, Any]: ...

    @classmethod
    @abc.abstractmethod
    def _from_state(cls, state: dict[str, Any]) -> Self: ...

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the fitted state as JSON, for `preprocessing.load`."""
        write_atomically(path, to_json(self).encode())

    def _varies_in_length(self, path: tuple[Any, ...]) -> bool:
        """Whether the array at `path` in the result grows to fit the longest row."""
        return False

    def _not_fitted(self) -> Exception:
        return NotFitted(f"This {type(self).__name__} is not fitted yet: call fit first.")


def to_json(preprocessor: Any) -> str:
    kind = type(preprocessor).__name__
    if Preprocessor._kinds.get(kind) is not type(preprocessor):
        raise TypeError(
            f"Only jaxdl's own scalers and encoders can be saved, not {type(preprocessor)}."
        )
    document = {"format": FORMAT_VERSION, "kind": kind, "state": preprocessor._state()}
    return json.dumps(document, default=lambda array: np.asarray(array).tolist())


def from_json(text: str | bytes, source: object) -> Any:
    try:
        document = json.loads(text)
        if document["format"] <= FORMAT_VERSION:
            return Preprocessor._kinds[document["kind"]]._from_state(document["state"])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{source} is damaged, or is not a saved scaler or encoder.") from error
    raise ValueError(
        f"{source} has format {document['format']}, and this jaxdl reads up to {FORMAT_VERSION}. "
        "Upgrade jaxdl."
    )


def load(path: str | PathLike[str]) -> Any:
    """The scaler or encoder that `save` wrote to `path`."""
    return from_json(Path(path).read_bytes(), path)
