"""Hyperparameter and architecture search: spaces, strategies, and two ways to run them."""

from jaxdl.search._annealing import Annealing
from jaxdl.search._controller import Controller
from jaxdl.search._genetic import Genetic
from jaxdl.search._grid import Grid
from jaxdl.search._minimize import minimize
from jaxdl.search._optuna import Optuna
from jaxdl.search._random import Random
from jaxdl.search._space import Choice, IntRange, LogUniform, Uniform
from jaxdl.search._strategy import Strategy
from jaxdl.search._study import Study, Trial
from jaxdl.search._tune import tune

__all__ = [
    "Annealing",
    "Choice",
    "Controller",
    "Genetic",
    "Grid",
    "IntRange",
    "LogUniform",
    "Optuna",
    "Random",
    "Strategy",
    "Study",
    "Trial",
    "Uniform",
    "minimize",
    "tune",
]
