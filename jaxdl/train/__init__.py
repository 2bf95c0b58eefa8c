"""The pure training step, and `fit`, which drives it."""

from jaxdl.train._augment import random_crop, random_flip
from jaxdl.train._callbacks import EarlyStopping, Event, ReduceOnPlateau
from jaxdl.train._errors import Diverged, Interrupted
from jaxdl.train._export import Exported, load
from jaxdl.train._fit import fit
from jaxdl.train._history import History
from jaxdl.train._loggers import CSVLogger, TensorBoard
from jaxdl.train._state import TrainState, init
from jaxdl.train._step import make_eval_step, make_step
from jaxdl.train._trained import Trained

__all__ = [
    "CSVLogger",
    "Diverged",
    "EarlyStopping",
    "Event",
    "Exported",
    "History",
    "Interrupted",
    "ReduceOnPlateau",
    "TensorBoard",
    "TrainState",
    "Trained",
    "fit",
    "init",
    "load",
    "make_eval_step",
    "make_step",
    "random_crop",
    "random_flip",
]
