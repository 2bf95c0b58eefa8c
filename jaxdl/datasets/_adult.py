"""The Adult census extract, by Barry Becker and Ronny Kohavi, from UCI (CC BY 4.0)."""

from typing import Any

import numpy as np

from jaxdl.datasets._download import read

_URL = "https://archive.ics.uci.edu/static/public/2/adult.zip"
_CHECKSUMS = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
}
_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    "native_country",
)

type Split = tuple[dict[str, np.ndarray], np.ndarray]


def adult() -> tuple[Split, Split]:
    """(columns, labels) for 32,561 training and 16,281 test people. Label 1 is income over $50K.

    Numeric columns are integers. The others hold text, with None where it is missing.
    """
    train, test = map(_read, _CHECKSUMS)
    return train, test


def _read(file: str) -> Split:
    lines = read("adult", file, _CHECKSUMS[file], _URL).decode().splitlines()
    rows = [line.split(", ") for line in lines if line and not line.startswith("|")]
    *fields, income = np.array(rows, object).T
    columns: dict[str, Any] = {
        name: values.astype(int) if values[0].isdigit() else np.where(values == "?", None, values)  # type: ignore[call-overload]
        for name, values in zip(_COLUMNS, fields, strict=True)
    }
    return columns, np.array([label.startswith(">") for label in income], np.int32)
