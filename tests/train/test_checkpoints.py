import gc
import os
import signal
import subprocess
import sys
import time

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen

from jaxdl import losses, nn, optim, preprocessing, train
from tests.arrays import assert_equal
from tests.train.problems import Net, blobs, fit_echo
from tests.train.resumable import run


@pytest.fixture(scope="module")
def unbroken():
    trained = run(None)
    losses = trained.history["val_loss"]
    assert np.argmin(losses) < len(losses) - 3, "the callbacks must have had something to do"
    return trained


def assert_same_run(got, want):
    assert got.history == want.history
    assert_equal(got.variables, want.variables)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_more_epochs_continue_bit_for_bit(tmp_path, unbroken):
    run(tmp_path, epochs=5)
    assert_same_run(run(tmp_path), unbroken)
    before = contents(tmp_path)
    assert_same_run(run(tmp_path), unbroken)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_kills_at_random_moments_and_during_saves(tmp_path, unbroken):
    rng, interrupted_saves = np.random.default_rng(0), 0
    for epoch, during_save in [(1, True), (3, False), (6, True), (9, True)]:
        process = subprocess.Popen([sys.executable, "-m", "tests.train.resumable", tmp_path])
        sign = f"{epoch}.*tmp*" if during_save else str(epoch)
        while not any(tmp_path.glob(sign)) and process.poll() is None:
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.005 if during_save else 0.05))
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        interrupted_saves += any(tmp_path.glob("*tmp*"))
    assert interrupted_saves
    assert_same_run(run(tmp_path), unbroken)


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")  # By Orbax, on failure.
def test_a_failing_write_leaves_the_last_checkpoint(tmp_path, unbroken, monkeypatch):
    import orbax.checkpoint as ocp

    def disk_full(*args, **kwargs):
        raise OSError("No space left on device")

    run(tmp_path, epochs=3)
    with monkeypatch.context() as patch:
        patch.setattr(ocp.JsonCheckpointHandler, "async_save", disk_full)
        with pytest.raises(OSError, match="No space"):
            run(tmp_path)
    gc.collect()
    assert (tmp_path / "3").is_dir()
    assert not (tmp_path / "4").exists()
    assert_same_run(run(tmp_path), unbroken)


class Counter:
    """A callback with state, that can interrupt the run."""

    def __init__(self, interrupt=None):
        self.calls, self.interrupt = 0, interrupt

    def __call__(self, event):
        self.calls += 1
        if event.epoch == 1 and self.interrupt:
            self.interrupt()

    def state_dict(self):
        return {"calls": self.calls}

    def load_state_dict(self, state):
        self.calls = state["calls"]


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    "interrupt", [lambda: os.kill(os.getpid(), signal.SIGINT), raise_interrupt]
)
def test_ctrl_c_loses_no_finished_epoch_and_no_callback_state(tmp_path, interrupt):
    def start(callback):
        data = np.ones(4), np.zeros(4)
        return fit_echo(data, 0.1, epochs=4, checkpoint_dir=tmp_path, callbacks=[callback])

    with pytest.raises(KeyboardInterrupt):
        start(Counter(interrupt))
    assert (tmp_path / "2").is_dir()
    start(counter := Counter())
    assert counter.calls == 4


def test_a_stop_holds_until_its_callback_changes(tmp_path):
    def start(*callbacks):
        # At this rate the loss grows, so the first epoch is the best.
        data = np.ones(4), np.zeros(4)
        trained = fit_echo(data, 1.5, epochs=6, checkpoint_dir=tmp_path, callbacks=callbacks)
        return trained.history.epochs, trained.variables["params"]["bias"].item()

    assert start(train.EarlyStopping(patience=1)) == (2, -3)
    assert start(train.EarlyStopping(patience=1)) == (2, -3)
    assert start(train.EarlyStopping(patience=3)) == (4, -3)
    assert start() == (6, 63)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    run(folder, epochs=2)
    return folder


class Edited(linen.Module):
    """`Net` after its code was changed: the same name, options and variables."""

    width: int = 8
    dropout: float = 0.2

    @linen.compact
    def __call__(self, x, train=False):
        x = nn.BatchNorm(not train, name="norm")(nn.Dense(8, use_bias=False, name="body")(x))
        return nn.Dense(3, name="head")(jnp.sin(x))


Edited.__name__ = "Net"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"model": Net(width=9)}, "model width was None and is now 9"),
        ({"model": Net(dropout=0.5)}, "model dropout"),
        ({"model": Edited()}, "the model computes other outputs"),
        ({"optimizer": optim.sgd(0.3)}, "optimizer's array"),
        ({"optimizer": optim.adam(0.2)}, "optimizer or one of its settings"),
        ({"optimizer": optim.adam(0.3, b2=0.99)}, "optimizer or one of its settings"),
        ({"optimizer": optax.adam(0.3, eps=1e-7)}, "optimizer or one of its settings"),
        ({"data": blobs(41)}, "data size was 40 and is now 41"),
        ({"data": blobs(40, seed=5)}, "the data, its preprocessing or the loss is different"),
        ({"preprocess": preprocessing.StandardScaler().fit(blobs()[0])}, "preprocess was None"),
        ({"batch_size": 8}, "batch size was 16 and is now 8"),
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"loss": lambda out, y: losses.squared_error(out[:, 0], y)}, "loss was"),
        ({"epochs": 1}, "it is at epoch 2"),
    ],
)
def test_another_run_is_refused_with_the_reason(saved, options, reason):
    before = contents(saved)
    with pytest.raises(ValueError, match=f"Cannot resume .*{reason}"):
        run(saved, **options)
    assert contents(saved) == before


def test_a_damaged_checkpoint_is_named(tmp_path):
    data = np.ones(4), np.zeros(4)
    fit_echo(data, epochs=1, checkpoint_dir=tmp_path)
    for path in contents(tmp_path / "1/arrays"):
        path.write_bytes(path.read_bytes()[:5])
    with pytest.raises(ValueError, match=r"Cannot read the checkpoint .*1: it is damaged"):
        fit_echo(data, epochs=2, checkpoint_dir=tmp_path)
