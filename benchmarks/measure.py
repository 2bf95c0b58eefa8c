"""What a workload is, and how a contender times itself."""

import dataclasses
import time
from collections.abc import Callable

import numpy as np

SECONDS = 2.0  # How long a contender goes on taking samples.


@dataclasses.dataclass
class Measurement:
    first_s: float  # The first call, compilation included.
    samples_ms: list[float]
    check: list[float]  # Numbers that every contender must agree on.


@dataclasses.dataclass
class Workload:
    """The first contender is the one that the others are checked against and compared with.

    `flops` and `bytes` are the least arithmetic and memory traffic of a plain implementation.
    """

    description: str
    contenders: dict[str, Callable[[], Measurement]]
    tolerance: float = 1e-3
    flops: float = 0
    bytes: float = 0


def flat(*arrays):
    return [value for array in arrays for value in np.asarray(array, float).ravel()[:64].tolist()]


class Stopwatch:
    """Times laps of `units` units of work each. The first lap is reported apart."""

    def __init__(self, units=1):
        self.units, self.marks = units, [time.perf_counter()]

    def lap(self):
        """Returns whether there are enough laps."""
        self.marks.append(time.perf_counter())
        return self.marks[-1] - self.marks[1] > SECONDS or len(self.marks) > 200

    def measurement(self, check):
        first, *laps = np.diff(self.marks)
        return Measurement(first, [1e3 * lap / self.units for lap in laps], check)


def measure(run, units=1, check=flat):
    """Times `run`, which must block until its work is done. `check` reads its first result."""
    watch = Stopwatch(units)
    result = run()
    watch.lap()
    paused = time.perf_counter()
    numbers = check(result)
    del result
    watch.marks = [mark + time.perf_counter() - paused for mark in watch.marks]
    while True:
        run()
        if watch.lap():
            return watch.measurement(numbers)
