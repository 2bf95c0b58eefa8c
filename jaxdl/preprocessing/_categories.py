"""Reading a column as categories, whatever type it is held in."""

import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from jaxdl.preprocessing._columns import python_values, to_arrow

# What a whole number, a date, an interval and a bool become when a column changes type.
_SPELLINGS = [
    (r"^(-?\d+)\.0$|^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1\2"),
    (r"^([(\[]-?\d+)\.0(, -?\d+)\.0([)\]])$", r"\1\2\3"),
    ("^(?i:true)$", "1"),
    ("^(?i:false)$", "0"),
]


class Categories(NamedTuple):
    """Row i has the value `keys[codes[i]]`. Keys are text, or null for missing; they may repeat."""

    keys: pa.Array
    codes: np.ndarray

    def hashes(self, seed: int = 0) -> np.ndarray:
        """For each key, XXH64 of its UTF-8 bytes. Missing hashes as the empty text."""
        keys = self.keys.fill_null("").cast(pa.large_binary()).to_pylist()
        return np.fromiter(
            (xxhash.xxh64_intdigest(key, seed) for key in keys), np.uint64, len(keys)
        )


def categories(column: Any, name: Any) -> Categories:
    """7, 7.0, " 7" and "7.0" are one category. None, NaN and blank text are missing."""
    try:
        array = to_arrow(column)
    except pa.ArrowException, OverflowError:
        array = pa.array([_key(value, name) for value in python_values(column)], pa.large_string())
    if pa.types.is_nested(array.type):
        raise ValueError(f"Column {name!r} holds lists; name it in multi_valued.")
    if array.type == pa.float16():
        array = array.cast(pa.float32())
    return distinct(array, lambda values: _keys(values, name))


def distinct(array: pa.Array, to_keys: Callable[[pa.Array], pa.Array]) -> Categories:
    encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
    keys = pa.concat_arrays([to_keys(encoded.dictionary), pa.nulls(1, pa.large_string())])
    codes = encoded.indices.cast(pa.int32()).fill_null(len(keys) - 1)
    return Categories(keys, codes.to_numpy())


def category_lists(column: Any, name: Any, separator: str) -> tuple[Categories, np.ndarray]:
    """The values of all rows in turn, and how many each row has. A missing row has one: missing."""
    try:
        array = to_arrow(column)
    except pa.ArrowException, OverflowError:
        array = pa.array([_as_list(row, name, separator) for row in python_values(column)])
    if not pa.types.is_nested(array.type):
        single = categories(array, name)
        array = pc.split_pattern(single.keys, separator).take(single.codes)
    found = categories(array.flatten(), name)
    lengths = pc.list_value_length(array).fill_null(0).to_numpy()
    missing = array.is_null().to_numpy(zero_copy_only=False)
    codes = np.insert(found.codes, np.cumsum(lengths)[missing], len(found.keys) - 1)
    return Categories(found.keys, codes), lengths + missing


def _as_list(row: Any, name: Any, separator: str) -> list[str | None] | None:
    if row is None:
        return None
    values = row.split(separator) if isinstance(row, str) else row if np.iterable(row) else [row]
    return [_key(value, name) for value in python_values(values)]


def _keys(values: pa.Array, name: Any) -> pa.Array:
    if pa.types.is_integer(values.type):
        return values.cast(pa.large_string())
    if values.type not in (pa.string(), pa.large_string(), pa.string_view()):
        floating = pa.types.is_floating(values.type)
        items = python_values(
            values.to_numpy(zero_copy_only=False) if floating else values.to_pylist()
        )
        values = pa.array([_key(item, name) for item in items], pa.large_string())
    keys = pc.utf8_trim_whitespace(values.cast(pa.large_string()))
    if not pc.all(pc.string_is_ascii(keys), min_count=0).as_py():
        composed = [key and unicodedata.normalize("NFC", key) for key in keys.to_pylist()]
        keys = pa.array(composed, pa.large_string())
    for pattern, replacement in _SPELLINGS:
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    return pc.if_else(pc.equal(keys, ""), None, keys)


def _key(value: Any, name: Any) -> str | None:
    if isinstance(value, float | np.floating) and float(value).is_integer():
        if np.spacing(np.abs(value)) > 1:
            raise ValueError(
                f"Column {name!r} holds the id {value} as a float, which has lost its last digits. "
                "Read the column as integers (pandas: dtype='Int64') or as text."
            )
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)
