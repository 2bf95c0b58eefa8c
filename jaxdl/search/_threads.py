"""Running small trials on several CPU cores. One small step keeps only one of them busy."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

_MOST_THREADS = 4  # Beyond that, they wait on each other's Python.


def usable_threads() -> int:
    """Only one inside a context such as `jax.enable_x64()`, which other threads would not see."""
    with ThreadPoolExecutor(1) as pool:
        shared = pool.submit(lambda: jax.config.values).result() == jax.config.values
    return min(_MOST_THREADS, os.process_cpu_count() or 1) if shared else 1


@contextlib.contextmanager
def thread_map(threads: int) -> Iterator[tuple[Callable[..., Iterator[Any]], threading.Event]]:
    """A `map`, and an event that asks the calls still running to return when the block is left."""
    pool, leaving = ThreadPoolExecutor(threads), threading.Event()
    try:
        yield (pool.map if threads > 1 else map), leaving
    finally:
        leaving.set()
        pool.shutdown(cancel_futures=True)
