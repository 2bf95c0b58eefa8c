"""Optimizers as pure (init, update) pairs, with optax's names, arguments and state."""

from jaxdl.ops import RowSparse
from jaxdl.optim._adagrad import adagrad
from jaxdl.optim._adam import adam, adamw, lazy_adam
from jaxdl.optim._combine import apply_updates, chain, clip_by_global_norm, partition
from jaxdl.optim._ftrl import ftrl
from jaxdl.optim._pair import sparse_leaves
from jaxdl.optim._rmsprop import rmsprop
from jaxdl.optim._sgd import sgd

__all__ = [
    "RowSparse",
    "adagrad",
    "adam",
    "adamw",
    "apply_updates",
    "chain",
    "clip_by_global_norm",
    "ftrl",
    "lazy_adam",
    "partition",
    "rmsprop",
    "sgd",
    "sparse_leaves",
]
