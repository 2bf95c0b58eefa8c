import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.preprocessing
import xxhash

from jaxdl import preprocessing
from jaxdl.preprocessing import MISSING, PADDING, UNKNOWN, TabularEncoder
from tests.arrays import assert_close, assert_equal

TABLE = {
    "age": [30, None, 52, 41, 30],
    "job": ["cook", "pilot", None, "cook", "chéf"],
    "zip": [7, 2**32 + 5, 5, None, 7],
    "user": ["u1", "u2", None, "u4", "u1"],
    "tags": [["a"], ["a", "b"], [], None, ["c", "a"]],
}


def encoder(**options):
    crosses = [("job", "zip"), ("age", "job")]
    options = {"multi_valued": ["tags"], "hashed": {"user": 1000}, "one_hot": ["job"]} | options
    return TabularEncoder(["age"], ["job", "zip", "user"], crosses, **options)


def ids(values, fitted_to=None, **options):
    fitted = TabularEncoder(categorical=["c"], **options).fit(
        {"c": values if fitted_to is None else fitted_to}
    )
    return fitted.transform({"c": values})["categorical"].ravel().tolist()


def test_what_each_column_becomes():
    fitted = encoder().fit(TABLE)
    x = fitted.transform(TABLE)
    scaled = sklearn.preprocessing.scale(np.array(TABLE["age"], float))
    np.testing.assert_allclose(x["numeric"][:, 0], np.nan_to_num(scaled), atol=1e-6)
    assert x["numeric"][:, 1].tolist() == [0, 1, 0, 0, 0]
    np.testing.assert_array_equal(x["numeric"][:, 2:], np.eye(6)[x["categorical"][:, 0], 1:])
    assert fitted.vocabularies_["job"] == ["cook", "chéf", "pilot"]
    assert x["categorical"][:, :2].T.tolist() == [[3, 5, MISSING, 3, 4], [3, 4, 5, MISSING, 3]]
    assert x["buckets"].ravel().tolist() == [3, MISSING, 5, 4, 3]
    assert x["multi_valued"][0].tolist() == [[3, PADDING], [3, 4], [0, 0], [MISSING, 0], [5, 3]]
    assert len({PADDING, UNKNOWN, MISSING}) == 3
    for group in ("categorical", "buckets", "crosses"):
        assert (x[group].max(0) < fitted.sizes_[group]).all()


FORMS = {
    "pandas, with floats for integers": pd.DataFrame(TABLE, index=[4, 4, 2, 1, 0]),
    "objects": pd.DataFrame(TABLE, dtype=object),
    "nullable": pd.DataFrame(TABLE).convert_dtypes(),
    "categorical": pd.DataFrame(TABLE).astype(dict.fromkeys(["age", "job", "zip"], "category")),
    "reordered, with more": pd.DataFrame(TABLE | {"note": [object()] * 5}).iloc[:, ::-1],
    "Polars": pl.DataFrame(TABLE).with_columns(pl.col("job").cast(pl.Categorical)),
    "Arrow in chunks": pa.concat_tables([pa.table(TABLE)[:2], pa.table(TABLE)[2:]]),
    "as read from a file": {
        "age": np.array(["30", "", " 52", "41.0", "3e1"]),
        "job": np.array([" cook", "pilot ", "", "cook", "che\u0301f"]),
        "zip": [b"7", b"4294967301", b"5", b" ", b"7"],
        "user": ["u1", "u2", np.nan, "u4", "u1"],
        "tags": ["a", "a|b", [], None, "c | a"],
    },
    "mixed": TABLE
    | {"age": [30, pd.NA, "52", 41.0, 30], "zip": [7.0, "4294967301", 5, pd.NA, "7"]},
}


@pytest.mark.parametrize("table", FORMS.values(), ids=FORMS)
def test_the_form_of_the_table_does_not_matter(table):
    want = encoder().fit_transform(TABLE)
    assert_equal(encoder().fit(table).transform(TABLE), want)
    assert_equal(encoder().fit(TABLE).transform(table), want)


DAYS = pd.Series(pd.to_datetime(["2020-01-01", "2020-01-02", None]))
CUTS = pd.Series(pd.cut([1, 5, np.nan], [0, 3, 9]))


@pytest.mark.parametrize(
    "forms",
    [
        [pd.Series([7, 8, None]), pd.Series([7, 8, None]).astype("string")],
        [[False, True, None], [0, 1, None], ["FALSE", "true", ""]],
        [DAYS, DAYS.dt.date, DAYS.astype("string"), DAYS.dt.to_period("D")],
        [CUTS, CUTS.astype(object), CUTS.astype("string")],
    ],
)
def test_a_change_of_type_keeps_the_categories(forms):
    assert [ids(form, forms[0]) for form in forms] == [[3, 4, MISSING]] * len(forms)


def test_rare_and_new_categories_are_unknown():
    assert ids(["a", "b", "z", None], ["a", "a", "b"], min_count=2) == [
        3,
        UNKNOWN,
        UNKNOWN,
        MISSING,
    ]
    assert ids([True, None, False], pd.Series([True, True, False])) == [3, MISSING, 4]
    assert ids([None, None], ["a"]) == [MISSING] * 2
    assert ids([], ["a"]) == []


def test_hashes_are_xxh64_of_the_text_and_keep_all_64_bits():
    values = np.array([5, 2**32 + 5, 2**63 + 5, 2**63 + 6], np.uint64)
    want = [3 + xxhash.xxh64_intdigest(str(value).encode()) % 10**6 for value in values]
    assert ids(values, hashed={"c": 10**6}) == ids(values.tolist(), hashed={"c": 10**6}) == want
    assert len(set(want)) == len(set(ids(values))) == 4
    assert ids(["a"], hashed={"c": 2**20}) == [3 + 0xD24EC4F1A98C6E5B % 2**20]


def test_a_very_large_column_is_hashed():
    assert ids(range(50), max_categories=10) == ids(range(50), hashed={"c": 10})


def test_crosses_tell_combinations_apart():
    table = {"a": list("xxyyx"), "b": list("xyxyy")}
    crossed = TabularEncoder((), ["a", "b"], [("a", "b")]).fit_transform(table)["crosses"].ravel()
    assert len(set(crossed[:4])) == 4
    assert crossed[1] == crossed[4]


@pytest.mark.parametrize("column", ["normal", "offset", "skewed"])
def test_quantile_buckets_are_equally_full(column):
    values = np.random.default_rng(0).standard_normal(60_000)
    values = {"normal": values, "offset": 1.7e9 + values, "skewed": np.exp(4 * values)}[column]
    buckets = TabularEncoder(["x"]).fit_transform({"x": values})["buckets"].ravel()
    np.testing.assert_allclose(np.bincount(buckets)[3:], [60_000 / 16] * 16, rtol=0.05)
    assert (np.diff(buckets[np.argsort(values)]) >= 0).all()


def test_a_common_value_gets_a_bucket_of_its_own():
    values = np.r_[np.zeros(500), np.linspace(-1, 1, 500)]
    buckets = TabularEncoder(["x"]).fit_transform({"x": values})["buckets"].ravel()
    assert (buckets == buckets[0]).sum() == 500


def test_partial_fit_equals_fit_and_survives_saving(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(TABLE).sample(9000, replace=True, random_state=0)
    frame["age"] += rng.standard_normal(9000) * 30
    pieces = encoder(min_count=1500)
    for start in (6000, 0, 3000):
        pieces.partial_fit(frame[start : start + 3000]).save(tmp_path / "encoder.json")
        pieces = preprocessing.load(tmp_path / "encoder.json")
    got, want = pieces.transform(frame), encoder(min_count=1500).fit_transform(frame)
    assert_close(got.pop("numeric"), want.pop("numeric"), 1e-6)
    assert_equal(got, want)


def test_long_lists_are_cut_only_on_request():
    long = TABLE | {"tags": [list("abcab")] * 5}
    assert encoder().fit(TABLE).transform(long)["multi_valued"][0][0].tolist() == [
        3,
        4,
        5,
        3,
        4,
        0,
        0,
        0,
    ]
    assert encoder(max_length=1).fit(TABLE).transform(long)["multi_valued"][0].shape == (5, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": ["30", "old", "1", "2", "3"]}, "Column 'age' must hold numbers.*'old'"),
        ({"age": [1, 2, "1,5", 4, 5]}, "Column 'age' must hold numbers.*'1,5'"),
        ({"age": [1, 2, np.inf, 4, 5]}, "Column 'age' is infinite in row 2"),
        ({"zip": [2.0**60] * 5}, "Column 'zip' .* lost its last digits"),
        ({"job": [["a"]] * 5}, "Column 'job' holds lists"),
        ({"job": ["cook"]}, "equally long"),
        ({"job": "cook"}, "Column 'job' must have a value for each row"),
    ],
)
def test_bad_columns_are_named_and_change_nothing(change, message):
    fitted = encoder().fit(TABLE)
    for method in (fitted.fit, fitted.partial_fit, fitted.transform):
        with pytest.raises(ValueError, match=message):
            method(TABLE | change)
    assert_equal(fitted.transform(TABLE), encoder().fit_transform(TABLE))


def test_misuse_is_named(tmp_path):
    with pytest.raises(ValueError, match="no column 'zip'"):
        encoder().fit(pd.DataFrame(TABLE).drop(columns="zip"))
    with pytest.raises(ValueError, match="not fitted"):
        encoder().transform(TABLE)
    with pytest.raises(ValueError, match="crosses names 'city'"):
        TabularEncoder(categorical=["job"], crosses=[("job", "city")])
    with pytest.raises(ValueError, match="list of tuples"):
        TabularEncoder(categorical=["job", "zip"], crosses=("job", "zip"))
    for content, message in [('{"format": 1, "ki', "damaged"), ('{"format": 2}', "Upgrade jaxdl")]:
        (tmp_path / "file").write_text(content)
        with pytest.raises(ValueError, match=message):
            preprocessing.load(tmp_path / "file")
