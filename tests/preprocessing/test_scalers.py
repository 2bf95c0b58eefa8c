import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.preprocessing
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from jaxdl import preprocessing
from jaxdl.preprocessing import MinMaxScaler, StandardScaler

ATTRIBUTES = {
    "StandardScaler": ["mean_", "var_", "scale_"],
    "MinMaxScaler": ["data_min_", "data_max_", "data_range_", "scale_", "min_"],
}
UNIT = [-1.2247449, 0, 1.2247449]


def table(rows=50):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, 4)) * [1, 100, 0, 1e-3] + [0, 5e3, 0.1, 1]
    x[rng.random(x.shape) < 0.1] = np.nan
    return x


@pytest.fixture(params=[StandardScaler, MinMaxScaler])
def scaler(request):
    return request.param


@pytest.mark.parametrize("rows", [50, 300_000])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("StandardScaler", {}),
        ("StandardScaler", {"with_mean": False}),
        ("MinMaxScaler", {}),
        ("MinMaxScaler", {"feature_range": (-1, 3), "clip": True}),
    ],
)
def test_agrees_with_scikit_learn(name, options, rows):
    x = table(rows)
    ours, theirs = (
        getattr(m, name)(**options).fit(x) for m in (preprocessing, sklearn.preprocessing)
    )
    for attribute in [*ATTRIBUTES[name], "n_samples_seen_", "n_features_in_"]:
        np.testing.assert_allclose(
            getattr(ours, attribute), getattr(theirs, attribute), 1e-9, 1e-15
        )
    for method in ("transform", "inverse_transform"):
        np.testing.assert_allclose(
            getattr(ours, method)(2 * x), getattr(theirs, method)(2 * x), 1e-7, 1e-9
        )


def test_partial_fit_equals_fit_and_fit_forgets(scaler):
    x, pieces = table(), scaler().fit(np.ones((3, 7)))
    x[:9, 0] = np.nan
    pieces.fit(x[:1])
    for part in np.split(x[1:], [5, 6, 30]):
        pieces.partial_fit(part)
    np.testing.assert_allclose(pieces.transform(x), scaler().fit_transform(x), atol=1e-10)


def test_the_pure_functions_agree_with_scikit_learn():
    x = np.float32(table())
    for ours, theirs in [("standardize", StandardScaler), ("min_max_scale", MinMaxScaler)]:
        want = getattr(sklearn.preprocessing, theirs.__name__)().fit_transform(np.float64(x))
        np.testing.assert_allclose(jax.jit(getattr(preprocessing, ours))(x), want, atol=1e-5)
        np.testing.assert_allclose(getattr(preprocessing, ours)(x.T, axis=1).T, want, atol=1e-5)
        gradient = jax.grad(lambda x, f=ours: jnp.nansum(getattr(preprocessing, f)(x)[:5]))(x)
        assert np.isfinite(gradient).all()


def test_the_gradient_of_standardize():
    x = jnp.asarray(np.random.default_rng(0).standard_normal((6, 2)), jnp.float32)
    plain = lambda x: (x - x.mean(0, keepdims=True)) / x.std(0, keepdims=True)  # noqa: E731
    np.testing.assert_allclose(
        jax.jacrev(preprocessing.standardize)(x), jax.jacrev(plain)(x), atol=1e-5
    )


def routes(scaler, function, x):
    """Every way to scale `x` by its own statistics."""
    yield function(x)
    yield scaler().fit_transform(x)
    if x.dtype.itemsize <= 4:
        fitted = scaler().fit(jnp.asarray(x))
        yield jax.jit(function)(x)
        yield jax.jit(fitted.transform)(x)
        yield jax.jit(lambda fitted, x: fitted.transform(x))(fitted, x)


@pytest.mark.parametrize(
    ("x", "standard", "unit"),
    [
        (np.full(1000, 0.1), 0, 0),
        (np.full(1000, 0.1, np.float32), 0, 0),
        (np.float32([1, 2, 3]) * np.float32(1e-12), UNIT, [0, 0.5, 1]),
        (np.float32([1, 2, 3]) * np.float32(1e-30), UNIT, [0, 0.5, 1]),
        (np.float32([1, 2, 3]) * np.float32(1e30), UNIT, [0, 0.5, 1]),
        (np.float32([0, 1e-7, 2e-7]), UNIT, [0, 0.5, 1]),
        (1.7e9 + np.arange(3), UNIT, [0, 0.5, 1]),
        (1_700_000_000 + np.arange(3), UNIT, [0, 0.5, 1]),
        (np.int32(1_700_000_001 + np.arange(3)), UNIT, [0, 0.5, 1]),
        (np.float32([2**24 - 2, 2**24 - 1]), [-1, 1], [0, 1]),
        (np.float16([20000, 40000, 60000]), UNIT, [0, 0.5, 1]),
        (np.array([256, 258, 260], jnp.bfloat16), UNIT, [0, 0.5, 1]),
        (np.uint8([0, 100, 200]), UNIT, [0, 0.5, 1]),
        (np.array([True, False]), [1, -1], [1, 0]),
        (np.float32([1, np.nan, 3]), [-1, np.nan, 1], [0, np.nan, 1]),
    ],
)
def test_hard_columns(x, standard, unit):
    for got in routes(StandardScaler, preprocessing.standardize, x):
        np.testing.assert_allclose(got, standard, atol=1e-6)
    for got in routes(MinMaxScaler, preprocessing.min_max_scale, x):
        np.testing.assert_allclose(got, unit, atol=1e-6)


@pytest.mark.parametrize(("axis", "channels"), [((0, 1, 2), 3), ((0, 2, 3), 1)])
def test_images_by_channel(scaler, axis, channels):
    images = np.random.default_rng(0).integers(0, 256, (6, 3, 5, 3), np.uint8)
    last = np.moveaxis(images, channels, -1)
    want = getattr(sklearn.preprocessing, scaler.__name__)().fit_transform(last.reshape(-1, 3))
    want = np.moveaxis(want.reshape(last.shape), -1, channels)
    fitted = scaler(axis=axis).fit(images)
    np.testing.assert_allclose(fitted.transform(images), want, atol=1e-6)
    np.testing.assert_allclose(fitted.transform(jnp.asarray(images[0])), want[0], atol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_frames_are_read_by_name(scaler, frame):
    fitted = scaler().fit(frame({"a": [1, None, 3], "b": [0.0, 5.0, 10.0]}))
    assert fitted.feature_names_in_.tolist() == ["a", "b"]
    got = fitted.transform(frame({"note": ["x"], "b": [10], "a": [" 1"]}))
    np.testing.assert_allclose(got, fitted.transform([[1, 10]]))
    with pytest.raises(ValueError, match="no column 'b'"):
        fitted.transform(frame({"a": [1], "c": [2]}))
    with pytest.raises(ValueError, match=r"Column 'b' must hold numbers.*ten"):
        fitted.transform(frame({"a": [1], "b": ["ten"]}))


def test_in_a_pipeline(scaler):
    x = np.nan_to_num(table())
    ours, theirs = (
        clone(make_pipeline(step(), Ridge())).fit(x, x[:, 0])
        for step in (scaler, getattr(sklearn.preprocessing, scaler.__name__))
    )
    np.testing.assert_allclose(ours.predict(x), theirs.predict(x), atol=1e-9)
    np.testing.assert_allclose(ours[:1].transform(x), theirs[:1].transform(x), atol=1e-9)


def test_saving(scaler, tmp_path):
    frame = pd.DataFrame(table() + 1.7e9, columns=list("abcd"))
    fitted = scaler().fit(frame)
    fitted.save(tmp_path / "scaler.json")
    loaded = preprocessing.load(tmp_path / "scaler.json")
    np.testing.assert_array_equal(loaded.transform(frame[list("dcba")]), fitted.transform(frame))


def test_misuse_is_named(scaler):
    assert not hasattr(scaler(), "scale_")
    with pytest.raises(ValueError, match="not fitted"):
        scaler().transform([[1.0]])
    for method in ("transform", "partial_fit"):
        with pytest.raises(ValueError, match=r"features \(4,\), but got other columns"):
            getattr(scaler().fit(table()), method)(np.ones((2, 1)))
    with pytest.raises(ValueError, match="column 'b' holds an infinity"):
        scaler().fit({"a": [1.0], "b": [np.inf]})
    with pytest.raises(ValueError, match="cannot fit"):
        scaler().fit(np.ones((0, 3)))
