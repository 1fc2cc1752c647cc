"""Parse and check node features, and convert them to a finite float32 matrix."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.feature_roles import is_feature
from hgnn_dist.datasets.readers.table import (
    LISTS,
    Table,
    concat_chunks,
    first_true,
    is_text,
    matches,
)
from hgnn_dist.errors import InputError
from hgnn_dist.graph.spool import collect

NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
ONE_NUMBER = r"^[-+]?([1-9]\d{0,2}([,. \x{a0}]\d{3})+|\d*)([.,]\d+)?$"  # in any locale
PLAIN = 0  # in `widths`, marks a column of single numbers rather than of lists
BARE_LIST = r"^\s*[-+.\d]\S*[\s,;]+[-+.\d]"
ADVICE = "Correct it, or choose the columns with data.columns.features"


def finite_features(matrix: np.ndarray, where: Callable[[int], str]) -> np.ndarray:
    """Convert an [N, F] matrix to float32, and refuse NaN and infinity.

    `where(row)` returns a row's location for the error message.
    """
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{where(0)}: features must be a row of numbers for each node, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
    with np.errstate(over="ignore"):
        features = matrix.astype(np.float32, order="C")
    if (bad := first_true(~np.isfinite(features).ravel())) is not None:
        row, column = divmod(bad, matrix.shape[1])
        raise InputError(
            f"{where(row)}: feature {column + 1} is {matrix[row, column]}. "
            "Features must be finite and fit in float32."
        )
    return features


def split_off_features(
    chunks: Iterable[Table], columns: ColumnsConfig
) -> tuple[Table, dict[str, Any]]:
    """Separate the features from the other columns, one chunk at a time.

    Returns:
        The other columns as one table, and the fields of `Graph` that the features fill.
    """
    others: list[Table] = []

    def matrices() -> Iterator[np.ndarray]:
        widths: dict[str, int] = {}
        for chunk in chunks:
            rest = {role: cells for role, cells in chunk.columns.items() if not is_feature(role)}
            others.append(replace(chunk, columns=rest))
            if len(rest) < len(chunk.columns) and len(chunk):
                yield read_features(chunk, widths)

    features = collect(matrices())
    return concat_chunks(others), {"features": features}


def read_features(table: Table, widths: dict[str, int]) -> np.ndarray:
    """Join the feature columns of one chunk into an [R, F] float32 matrix.

    Args:
        table: The chunk. Each feature column holds numbers or lists of numbers, maybe as text.
        widths: Role -> length of its lists. Pass one dict, empty at first, for all the chunks of
            a file: the first chunk fills it in, and later chunks must agree with it.
    """
    roles = [role for role in table.columns if is_feature(role)]
    if not widths:
        widths |= {role: PLAIN for role in roles if not _holds_lists(role, table.columns[role])}
    lists = [role for role in roles if widths.get(role) != PLAIN]
    text = [role for role in roles if role not in lists and is_text(table.columns[role])]
    parts = dict(zip(text, _parse_numbers(table, text), strict=True))
    for role in lists:
        parts[role] = _read_lists(table, role, widths.get(role))
        widths[role] = parts[role].shape[1]
    parts |= {role: _read_numbers(table, role) for role in roles if role not in parts}
    if len(roles) == 1 and lists:
        return parts[roles[0]]
    return np.column_stack([parts[role] for role in roles])


def _holds_lists(role: str, cells: pa.Array) -> bool:
    if not is_text(cells):
        return isinstance(cells.type, LISTS)
    top = cells[:1]
    bare = matches(top, BARE_LIST) & ~matches(top, ONE_NUMBER)
    return role == "features" or (bare | matches(top, r"^\s*[\[({]")).item()


def _read_numbers(table: Table, role: str) -> np.ndarray:
    cells = table.columns[role]
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    if cells.null_count:
        table.refuse(cells.is_null(), role, f"is blank. {ADVICE}")
    if not any(is_kind(cells.type) for is_kind in kinds):
        raise InputError(f"{table.path}: {role} holds {cells.type}, not numbers. {ADVICE}.")
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.float64())
    return _to_float32(table, [role], cells.to_numpy(zero_copy_only=False)[None])[0]


def _parse_numbers(table: Table, roles: list[str]) -> np.ndarray:
    """Parse C text columns into [C, R] float32. All must use the same decimal mark."""
    if not roles:
        return np.empty((0, len(table)), np.float32)
    cells = pa.concat_arrays([table.columns[role] for role in roles]).fill_null("")
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        for word, digit in (("true", "1"), ("false", "0")):
            cells = pc.if_else(pc.equal(cells, word), pa.scalar(digit, cells.type), cells)
        commas = matches(cells, r"^[-+]?\d*,\d")
        if matches(cells, r"\.").any() or not (commas & ~matches(cells, THOUSANDS)).any():
            fault = "may have a decimal comma or a thousands mark. Write it as in 1234.5"
            _refuse_any(table, roles, commas, fault)
        cells = pc.replace_substring(cells, ",", ".")
        _refuse_any(table, roles, ~matches(cells, "."), f"is blank. {ADVICE}")
        _refuse_any(table, roles, ~matches(cells, NUMBER), f"is not a number. {ADVICE}")
        numbers = cells.cast(pa.float64())
    return _to_float32(table, roles, numbers.to_numpy().reshape(len(roles), -1))


def _to_float32(table: Table, roles: list[str], columns: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        narrow = columns.astype(np.float32, copy=False)
    _refuse_any(table, roles, ~np.isfinite(narrow).ravel(), f"is not finite as float32. {ADVICE}")
    return narrow


def _refuse_any(table: Table, roles: list[str], bad: np.ndarray, fault: str) -> None:
    """Raise for the first true value in `bad`, a flattened [len(roles), R] mask."""
    if (i := first_true(bad)) is not None:
        column = i // len(table)
        table.refuse(bad.reshape(len(roles), -1)[column], roles[column], fault)


def _read_lists(table: Table, role: str, width: int | None) -> np.ndarray:
    """Return a column of lists as [R, width] float32. The default width is the commonest."""
    cells = table.columns[role]
    if is_text(cells):
        cells = _split_cells(table, role, cells)
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    table.refuse(lengths == 0, role, "is empty. Give every node its features")
    width = width or int(np.bincount(lengths).argmax())
    if (row := first_true(lengths != width)) is not None:
        fault = f"has length {lengths[row]}, but {width} in other rows"
        raise InputError(f"{table.where(row)}: {role} {fault}.")
    values = cells.flatten()

    def refuse(bad: np.ndarray) -> None:
        if (i := first_true(bad)) is not None:
            value = values[i].as_py()
            shown = "null" if value is None else repr(value)
            advice = " NumPy shortened the list: write array.tolist()." if value == "..." else ""
            origin = table.where(i // width)
            raise InputError(f"{origin}: feature {i % width + 1} is {shown}, not a number.{advice}")

    if values.null_count:
        refuse(values.is_null().to_numpy(zero_copy_only=False))
    if is_text(values) or pa.types.is_decimal(values.type):
        try:
            values = values.cast(pa.float64())
        except pa.ArrowInvalid:
            refuse(~matches(values, NUMBER))
            raise
    return finite_features(values.to_numpy(zero_copy_only=False).reshape(-1, width), table.where)


def _split_cells(table: Table, role: str, cells: pa.Array) -> pa.Array:
    """Split text such as "[0.1, 0.2]" or "0.1;0.2" into lists of strings."""
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    if matches(cells, r"np\.").any():  # how NumPy 2 prints the items of list(array)
        cells = pc.replace_substring_regex(cells, r"np\.\w+\(([^()]*)\)", r"\1")
    opened = matches(cells, r"^[\[({]")
    unmatched = opened != matches(cells, r"[\])}]$")
    table.refuse(unmatched, role, "is not a list such as [0.1, 0.2]")
    cells = pc.utf8_trim(cells, "[](){} \t\n")
    if (commas := matches(cells, r"\d,\d")).any():
        ambiguous = matches(cells, ";")
        if not matches(cells, r"\.").any():
            ambiguous |= matches(cells, r"\s") | (~opened & matches(cells, "^[^,]*,[^,]*$"))
        if not opened.any() and matches(cells.filter(commas), ONE_NUMBER).all():
            ambiguous[:] = True
        fault = "may have decimal commas or thousands marks. Write decimal points, as in [0.5, 1.0]"
        table.refuse(commas & ambiguous, role, fault)
    table.refuse(matches(cells, r"(^|[,;])\s*[,;]"), role, "has an empty item")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", " "), ";", " ")
    cells = pc.utf8_trim_whitespace(cells)
    return pc.utf8_split_whitespace(pc.if_else(pc.equal(cells, ""), None, cells))
