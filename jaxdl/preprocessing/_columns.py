"""Reading named columns from a pandas or Polars frame, an Arrow table or a dict."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxdl.preprocessing._saving import Preprocessor

# How files and spreadsheets spell a missing number.
_MISSING_NUMBERS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "none")


def column_names(table: Any) -> list[Any] | None:
    """None for something that has no named columns."""
    if isinstance(table, Mapping):
        return list(table)
    names = getattr(table, "column_names", getattr(table, "columns", None))
    return None if names is None else list(names)


def read_columns(table: Any, names: Sequence[Any]) -> dict[Any, Any]:
    """The columns as they are held, once they are known to be there and equally long."""
    present = column_names(table)
    if present is None:
        raise TypeError(f"Expected a frame, table or dict of columns, got {type(table).__name__}.")
    counts = Counter(present)
    if missing := [name for name in names if not counts[name]]:
        raise ValueError(f"The data has no column {missing[0]!r}. It has {present}.")
    if repeated := [name for name in names if counts[name] > 1]:
        raise ValueError(f"The data has more than one column named {repeated[0]!r}.")
    columns = {name: table[name] for name in names}
    for name, column in columns.items():
        if isinstance(column, str | bytes) or not hasattr(column, "__len__"):
            raise ValueError(f"Column {name!r} must have a value for each row; try [{column!r}].")
    lengths = {name: len(column) for name, column in columns.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns must be equally long, got {lengths}.")
    return columns


def to_arrow(column: Any) -> pa.Array:
    """One Arrow array, with NaN as null. Raises `ArrowException` if the values' types differ."""
    if hasattr(column, "to_arrow"):  # Polars
        column = column.to_arrow()
    if isinstance(column, jax.Array):
        column = np.asarray(column)
    if isinstance(column, np.ndarray) and column.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(to_arrow(column.ravel()), column.shape[1])
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        column = pa.array(column, from_pandas=True)
    values = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if getattr(values, "extension_name", "").startswith("pandas."):
        raise pa.ArrowTypeError("Periods and intervals keep their meaning only as Python objects.")
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def python_values(column: Any) -> list[Any]:
    """The slow way to read a column of mixed types. Missing values become None."""
    return [None if _is_missing(value) else value for value in column]


def _is_missing(value: Any) -> bool:
    is_float = isinstance(value, float | np.floating)
    return (
        np.isnan(value) if is_float else type(value).__name__ in ("NoneType", "NAType", "NaTType")
    )


def numbers(column: Any, name: Any) -> np.ndarray:
    """A column as floating-point numbers, with NaN for missing ones. Numerals are parsed."""
    try:
        array = to_arrow(column)
    except pa.ArrowException, OverflowError:
        values = python_values(column)
        array = pa.array([None if value is None else str(value) for value in values], pa.string())
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type in (pa.string(), pa.large_string(), pa.string_view()):
        array = pc.utf8_trim_whitespace(array.cast(pa.large_string()))
        array = pc.if_else(pc.is_in(pc.utf8_lower(array), pa.array(_MISSING_NUMBERS)), None, array)
    try:
        dtype = pa.float32() if array.type == pa.float32() else pa.float64()
        return array.cast(dtype, safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise ValueError(f"Column {name!r} must hold numbers. {error}") from None


def numeric_array(values: Any) -> np.ndarray:
    """As a NumPy array of numbers, with NaN for whatever is missing or masked."""
    if hasattr(values, "toarray"):
        raise ValueError("it is a sparse matrix; call .toarray()")
    if np.ma.is_masked(values):
        values = np.where(values.mask, np.nan, values.data)
    array = np.asarray(values)
    if array.dtype.kind not in "OSUT":
        return array
    items = python_values(array.ravel().tolist())
    if text := [item for item in items if isinstance(item, str | bytes)]:
        raise ValueError(f"it holds the text {text[0]!r}")
    converted = np.array([np.nan if item is None else item for item in items])
    return converted.reshape(array.shape + converted.shape[1:])


def as_matrix(table: Any, names: Sequence[Any]) -> np.ndarray:
    """The named columns side by side."""
    columns = read_columns(table, names)
    return np.stack([numbers(column, name) for name, column in columns.items()]).T


@dataclasses.dataclass
class Columns(Preprocessor):
    """What `fit` applies to a frame by default, so that later frames are read in its order."""

    input_names: list[Any]

    def transform(self, x: Any) -> Any:
        if column_names(x) is None:
            return x
        # Integers stay integers, since they may be ids.
        columns = list(map(np.asarray, read_columns(x, self.input_names).values()))
        if all(column.dtype.kind in "iu" for column in columns):
            return np.stack(columns, 1)
        return as_matrix(x, self.input_names)

    def _state(self) -> dict[str, Any]:
        return {"names": self.input_names}

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["names"])
