"""Functional deep learning on JAX.

Subpackages load on first use, so the functional core never pays for importing Flax.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxdl import (
        datasets,
        losses,
        metrics,
        models,
        nn,
        ops,
        optim,
        preprocessing,
        search,
        train,
    )
    from jaxdl.models import summary
    from jaxdl.train import fit, load

__all__ = [
    "datasets",
    "fit",
    "load",
    "losses",
    "metrics",
    "models",
    "nn",
    "ops",
    "optim",
    "preprocessing",
    "search",
    "summary",
    "train",
]

_FUNCTIONS = {"fit": "train", "load": "train", "summary": "models"}


def __getattr__(name: str) -> Any:
    if name in _FUNCTIONS:
        return getattr(import_module(f"jaxdl.{_FUNCTIONS[name]}"), name)
    if name in __all__:
        return import_module(f"jaxdl.{name}")
    raise AttributeError(f"module 'jaxdl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
