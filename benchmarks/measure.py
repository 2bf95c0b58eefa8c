"""What a workload is, and how a contender times itself."""

import dataclasses
import sys
import time
from collections.abc import Callable

import numpy as np

# A shared machine's speed changes from second to second, so contenders take short turns.
TURN_SECONDS, TURNS = 0.25, 8
MOST_SECONDS = 4.0  # Slow contenders take fewer.
TURN_OVER = "turn over"


@dataclasses.dataclass
class Measurement:
    first_s: float  # The first call, compilation included.
    samples_ms: list[float]
    check: list[float]  # Numbers that every contender must agree on.
    compile_s: float = 0  # What JAX spent tracing, lowering and compiling in the first call.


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
        self.units, self.laps, self.turns, self.compiling = units, [], 0, []
        if jax := sys.modules.get("jax"):
            jax.monitoring.register_event_time_span_listener(self._note)
        self.start_turn()

    def _note(self, event, start, end, **_):
        if "/compile/" in event and not self.laps:
            outside = [span for span in self.compiling if span[0] < start]  # Traces nest.
            self.compiling = [*outside, (start, end)]

    def start_turn(self):
        self.lap_began = self.turn_began = time.perf_counter()

    def lap(self):
        """Returns whether there are enough laps. It may first wait for the others' turns."""
        now = time.perf_counter()
        self.laps.append(now - self.lap_began)
        self.lap_began = now
        if len(self.laps) > 1 and now - self.turn_began < TURN_SECONDS:
            return False
        self.turns += 1
        input(TURN_OVER + "\n")
        enough = self.turns > TURNS or sum(self.laps[1:]) > MOST_SECONDS
        self.start_turn()
        return enough

    def measurement(self, check):
        first, *laps = self.laps
        compiling = sum(end - start for start, end in self.compiling)
        return Measurement(first, [1e3 * lap / self.units for lap in laps], check, compiling)


def measure(run, units=1, check=flat):
    """Times `run`, which must block until its work is done. `check` reads its first result."""
    watch = Stopwatch(units)
    result = run()
    watch.lap()
    numbers = check(result)
    del result
    watch.start_turn()
    while True:
        run()
        if watch.lap():
            return watch.measurement(numbers)
