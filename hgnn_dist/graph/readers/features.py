"""Check node features and bring them to one finite float32 matrix."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.errors import InputError
from hgnn_dist.graph.readers.table import Table, first, is_text, matches

NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def finite_features(matrix: np.ndarray, where: Callable[[int], str]) -> np.ndarray:
    """Convert to float32. `where` names the place of a row for an error message."""
    if matrix.ndim != 2 or not matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"{where(0)}: features must be a row of numbers for each node, "
            f"not {matrix.dtype} of shape {matrix.shape}."
        )
    with np.errstate(over="ignore"):
        features = matrix.astype(np.float32, order="C")
    if (bad := first(~np.isfinite(features).ravel())) is not None:
        row, column = divmod(bad, matrix.shape[1])
        raise InputError(
            f"{where(row)}: feature {column + 1} is {matrix[row, column]}. "
            "Features must be finite and fit in float32."
        )
    return features


def read_features(table: Table, width: int | None) -> np.ndarray:
    """Read the `features` column, whose cells are lists or the text of lists."""
    cells = table.columns["features"]
    if is_text(cells):
        cells = _split_cells(table, cells)
    if not isinstance(cells.type, LISTS):
        raise InputError(
            f"{table.path}: column 'features' holds {cells.type}, not lists of numbers."
        )
    lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
    table.refuse(lengths == 0, "features", "is empty. Give every node its features")
    width = width or int(np.bincount(lengths).argmax())
    if (row := first(lengths != width)) is not None:
        raise InputError(
            f"{table.where(row)}: 'features' has length {lengths[row]}, but {width} in other rows."
        )
    values = cells.flatten()

    def refuse(bad: np.ndarray) -> None:
        if (at := first(bad)) is not None:
            value = values[at].as_py()
            shown = "null" if value is None else repr(value)
            advice = " NumPy shortened the list: write array.tolist()." if value == "..." else ""
            place = table.where(at // width)
            raise InputError(f"{place}: feature {at % width + 1} is {shown}, not a number.{advice}")

    if values.null_count:
        refuse(values.is_null().to_numpy(zero_copy_only=False))
    if is_text(values) or pa.types.is_decimal(values.type):
        try:
            values = values.cast(pa.float64())
        except pa.ArrowInvalid:
            refuse(~matches(values, NUMBER))
            raise
    return finite_features(values.to_numpy(zero_copy_only=False).reshape(-1, width), table.where)


def _split_cells(table: Table, cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    if matches(cells, r"np\.").any():  # how NumPy 2 prints the items of list(array)
        cells = pc.replace_substring_regex(cells, r"np\.\w+\(([^()]*)\)", r"\1")
    opened = matches(cells, r"^[\[({]")
    unmatched = opened != matches(cells, r"[\])}]$")
    table.refuse(unmatched, "features", "is not a list such as [0.1, 0.2]")
    cells = pc.utf8_trim(cells, "[](){} \t\n")
    if (commas := matches(cells, r"\d,\d")).any():
        doubtful = matches(cells, ";")
        if not matches(cells, r"\.").any():
            doubtful |= matches(cells, r"\s") | (~opened & matches(cells, "^[^,]*,[^,]*$"))
        table.refuse(
            commas & doubtful,
            "features",
            "may have decimal commas. Write decimal points, as in [0.5, 1.0]",
        )
    table.refuse(matches(cells, r"(^|[,;])\s*[,;]"), "features", "has an empty item")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", " "), ";", " ")
    cells = pc.utf8_trim_whitespace(cells)
    return pc.utf8_split_whitespace(pc.if_else(pc.equal(cells, ""), None, cells))
