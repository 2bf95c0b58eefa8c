"""Telling any linen model whether it is training."""

import inspect
from typing import Any

from flax import linen

# The names that models give their mode, and the value that means training.
_MODE_FLAGS = {"train": True, "training": True, "is_training": True}
_MODE_FLAGS |= {"deterministic": False, "use_running_average": False}


def mode_argument(model: linen.Module, train: bool) -> dict[str, Any]:
    # A bridged NNX module passes its arguments on to the class that it wraps.
    names = inspect.signature(getattr(model, "nnx_class", type(model)).__call__).parameters
    return {name: value == train for name, value in _MODE_FLAGS.items() if name in names}
