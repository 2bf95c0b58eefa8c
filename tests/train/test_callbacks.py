import csv

import numpy as np
import pytest
from matplotlib import pyplot
from tensorboardX.proto.event_pb2 import Event as TensorBoardEvent

from jaxdl import metrics, train
from tests.arrays import assert_equal
from tests.train.problems import blobs, fit, fit_echo

NAN = float("nan")


def replay(callback, values, name="val_loss"):
    """The kept epoch, the last epoch and each update scale that `callback` makes of `values`."""
    kept, scales = None, [1.0]
    for epoch, value in enumerate(values):
        history = train.History({"loss": [0.0] * (epoch + 1), name: values[: epoch + 1]})
        event = train.Event(epoch, {name: value}, history, kept, scales[-1], None)
        callback(event)
        kept = epoch if event.keep else kept
        scales.append(event.update_scale)
        if event.stop:
            break
    return kept, epoch, scales[1:]


@pytest.mark.parametrize(
    ("options", "values", "kept", "last"),
    [
        ({"patience": 5}, [3, 1, 2], 1, 2),
        ({"patience": 2}, [3, 1, 2, 1, 0], 1, 3),
        ({"patience": 0}, [3, 1, 2, 0], 1, 2),
        ({"patience": 2}, [NAN, 0.5, 0.4], 2, 2),
        ({"patience": 2}, [NAN, NAN, 1], None, 1),
        ({"patience": 2, "min_delta": 0.1}, [1, 0.98, 0.95, 0], 2, 2),
        ({"patience": 3, "min_delta": 0.1}, [1, 0.96, 0.92, 0.88, 0.87], 4, 4),
        ({"patience": 1, "direction": "max"}, [1, 3, 2, 4], 1, 2),
        ({"patience": 1, "monitor": "val_auc"}, [0.5, 0.7, 0.6, 0.9], 1, 2),
        ({"patience": 1, "restore_best": False}, [1, 2, 0], None, 1),
    ],
)
def test_early_stopping(options, values, kept, last):
    name = options.get("monitor", "val_loss")
    assert replay(train.EarlyStopping(**options), values, name)[:2] == (kept, last)


def test_the_best_parameters_and_statistics_are_restored_without_a_stop():
    class Scripted(metrics.MAE):
        def summarize(self, outputs, labels, weights=None):
            return super().summarize(labels, labels)

        def result(self, *summaries):
            return next(values)

    values, seen = iter([0, 3, 0, 1, 0, 2]), []
    callbacks = [train.EarlyStopping(monitor="val_mae"), lambda event: seen.append(event.variables)]
    trained = fit(epochs=3, metrics=[Scripted()], validation_data=blobs(9), callbacks=callbacks)
    assert trained.history["val_mae"] == [3, 1, 2]
    assert_equal(trained.variables, seen[1])


def test_reduce_on_plateau():
    callback = train.ReduceOnPlateau(patience=2, factor=0.5, min_scale=0.2)
    assert replay(callback, [2, 2, 2, 1, 1, 1, 1, 1])[2] == [1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.2]
    # Here the gradient is always 1, and the loss that is maximised only falls.
    callback = train.ReduceOnPlateau(patience=1, factor=0.5, direction="max")
    trained = fit_echo(
        (np.zeros(2),) * 2, 1.0, loss=lambda out, _: out, epochs=4, callbacks=[callback]
    )
    assert trained.history["loss"] == [0, -1, -2, -2.5]


def test_a_callback_gets_plain_floats_and_can_stop_the_run():
    events = []

    def callback(event):
        events.append((event.epoch, event.logs))
        event.stop = event.epoch == 1

    fit_echo((np.ones(2), np.zeros(2)), epochs=9, callbacks=[callback])
    assert events == [(0, {"loss": 1}), (1, {"loss": 1})]
    assert type(events[0][1]["loss"]) is float


def test_logs_and_plots_hold_the_history(tmp_path):
    callbacks = [train.CSVLogger(tmp_path / "logs/run.csv"), train.TensorBoard(tmp_path / "board")]
    data = np.ones(8), np.zeros(8)
    history = fit_echo(data, 0.1, epochs=3, validation_data=data, callbacks=callbacks).history

    with (tmp_path / "logs/run.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {name: [float(row[name]) for row in rows] for name in rows[0]} == {
        "epoch": [0, 1, 2],
        **history,
    }

    scalars = {}
    for path in (tmp_path / "board").iterdir():
        content = path.read_bytes()
        while content:  # A record is its length, a checksum, the event and another checksum.
            length = int.from_bytes(content[:8], "little")
            event, content = (
                TensorBoardEvent.FromString(content[12:][:length]),
                content[16 + length :],
            )
            scalars |= {(each.tag, event.step): each.simple_value for each in event.summary.value}
    assert scalars == pytest.approx(
        {(name, i): history[name][i] for name in history for i in range(3)}
    )

    figure = history.plot(tmp_path / "curves.png")
    assert [list(line.get_ydata()) for line in figure.axes[0].lines] == list(history.values())
    assert (tmp_path / "curves.png").stat().st_size
    pyplot.close(figure)
