"""Importing a library that only one of jaxdl's extras installs."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, from jaxdl's `{extra}` extra. In a clone of "
            f"jaxdl, run: pip install '.[{extra}]'"
        ) from error
