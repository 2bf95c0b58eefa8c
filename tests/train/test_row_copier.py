import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

from jaxdl.train._row_copier import RowCopier

ARRAY = np.arange(2**20, dtype=np.float32).reshape(64, -1)
FIRST, SECOND = np.arange(32), np.arange(63, 31, -1)


@pytest.mark.parametrize("hold", [lambda rows: rows, lambda rows: rows[1:].T, jax.device_put])
def test_rows_stay_as_they_are_while_anything_refers_to_them(hold):
    copier = RowCopier()
    held = hold(copier.take(ARRAY, FIRST))
    for _ in range(3):
        np.testing.assert_array_equal(copier.take(ARRAY, SECOND), ARRAY[SECOND])
    np.testing.assert_array_equal(held, hold(ARRAY[FIRST]))


def test_a_buffer_that_is_let_go_is_filled_again():
    copier = RowCopier()
    address = copier.take(ARRAY, FIRST).ctypes.data
    squatter = np.empty(2**21 + 64, np.uint8)  # It would get that memory, had it been freed.
    assert copier.take(ARRAY, SECOND).ctypes.data == address
    assert address % 64 == 0
    assert not 0 <= address - squatter.ctypes.data < 64


def test_threads_never_get_the_same_buffer(monkeypatch):
    copier = RowCopier()
    copier.take(ARRAY, FIRST)
    frombuffer = np.frombuffer
    # Lets the other thread run between finding a free buffer and noting that it is lent.
    monkeypatch.setattr(np, "frombuffer", lambda *args: time.sleep(0.05) or frombuffer(*args))
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda index: copier.take(ARRAY, index), [FIRST, SECOND])
    np.testing.assert_array_equal([first, second], [ARRAY[FIRST], ARRAY[SECOND]])
