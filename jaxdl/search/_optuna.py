"""Optuna's samplers as strategies."""

import math
from collections.abc import Mapping
from typing import Any

from jaxdl._extras import require
from jaxdl.search._space import Choice, Dimension, IntRange, LogUniform, Params, Space


class Optuna:
    """Asks an Optuna sampler, such as `TPESampler(seed=0)`. Passing one as `strategy` does this.

    Args:
        batch_size: How many trials `tune` may ask for at once.
    """

    def __init__(self, space: Mapping[str, Any], sampler: Any, *, batch_size: int = 1) -> None:
        self._optuna = optuna = require("optuna", "optuna")
        self.space, self.sampler, self.batch_size = Space(space), sampler, batch_size
        self._distributions = {name: self._distribution(each) for name, each in self.space.items()}
        self._asked: list[Any] = []
        level = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(max(level, optuna.logging.WARNING))
        self.study = optuna.create_study(sampler=sampler)
        optuna.logging.set_verbosity(level)

    def ask(self) -> Params:
        self._asked.append(self.study.ask(self._distributions))
        return self.space.from_plain(self._asked[-1].params)

    def tell(self, params: Params, value: float) -> None:
        plain = self.space.to_plain(params)
        # Some samplers fit a model to the values, which an infinite one would spoil.
        state = self._optuna.trial.TrialState["COMPLETE" if math.isfinite(value) else "FAIL"]
        result = value if math.isfinite(value) else None
        if asked := next((trial for trial in self._asked if trial.params == plain), None):
            self._asked.remove(asked)
            self.study.tell(asked, result, state)
        else:
            known = {"params": plain, "distributions": self._distributions}
            self.study.add_trial(self._optuna.create_trial(state=state, value=result, **known))

    def _distribution(self, dimension: Dimension) -> Any:
        kinds = self._optuna.distributions
        if isinstance(dimension, Choice):
            return kinds.CategoricalDistribution(range(len(dimension.values)))
        if isinstance(dimension, IntRange):
            return kinds.IntDistribution(dimension.low, dimension.values[-1], step=dimension.step)
        log = isinstance(dimension, LogUniform)
        return kinds.FloatDistribution(dimension.low, dimension.high, log=log)
