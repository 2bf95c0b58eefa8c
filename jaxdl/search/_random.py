"""Random search (Bergstra and Bengio, 2012)."""

import math

from jaxdl.search._space import Params
from jaxdl.search._strategy import Seeded


class Random(Seeded):
    """Draws each option on its own, and avoids repeating a trial.

    >>> Random({"width": [32]}).ask()
    {'width': 32}
    """

    batch_size = math.inf

    def ask(self) -> Params:
        return self._untried(self._anywhere)
