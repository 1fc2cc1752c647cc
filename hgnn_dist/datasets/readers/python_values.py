"""Turn lists of arbitrary Python values, such as a networkx attribute's, into Arrow columns."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.names import as_integers

LABEL_SETS = list | set | frozenset  # not tuple: networkx users treat a tuple as a single name


def to_python(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")  # a finer unit would become an integer
    return value.tolist() if hasattr(value, "tolist") else value


def holds_several(values: Iterable[Any]) -> bool:
    """Return whether any value is a list, an array, a dict or the like."""
    return any(isinstance(to_python(value), LABEL_SETS | tuple | dict) for value in values)


def value_column(values: list[Any]) -> pa.Array:
    """Convert numbers, dates or text. Values of mixed types become text, and None is null."""
    values = list(map(to_python, values))
    if holds_several(values):
        raise ValueError("holds lists or dicts, not single values")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array([None if _to_name(it) is None else str(it) for it in values], pa.string())


def name_column(values: Iterable[Any]) -> pa.Array:
    """Convert as for Parquet: booleans and floats such as 2.0 are integers, and NaN is missing."""
    names = [_to_name(to_python(value)) for value in values]
    column = pa.array([None if name is None else str(name) for name in names], pa.string())
    return column if any(isinstance(value, str) for value in names) else as_integers(column)


def label_column(values: list[Any]) -> pa.Array:
    """Convert the labels of nodes, of which a list, set or array gives several."""
    values = list(map(to_python, values))
    if not any(isinstance(value, LABEL_SETS) for value in values):
        return name_column(values)
    rows = [_as_label_set(value) for value in values]
    labels = name_column(label for row in rows for label in row)
    return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, rows)]), labels)


def _as_label_set(value: Any) -> Any:
    if isinstance(value, LABEL_SETS):
        return value
    return [] if _to_name(value) is None else [value]


def _to_name(value: Any) -> int | str | None:
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    missing = value is None or (isinstance(value, Real) and np.isnan(float(value)))
    return None if missing or not str(value).strip() else str(value)
