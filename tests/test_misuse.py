"""The slips that people make. Each gives the right result, or an error that names the fix."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from flax import linen

import jaxdl
from jaxdl import losses, metrics, models, nn, ops, optim, preprocessing, train
from tests.arrays import assert_close, assert_equal
from tests.train.problems import blobs, fit, fit_echo

KEY, (X, Y) = jax.random.key(0), blobs()
FRAME, IMAGES = pd.DataFrame(X, columns=list("abcd")), np.zeros((2, 8, 8, 3), "f")
SHUFFLED = FRAME.sample(frac=1, random_state=0)
BINARY = {"data": (X, Y > 0), "loss": losses.sigmoid_binary_cross_entropy}


def trace(module, x):
    return jax.eval_shape(module.init_with_output, KEY, x)[0]


MISTAKES = {
    "a function, such as losses.squared_error, got 'mse'": lambda: fit(loss="mse"),
    r"such as optim.adam\(1e-3\), got 'adam'": lambda: fit(optimizer=optim.adam),
    r"such as models.MLP\(\), got 'MLP'": lambda: fit(models.MLP),
    "a fitted scaler": lambda: fit(preprocess=preprocessing.StandardScaler),
    "floating-point type, got int8": lambda: fit(compute_dtype="int8"),
    "Give the model num_classes": lambda: fit(models.MLP()),
    "ends in a softmax": lambda: fit(nn.Dense(3, activation="softmax")),
    "ends in a sigmoid": lambda: fit(
        linen.Sequential([nn.Dense(1), linen.sigmoid, lambda x: x[:, 0]]), **BINARY
    ),
    "compare logits with labels": lambda: fit(models.MLP(), metrics=["mae"], **BINARY),
    r"Pass y.loc\[x.index\]": lambda: fit(data=(SHUFFLED, pd.Series(Y))),
    r"Pass labels.loc\[outputs.index\]": lambda: metrics.MAE()(FRAME.a, SHUFFLED.a),
    r"Pass targets.loc\[predictions.index\]": lambda: losses.squared_error(FRAME.a, SHUFFLED.a),
    r"shape \(3,\), but the model was trained on \(4,\)": lambda: fit(
        validation_data=(X[:, :3], Y)
    ),
    r"shape \(2,\), but the model was trained on \(4,\)": lambda: fit(epochs=0).predict(X[:, :2]),
    "batch_size must be": lambda: fit(epochs=0).predict(X, batch_size=-1),
    "random_flip takes .* images": lambda: fit(augment=train.random_flip),
    r"jax.random.key\(0\)": lambda: train.init(nn.Dense(1), optim.sgd(1), 0, X),
    "labels must be numbers": lambda: losses.sigmoid_binary_cross_entropy([1.0], ["cat"]),
    "delta must not be negative": lambda: losses.huber_loss([1.0], delta=-1),
    "b1 must be a number": lambda: optim.adam(1e-3, (0.9, 0.99)),
    r"update\(grads, state": lambda: optim.adam(1).update(
        optim.adam(1).init({"w": 1.0}), {"w": 1.0}
    ),
    "chain takes transformations": lambda: optim.chain([optim.sgd(1)]),
    "Pass it as activation=": lambda: trace(nn.Dense(2, "relu"), X),
    r"like nn.l2\(1e-4\)": lambda: trace(nn.Dense(2, kernel_regularizer=nn.l2), X),
    r"For images, pass \(3, 3\)": lambda: trace(nn.SeparableConv(4, 3), IMAGES),
    "channels last": lambda: trace(models.ConvNet(pool=False), IMAGES.transpose(0, 3, 1, 2)),
    "5 stages": lambda: trace(models.VGG(blocks=(1, 1)), np.zeros((1, 32, 32, 1))),
    "return_features=True": lambda: trace(models.ResNet20(0), IMAGES),
    "expect prepared images": lambda: trace(
        models.ResNet20(preprocess=preprocessing.ImagePreprocessor()), IMAGES.astype("uint8")
    ),
    "Divide them by 255": lambda: preprocessing.ImagePreprocessor(mean=123.7),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_the_error_names_the_fix(message):
    with pytest.raises((TypeError, ValueError), match=message) as caught:
        MISTAKES[message]()
    assert len(str(caught.value)) < 250


def test_a_shuffled_index_that_x_and_y_share_changes_nothing():
    y = pd.Series(Y).loc[SHUFFLED.index]
    assert_equal(
        fit(data=(SHUFFLED, y)).variables, fit(data=(SHUFFLED.to_numpy(), y.to_numpy())).variables
    )
    assert_close(losses.squared_error(SHUFFLED.a, y), np.float32((SHUFFLED.a - y) ** 2))


def test_a_row_of_a_frame_is_scaled_by_name():
    scaler = preprocessing.StandardScaler().fit(FRAME)
    assert_equal(scaler.transform(FRAME.iloc[0][::-1]), scaler.transform(FRAME)[0])


def test_64_bit_integers_do_not_wrap():
    assert losses.squared_error(np.array([3 * 10**9, 2**33]), [0, 0]).tolist() == pytest.approx(
        [9e18, 2**66]
    )
    assert jnp.isnan(
        losses.softmax_cross_entropy_with_integer_labels([[0.0, 1.0]], np.array([2**32]))
    )
    rows = ops.lookup(jnp.ones((3, 1)), np.array([1, 2**32 + 1, 1 - 2**32]))
    assert jnp.isnan(rows[:, 0]).tolist() == [False, True, True]


def test_class_numbers_held_as_floats_are_not_taken_for_one_distribution():
    assert jnp.isnan(losses.softmax_cross_entropy(np.eye(3), np.array([0.0, 1.0, 2.0]))).all()


def test_a_regression_on_labels_decides_at_one_half():
    data = np.array([0.1, 0.4, 0.6]), np.array([0, 0, 1])
    assert fit_echo(data, metrics=["accuracy"]).evaluate(data)["accuracy"] == 1


def test_a_lone_width_a_shape_and_a_frame():
    model = models.MLP(hidden=5)
    assert jaxdl.summary(model, (1, 4)).parameters == jaxdl.summary(model, FRAME).parameters == 31


def test_one_corrected_label_is_other_data_to_a_checkpoint(tmp_path):
    x, y = np.zeros(5000), np.arange(5000) % 2
    fit_echo((x, y), batch_size=5000, checkpoint_dir=tmp_path)
    y[77] = 0
    with pytest.raises(ValueError, match=r"the data, .* is different"):
        fit_echo((x, y), batch_size=5000, checkpoint_dir=tmp_path)


def test_bytes_are_preprocessed_a_part_at_a_time(monkeypatch):
    transform, counts = preprocessing.ImagePreprocessor.transform, []
    monkeypatch.setattr(
        preprocessing.ImagePreprocessor,
        "transform",
        lambda self, x: counts.append(len(x)) or transform(self, x),
    )
    model = linen.Sequential([lambda x: x[:, 0, 0], nn.Dense(3)])
    x = np.zeros((64, 5, 5, 1), np.uint8)
    fit(model, (x, np.zeros(64)), preprocess=preprocessing.ImagePreprocessor(), epochs=0).predict(x)
    assert max(counts) < 32
