"""Copying chosen rows of an array into memory that JAX's CPU backend can use as it is."""

import threading
import weakref

import numpy as np

_ALIGNMENT = 64
_SMALL_BYTES = 2**20
_LENDING = threading.Lock()  # A search reads the same data from several threads.


class RowCopier:
    """Gives `array[index]`. It fills large buffers again once nothing refers to their rows.

    Getting fresh memory from the operating system can take ten times as long as the copy.
    """

    def __init__(self) -> None:
        self._lent: list[tuple[np.ndarray, weakref.ref[np.ndarray]]] = []

    def take(self, array: np.ndarray, index: np.ndarray) -> np.ndarray:
        size = len(index) * array[:1].nbytes
        # `take` is faster, but copies the whole of an array that is not contiguous.
        if not array.flags.c_contiguous:
            return np.asarray(array[index])
        if size < _SMALL_BYTES:
            return np.asarray(array.take(index, 0))
        with _LENDING:
            rows = self._lend(size).view(array.dtype).reshape(len(index), *array.shape[1:])
        array.take(index, 0, rows, mode="clip")  # The default mode would go through a buffer.
        return rows

    def _lend(self, size: int) -> np.ndarray:
        free = [memory for memory, user in self._lent if user() is None]
        memory = next((each for each in free if len(each) == size), None)
        if memory is None:
            self._lent = [pair for pair in self._lent if pair[1]() is not None]
            memory = _aligned(size)
        # Views of this array keep it alive. Those of a plain view would refer only to `memory`.
        rows = np.frombuffer(memory.data, np.uint8)
        self._lent = [pair for pair in self._lent if pair[0] is not memory]
        self._lent.append((memory, weakref.ref(rows)))
        return rows


def _aligned(size: int) -> np.ndarray:
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size]
