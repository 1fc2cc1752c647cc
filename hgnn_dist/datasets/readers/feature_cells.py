"""Parse and check the cells of feature columns: numbers, lists of numbers, and words."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.feature_kinds import NUMBER, ONE_NUMBER, holds_numbers
from hgnn_dist.datasets.readers.numbers import THOUSANDS, is_missing
from hgnn_dist.datasets.readers.table import Table, first_true, is_text, matches
from hgnn_dist.errors import InputError

ADVICE = "Correct it, or choose the columns with data.columns.features"
STRAY = (
    "is not a number. Correct it or leave it blank. If the column is not one of numbers, name it "
    "in data.columns.categories or data.columns.text"
)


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


def read_numbers(table: Table, roles: list[str], comma: bool) -> tuple[np.ndarray, bool]:
    """Return C columns of single numbers as [R, C] float64, with NaN in their gaps.

    `comma` says whether the decimal mark is known to be a comma, and is returned up to date.
    """
    text = [role for role in roles if is_text(table.columns[role])]
    parsed, comma = _parse_numbers(table, text, comma)
    parts = dict(zip(text, parsed, strict=True))
    numbers = np.empty((len(roles), len(table)))
    for i, role in enumerate(roles):
        numbers[i] = parts[role] if role in parts else _cast_numbers(table, role)
    _refuse_any(table, roles, np.isinf(numbers).ravel(), f"is not finite. {ADVICE}")
    return numbers.T, comma


def read_words(table: Table, role: str) -> pa.Array:
    """Return a column as [R] trimmed strings, with null for a blank."""
    cells = table.columns[role]
    try:
        if pa.types.is_large_list(cells.type) and is_text(cells.values):
            cells = pc.binary_join(cells, pa.scalar(" ", cells.values.type))
        words = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    except pa.ArrowException:
        raise InputError(f"{table.path}: {role} holds {cells.type}, not words.") from None
    blank = pc.or_(cells.is_null(nan_is_null=True), pc.equal(words, "").fill_null(True))
    return pc.if_else(blank, None, words)


def _cast_numbers(table: Table, role: str) -> np.ndarray:
    cells = table.columns[role]
    if holds_numbers(cells[:1]) is False:
        raise InputError(f"{table.path}: {role} holds {cells.type}, not numbers. {ADVICE}.")
    if cells.null_count == len(cells):
        return np.full(len(cells), np.nan)
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _parse_numbers(table: Table, roles: list[str], comma: bool) -> tuple[np.ndarray, bool]:
    """Parse C text columns into [C, R] float64. All must use the same decimal mark."""
    if not roles:
        return np.empty((0, len(table))), comma
    cells = pa.concat_arrays([table.columns[role] for role in roles]).fill_null("")
    try:
        numbers = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.if_else(is_missing(cells), pa.scalar("nan", cells.type), cells)
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
        for word, digit in (("true", "1"), ("false", "0")):
            cells = pc.if_else(pc.equal(cells, word), pa.scalar(digit, cells.type), cells)
        commas = matches(cells, r"^[-+]?\d*,\d")
        comma = comma or bool((commas & ~matches(cells, THOUSANDS)).any())
        if matches(cells, r"\.").any() or not comma:
            fault = "may have a decimal comma or a thousands mark. Write it as in 1234.5"
            _refuse_any(table, roles, commas, fault)
        cells = pc.replace_substring(cells, ",", ".")
        _refuse_any(table, roles, ~matches(cells, NUMBER), STRAY)
        numbers = cells.cast(pa.float64())
    return np.asarray(numbers).reshape(len(roles), -1), comma


def _refuse_any(table: Table, roles: list[str], bad: np.ndarray, fault: str) -> None:
    """Raise for the first true value in `bad`, a flattened [len(roles), R] mask."""
    if (i := first_true(bad)) is not None:
        column = i // len(table)
        table.refuse(bad.reshape(len(roles), -1)[column], roles[column], fault)


def read_lists(table: Table, role: str, width: int | None) -> np.ndarray:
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
