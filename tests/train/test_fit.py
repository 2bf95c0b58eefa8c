import io
import os
import signal
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from flax import linen, nnx
from sklearn.metrics import f1_score, roc_auc_score

from jaxdl import losses, models, nn, optim, preprocessing, train
from jaxdl.train._placement import Placement
from jaxdl.train._runner import Runner
from tests.arrays import assert_close, assert_equal
from tests.train.problems import Net, blobs, fit, fit_echo

LOSS = losses.softmax_cross_entropy_with_integer_labels


def test_fit_is_the_public_step_over_every_row_with_the_last_batch_unpadded():
    (x, y), optimizer = blobs(41), optim.adam(0.05)
    state = train.init(Net(), optimizer, jax.random.key(7), np.float32(x))
    step = jax.jit(train.make_step(Net(), optimizer, LOSS))
    for start in [0, 16, 32] * 2:
        state, _ = step(state, (x[start : start + 16], y[start : start + 16]))
    assert_close(fit(data=(x, y), epochs=2, shuffle=False, seed=7).variables, state.variables)


def test_blocks_of_any_length_give_the_same_run(monkeypatch):
    want = fit(data=blobs(85), epochs=2)
    monkeypatch.setattr("jaxdl.train._runner._MAX_STEPS", 2)
    got = fit(data=blobs(85), epochs=2)
    assert_close(got.variables, want.variables)
    assert got.history["loss"] == pytest.approx(want.history["loss"])


def test_the_figures_are_exact_means_over_rows():
    data = np.sqrt(np.arange(1, 11)), np.zeros(10)
    trained = fit_echo(data, batch_size=4, validation_data=data, metrics=["rmse"])
    assert trained.history == {
        name: [pytest.approx(value)]
        for name, value in {
            "loss": 5.5,
            "rmse": 5.5**0.5,
            "val_loss": 5.5,
            "val_rmse": 5.5**0.5,
        }.items()
    }
    weighted = (*data, np.arange(10) == 9)
    assert fit_echo(weighted, batch_size=4).history["loss"] == [pytest.approx(10)]


def test_it_learns_and_evaluate_agrees_with_predict():
    trained = fit(epochs=10, metrics=["accuracy", "f1", "auc"])
    x, y = blobs(101, seed=1)
    logits, figures = trained.predict(x), trained.evaluate((x, y))
    assert isinstance(logits, np.ndarray)
    assert figures["accuracy"] > 0.9
    assert figures == pytest.approx(
        {
            "loss": LOSS(logits, y).mean().item(),
            "accuracy": (logits.argmax(1) == y).mean(),
            "f1": f1_score(y, logits.argmax(1), average="macro"),
            "auc": roc_auc_score(y, jax.nn.softmax(logits), multi_class="ovr"),
        },
        rel=1e-5,
    )


def test_the_same_seed_gives_the_same_bits():
    first, again, other = (fit(epochs=2, seed=seed, validation_split=0.25) for seed in (1, 1, 2))
    assert_equal(first.variables, again.variables)
    assert first.history == again.history != other.history


def test_any_ordinary_form_of_the_data_gives_the_same_model():
    x, y = blobs()
    x = np.round(x + 5).clip(0)
    want = fit(nn.Dense(3), (np.float32(x), np.int32(y)), metrics=["accuracy"])
    for data in [
        (x.astype(np.uint8), y.astype(np.uint8)),
        (np.asfortranarray(x, np.int64), y[:, None].astype(float)),
        (x.astype(">f2"), y.astype(object)),
        [x.tolist(), y.tolist()],
        (pd.DataFrame(x, index=y).convert_dtypes(), pd.Series(y, index=y[::-1], dtype="category")),
        (jnp.asarray(x), jnp.asarray(y)),
    ]:
        got = fit(nn.Dense(3), data, metrics=["accuracy"])
        assert_close(got.variables, want.variables)
        assert got.history["accuracy"] == want.history["accuracy"]


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "u1"])
def test_large_blocks_hold_the_right_rows(dtype):
    x = np.random.default_rng(0).integers(0, 9, (600, 2048)).astype(dtype)
    history = fit_echo((x, np.asfortranarray(x, "f") + 2), batch_size=100).history
    assert history["loss"] == [4]


def test_a_frame_is_read_by_name_afterwards():
    x, y = blobs()
    frame = pd.DataFrame(x, columns=list("abcd"))
    trained = fit(nn.Dense(3), (frame, y))
    np.testing.assert_array_equal(trained.predict(frame[list("dbca")]), trained.predict(x))


@pytest.mark.parametrize("x_shape", [(10,), (10, 1)])
@pytest.mark.parametrize("y_shape", [(10,), (10, 1)])
def test_a_column_of_targets_means_the_same_as_a_vector(x_shape, y_shape):
    values = np.arange(10.0)
    data = values.reshape(x_shape), values.reshape(y_shape) + 2
    for loss in (lambda out, y: (out - y) ** 2, lambda out, y: ((out.ravel() - y) ** 2).mean()):
        assert fit_echo(data, loss=loss, metrics=["mae"]).evaluate(data) == {"loss": 4, "mae": 2}


def test_pytrees_in_and_out():
    x = {"a": np.ones((5, 2)), "b": [np.zeros(5), np.ones(5)]}
    trained = fit_echo(
        (x, {"target": np.full(5, 3)}), 0.5, loss=lambda out, y: (out["b"][1] - y["target"]) ** 2
    )
    assert_close(trained.predict(x), jax.tree.map(lambda leaf: np.float32(leaf + 2), x))


def test_class_weights_are_sample_weights_for_training_only():
    x, y = blobs()
    sample = np.linspace(1, 2, len(y))
    by_class = fit(nn.Dense(3), (x, y, sample), class_weight={0: 3, 2: 0}, validation_data=(x, y))
    by_row = fit(nn.Dense(3), (x, y, sample * np.array([3, 1, 0])[y]), validation_data=(x, y))
    assert_equal(by_class.variables, by_row.variables)
    assert by_class.history == by_row.history


@pytest.mark.parametrize(
    "loss",
    [partial(LOSS, ignore_label=255), lambda logits, y: LOSS(logits, y, ignore_label=255)],
)
def test_an_ignored_label_is_allowed_and_left_out_of_metrics(loss):
    logits, labels = np.eye(2)[[[0, 1], [1, 1]]], np.array([[0, 255], [0, 1]], np.uint8)
    history = fit_echo((logits, labels), loss=loss, metrics=["accuracy", "log_loss"]).history
    assert history["accuracy"] == [pytest.approx(2 / 3)]
    assert history["loss"] == pytest.approx(history["log_loss"])


@pytest.mark.parametrize(
    ("loss", "outputs", "y", "accuracy"),
    [
        (losses.sigmoid_binary_cross_entropy, [[0.2, 0.3], [-1, 0.1]], [[1, 0], [0, 0]], 0.5),
        (losses.binary_cross_entropy, [[0.2, 0.3], [0.1, 0.1]], [[1, 0], [0, 0]], 0.75),
        (losses.binary_cross_entropy, [0.2, 0.7], [0, 1], 1),
        (losses.sigmoid_binary_cross_entropy, [[0.2], [0.7]], [0, 1], 0.5),
        (optax.softmax_cross_entropy, [[0.2, 0.3], [0.3, 0.1]], [[1.0, 0], [0, 1]], 0),
    ],
)
def test_metrics_read_the_outputs_as_the_loss_does(loss, outputs, y, accuracy):
    for form in (loss, lambda out, y: loss(out, y)):
        assert fit_echo((outputs, y), loss=form, metrics=["accuracy"]).history["accuracy"] == [
            accuracy
        ]


def test_a_rare_class_gets_its_full_weight_in_small_batches():
    data = np.zeros(6400), np.arange(6400) % 100 == 0
    options = {"loss": losses.sigmoid_binary_cross_entropy, "class_weight": {1: 99}}
    trained = fit_echo(data, 0.02, variables={"params": {"bias": -1.0}}, epochs=3, **options)
    assert jax.nn.sigmoid(trained.predict([0.0])) == pytest.approx(0.5, abs=0.05)


def test_frames_are_matched_by_name_whatever_else_is_going_on():
    x = pd.DataFrame({"a": 1.7e9 + np.arange(8), "b": np.arange(8) % 2})
    scaler = preprocessing.StandardScaler().fit(x.to_numpy())
    y = pd.DataFrame(scaler.transform(x), columns=["c", "d"])
    trained = fit_echo((x, y), preprocess=scaler, augment=lambda key, x: x)
    scaler.fit(x + 5)
    assert (
        trained.history["loss"][0] == trained.evaluate((x[["b", "a"]], y[["d", "c"]]))["loss"] == 0
    )


def test_a_model_without_a_mode_is_switched_to_evaluation_and_may_sow():
    class Model(linen.Module):
        @linen.compact
        def __call__(self, x):
            self.sow("diagnostics", "input", x)
            return nn.Dense(3)(linen.Dropout(0.5, deterministic=False)(linen.BatchNorm(False)(x)))

    trained, x = fit(Model()), blobs()[0]
    assert_close(trained.predict(x)[[5, 5]], trained.predict(x[[5, 5]]))


def test_an_optimizer_with_a_line_search():
    trained = fit_echo((np.ones(4), np.full(4, 9)), optimizer=optax.lbfgs(), epochs=3)
    assert trained.predict([1.0]) == pytest.approx(9)


def test_the_split_is_shuffled_and_stratified():
    y, x = np.repeat([0, 1], [80, 20]), np.arange(100.0)
    for seed in range(3):
        options = {"validation_split": 0.25, "seed": seed}
        shares = fit_echo((x, y), loss=lambda out, y: y + 0 * out, **options).history
        assert shares == {"loss": [pytest.approx(0.2)], "val_loss": [pytest.approx(0.2)]}
        rows = fit_echo((x, x + 0.5), loss=lambda out, y: out, **options).history
        assert 30 < rows["val_loss"][0] < 70
        assert 75 * rows["loss"][0] + 25 * rows["val_loss"][0] == pytest.approx(x.sum())


def test_a_scaler_applies_to_training_validation_and_prediction():
    x, y = blobs()
    x, scaler = x + 1.7e9, preprocessing.StandardScaler().fit(x + 1.7e9)
    raw = fit(nn.Dense(3), (x, y), validation_data=(x[:9], y[:9]), preprocess=scaler)
    clean = scaler.transform(x)
    scaled = fit(nn.Dense(3), (clean, y), validation_data=(clean[:9], y[:9]))
    assert raw.history == scaled.history
    np.testing.assert_array_equal(raw.predict(x), scaled.predict(clean))


def test_augmentation_sees_bytes_and_only_in_training():
    x = np.random.default_rng(0).integers(0, 100, (20, 4, 4, 1), np.uint8)
    scaler, seen = preprocessing.MinMaxScaler(axis=None).fit([0, 100]), []

    def augment(key, images):
        seen.append(images.dtype)
        return images + 100

    trained = fit_echo((x, x / 100), augment=augment, preprocess=scaler, validation_split=0.2)
    assert set(seen) == {np.dtype("uint8")}
    assert trained.history == {
        "loss": [pytest.approx(1)],
        "val_loss": [pytest.approx(0, abs=1e-12)],
    }
    np.testing.assert_allclose(trained.predict(x), x / 100, atol=1e-6)


def test_the_callers_arrays_survive():
    data, held = jax.tree.map(jnp.asarray, blobs()), []
    variables = Net().init(jax.random.key(0), data[0])
    before = jax.device_get(jax.tree.map(jnp.copy, variables))
    trained = fit(
        data=data, variables=variables, epochs=2, callbacks=[lambda e: held.append(e.variables)]
    )
    assert_equal(variables, before)
    assert_equal(held[1], trained.variables)
    assert (held[0]["params"]["head"]["bias"] != held[1]["params"]["head"]["bias"]).all()


def test_nothing_compiles_after_the_first_epoch_or_for_a_new_number_of_rows(compilations):
    trained = fit(
        data=blobs(50),
        epochs=4,
        validation_split=0.1,
        callbacks=[lambda event: event.epoch == 1 and compilations.clear(), train.EarlyStopping()],
    )
    assert not compilations
    x = blobs(5000)[0]
    want, _ = trained.predict(x), trained.predict(x[:1])
    compilations.clear()
    for rows in (0, 1, 2, 17, 333, 4999):
        np.testing.assert_allclose(trained.predict(x[:rows]), want[:rows], atol=1e-5)
    assert not compilations


@pytest.mark.parametrize(
    ("layer", "loops"),
    [
        (nn.Conv(4, (3, 3)), True),
        (linen.Conv(4, (3, 3)), False),
        (nn.Conv(4, 3, feature_group_count=2), False),
    ],
)
def test_a_stock_convolution_is_never_put_in_a_loop_on_cpu(layer, loops):
    batch, optimizer = (np.ones((2, 5, 5, 4), np.float32),) * 2, optim.sgd(0.1)
    state = train.init(layer, optimizer, jax.random.key(0), batch[0])
    placement = Placement(jax.sharding.Mesh(jax.devices("cpu")[:1], "d"))
    runner = Runner(train.make_step(layer, optimizer, losses.squared_error), placement)
    assert (runner.block_steps(state, batch) > 1) == loops


def test_a_bridged_nnx_module():
    class Model(nnx.Module):
        def __init__(self, rngs):
            self.norm, self.head = (
                nnx.BatchNorm(4, momentum=0.5, rngs=rngs),
                nnx.Linear(4, 3, rngs=rngs),
            )
            self.dropout = nnx.Dropout(0.1, rngs=rngs)

        def __call__(self, x):
            return self.head(self.dropout(self.norm(x)))

    trained = fit(nnx.bridge.to_linen(Model), epochs=10, metrics=["accuracy"])
    assert trained.evaluate(blobs(seed=1))["accuracy"] > 0.9
    assert_close(trained.predict(blobs()[0])[[5, 5]], trained.predict(blobs()[0][[5, 5]]))
    assert all(abs(leaf).max() > 0.5 for leaf in jax.tree.leaves(trained.variables["batch_stats"]))


def spoiled(part, index, value):
    data = [np.array(array, type(value)) for array in (*blobs(), np.ones(48))]
    data[part][index] = value
    return tuple(data)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": (blobs()[0], blobs()[1][1:])}, "same number of rows, got {'x': 48, 'y': 47}"),
        ({"data": blobs(0)}, "no rows"),
        ({"data": blobs()[0]}, r"must be \(x, y\)"),
        ({"data": spoiled(0, (7, 2), np.nan)}, "x has nan in row 7, column 2"),
        ({"data": spoiled(0, (7, 2), 1e300)}, "row 7, column 2: values must be finite in float32"),
        ({"data": spoiled(0, (7, 2), 2**40)}, "row 7, column 2: integers must fit in int32"),
        ({"data": spoiled(1, 5, np.inf)}, "y has inf in row 5"),
        ({"data": spoiled(1, 40, 3)}, "y has 3 in row 40: the model has 3 classes"),
        ({"data": spoiled(1, 40, 0.5)}, "y has 0.5 in row 40"),
        (
            {"data": spoiled(1, 9, -1), "loss": optax.softmax_cross_entropy_with_integer_labels},
            "-1 in row 9",
        ),
        ({"data": spoiled(1, 9, -1), "loss": lambda out, y: LOSS(out, y)}, "-1 in row 9"),
        ({"data": spoiled(2, 3, -1.0)}, "weights has -1.0 in row 3"),
        ({"data": spoiled(2, ..., 0.0)}, "All weights are zero"),
        ({"validation_data": spoiled(1, 4, 7)}, "validation y has 7 in row 4"),
        ({"data": (blobs()[0], ["cat"] * 48)}, "y must be .* the text 'cat'"),
        ({"data": (pd.DataFrame({"a": [1, 2], "b": [1, None]}), [0, 1])}, "row 1, column 'b'"),
        (
            {"model": nn.Dense(1), "loss": losses.sigmoid_binary_cross_entropy},
            "2 in row 2: the labels of sigmoid",
        ),
        ({"model": nn.Dense(1), "loss": optax.hinge_loss, "metrics": ["f1"]}, "2 in row 2: binary"),
        ({"model": nn.Dense(1), "loss": losses.softmax_cross_entropy}, "always zero"),
        ({"loss": lambda out, y: LOSS(out, y).sum()}, "no sum"),
        ({"class_weight": {3: 9}}, "class 3, which the model does not"),
        ({"data": (np.ma.masked_equal([[1], [-999]], -999), [0, 1])}, "x has nan in row 1"),
        ({"data": ({"t": pd.DataFrame({"a": [1]})}, [0])}, "frame inside a pytree"),
        ({"metrics": ["acc"]}, "Unknown metric 'acc'"),
        ({"callbacks": [train.EarlyStopping(monitor="val_loss")]}, "Pass validation data"),
        ({"callbacks": [train.ReduceOnPlateau(monitor="auc")]}, "cannot monitor 'auc'"),
        ({"batch_size": 0}, "batch_size must be a whole number of at least 1"),
        ({"validation_split": 1.0}, "must leave some for both"),
        ({"class_weight": "balanced"}, "class_weight must map class numbers"),
    ],
)
def test_bad_input_is_refused_before_training(options, message, compilations):
    with pytest.raises(ValueError, match=message):
        fit(**options)
    assert "jit(_run_block)" not in compilations


def test_divergence_stops_the_run_and_leaves_the_last_good_state():
    with pytest.raises(train.Diverged, match=r"in epoch 3, at step 1\..*learning rate") as caught:
        fit_echo((np.ones(4), np.zeros(4)), rate=1e10, epochs=5)
    trained = caught.value.trained
    assert trained.history.epochs == 2
    assert trained.predict([0.0]) == pytest.approx(4e20, rel=1e-5)


def test_ctrl_c_hands_back_the_model_so_far():
    def press(event):
        if event.epoch == 1:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        fit(epochs=5, callbacks=[press])
    assert_equal(caught.value.trained.variables, fit(epochs=2).variables)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("place", ["file", "terminal", "notebook"])
def test_progress_suits_where_it_goes(place, capsys, monkeypatch):
    stderr = io.StringIO()
    stderr.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", stderr)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    fit_echo((np.ones(4), np.zeros(4)), epochs=2, verbose=True)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split("  (")[0] for line in lines] == [
        "Epoch 1/2  loss 1.000",
        "Epoch 2/2  loss 1.000",
    ]
    assert ("\rEpoch 1/2" in stderr.getvalue()) == (place != "file")


@pytest.mark.parametrize(
    "model", [models.ConvNet(3, (4, 6), hidden=(8,)), models.SeparableConvNet(3, (16,), stem=8)]
)
def test_the_image_models_learn_and_evaluate_correctly_after_a_short_run(model):
    rng, y = np.random.default_rng(0), np.arange(96) % 3
    x = 0.01 * (rng.standard_normal((96, 6, 6, 3)) + 3 * np.eye(3)[y, None, None])
    scale = 1 if isinstance(model, models.SeparableConvNet) else 30
    trained = fit(model, (scale * x, y), optimizer=optim.adam(0.01), epochs=5, metrics=["accuracy"])
    assert trained.evaluate((scale * x, y))["accuracy"] > 0.95


def test_a_model_with_nothing_to_learn_from_is_named():
    with pytest.raises(ValueError, match="Dropout has no parameters"):
        fit(nn.Dropout(0.1))
