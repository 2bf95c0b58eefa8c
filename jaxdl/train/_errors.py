"""The ways in which a run ends early. Each carries the model as it then stood."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from jaxdl.train._trained import Trained


class Diverged(FloatingPointError):
    """The loss or a gradient was not finite. `trained` has had none of the bad updates."""

    trained: Trained


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the run. `trained` has all the steps that were taken."""

    trained: Trained


@contextlib.contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C into a flag, so that it cannot land between donation and a result."""
    pressed = threading.Event()

    def handle(*_: Any) -> None:
        if pressed.is_set():
            raise KeyboardInterrupt
        pressed.set()

    ours = threading.current_thread() is threading.main_thread()
    ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if ours:
        signal.signal(signal.SIGINT, handle)
    try:
        yield pressed
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
