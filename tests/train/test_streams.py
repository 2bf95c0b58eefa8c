import tracemalloc

import numpy as np
import pytest

from jaxdl import nn, preprocessing
from tests.arrays import assert_close
from tests.train.problems import blobs, fit

X, Y = blobs(41)


def batches(x=X, y=Y):
    return [(x[start : start + 16], y[start : start + 16]) for start in range(0, len(x), 16)]


class Reusing:
    """Fills the same buffer for every batch, and has no length."""

    def __iter__(self):
        buffer = np.empty((16, 4), np.float32)
        for x, y in batches():
            buffer[: len(x)] = x
            yield buffer[: len(x)], y


@pytest.fixture(params=["list", "reused buffer", "PyTorch", "Grain"])
def stream(request):
    if request.param == "PyTorch":
        torch = request.getfixturevalue("torch")
        rows = torch.utils.data.TensorDataset(torch.tensor(X), torch.tensor(Y))
        return torch.utils.data.DataLoader(rows, 16)
    if request.param == "Grain":
        import grain

        return grain.MapDataset.source(list(zip(X, Y, strict=True))).batch(16)
    return batches() if request.param == "list" else Reusing()


def test_batches_train_as_the_arrays_do(stream):
    options = {"epochs": 2, "metrics": ["auc"], "preprocess": preprocessing.StandardScaler().fit(X)}
    want = fit(data=(X, Y), validation_data=(X, Y), shuffle=False, **options)
    got = fit(data=stream, validation_data=stream, **options)
    assert_close(got.variables, want.variables, 1e-4)
    assert got.history == {
        name: pytest.approx(values, 1e-4) for name, values in want.history.items()
    }
    assert got.evaluate(stream) == pytest.approx(want.evaluate((X, Y)), 1e-4)


def test_an_iterator_serves_one_epoch_and_then_is_an_error():
    assert_close(fit(data=iter(batches())).variables, fit(data=batches()).variables)
    with pytest.raises(ValueError, match="no batches in epoch 2") as caught:
        fit(data=iter(batches()), epochs=2)
    assert caught.value.trained.history.epochs == 1
    with pytest.raises(ValueError, match="generator, which would be empty in the second epoch"):
        fit(data=(batch for batch in batches()), epochs=2)


def test_a_bad_row_is_named_by_its_batch():
    with pytest.raises(ValueError, match="y has 9 in batch 2, row 3"):
        fit(data=batches(y=np.where(np.arange(41) == 35, 9, Y)))


def test_the_next_block_is_read_before_the_last_is_waited_for(monkeypatch):
    from jaxdl.train._runner import Totals

    events, add = [], Totals.add
    monkeypatch.setattr("jaxdl.train._runner._MAX_STEPS", 1)
    monkeypatch.setattr(Totals, "add", lambda *args: events.append("wait") or add(*args))
    fit(nn.Dense(3), (events.append("read") or batch for batch in batches()))
    assert events[:3] == ["read", "read", "wait"]


@pytest.mark.parametrize("kind", ["memory map", "stream"])
def test_host_memory_stays_flat_at_ten_times_the_rows(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxdl.train._runner._BLOCK_VALUES", 2**18)
    monkeypatch.setattr("jaxdl.train._data._CHECKED_VALUES", 2**18)
    scaler = preprocessing.StandardScaler().fit(np.eye(2, 2048))

    def peak(rows):
        x, y = (
            np.memmap(tmp_path / str(rows), np.float32, "w+", shape=(rows, 2048)),
            np.zeros(rows, int),
        )
        data = (x, y) if kind == "memory map" else batches(x, y)
        tracemalloc.start()
        fit(nn.Dense(3), data, preprocess=scaler).predict(x)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    small, large = peak(1024), peak(10240)
    assert large < small + 0.05 * 10240 * 2048 * 4
