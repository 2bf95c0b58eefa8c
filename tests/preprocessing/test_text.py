import itertools

import keras
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from jaxdl import preprocessing
from jaxdl.preprocessing import MISSING, UNKNOWN, SkipGrams, TextEncoder, pad_sequences


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Hello,\nWORLD! 42", ["hello", "world", "42"]),
        ("Straße cafe\u0301 \uff21", ["strasse", "café", "a"]),
        ("Привет, мир", ["привет", "мир"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
        ("مرحبا بالعالم", ["مرحبا", "بالعالم"]),
        ("我爱JAX。です", ["我", "爱", "jax", "で", "す"]),
        ("안녕 세상", ["안녕", "세상"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("ok👍 £5", ["ok", "👍", "£", "5"]),
        ("?!", []),
        ("True 1", ["true", "1"]),
    ],
)
def test_any_script(text, tokens):
    encoder = TextEncoder()
    assert encoder.decode(encoder.fit_transform([text])[0]) == tokens


@pytest.mark.parametrize("column", [list, iter, np.array, pd.Series, pl.Series, pa.array])
def test_padding_unknown_and_missing(column):
    encoder = TextEncoder(min_count=2).fit(column(["b a b", "a b c"]))
    assert encoder.counts_.tolist() == [0, 0, 0, 3, 2]
    got = encoder.transform(column(["a c", "", None, "b"]))
    assert got.tolist() == [[4, UNKNOWN, 0], [0, 0, 0], [MISSING, 0, 0], [3, 0, 0]]


def test_limits_pieces_and_saving(tmp_path):
    TextEncoder(max_tokens=1, max_length=2).partial_fit(["a b"]).save(tmp_path / "text.json")
    encoder = preprocessing.load(tmp_path / "text.json").partial_fit(["b"])
    assert encoder.transform(["a b b"]).tolist() == [[UNKNOWN, 3]]
    assert np.count_nonzero(TextEncoder().fit(["a"]).transform(["a " * 9])) == 9
    with pytest.raises(ValueError, match=r"pass \[text\]"):
        encoder.transform("a b")


@pytest.mark.parametrize("maxlen", [None, 2, 6])
@pytest.mark.parametrize("ends", [*itertools.product(["pre", "post"], repeat=2)], ids=str)
def test_pad_sequences_matches_keras(maxlen, ends):
    sequences = [[1, 2, 3, 4], [], [5], np.array([6, 7, 8])]
    options = {"padding": ends[0], "truncating": ends[1], "value": -1}
    want = keras.utils.pad_sequences(sequences, maxlen, **options)
    np.testing.assert_array_equal(pad_sequences(sequences, maxlen, **options), want)


def test_pad_sequences_loses_nothing():
    assert pad_sequences([[0.5], [1, 2]]).tolist() == [[0.5, 0], [1, 2]]
    assert pad_sequences([[2**62 + 1], []]).tolist() == [[2**62 + 1], [0]]
    assert pad_sequences([np.ones((1, 2)), []], 2).shape == (2, 2, 2)


def test_skip_grams_pair_neighbours_and_draw_negatives_by_frequency():
    ids = np.tile([[3, 4, 5, 0], [6, 6, 6, 6]], (500, 1))
    grams = SkipGrams(ids, window=1, subsample=1, batch_size=100)
    first, second = (np.concatenate([x for x, _ in grams]) for _ in range(2))
    assert set(map(tuple, first[:, :2].tolist())) == {(3, 4), (4, 3), (4, 5), (5, 4), (6, 6)}
    weights = np.array([0, 0, 0, 1, 1, 1, 4]) ** 0.75
    np.testing.assert_allclose(
        np.bincount(first[:, 2:].ravel()) / first[:, 2:].size, weights / weights.sum(), atol=0.01
    )
    assert (first != second).any()
