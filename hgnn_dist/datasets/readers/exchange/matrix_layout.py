"""Tell an adjacency matrix in delimited text from an edge list, and find its names."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers import delimited
from hgnn_dist.datasets.readers.ends import find_ends, is_parent
from hgnn_dist.datasets.readers.numbers import as_numbers, is_missing
from hgnn_dist.datasets.readers.table import NUMERAL

TRUTH = {"true": "1", "false": "0"}
FULL_HEAD = 50  # `first_lines` returns no more
SAMPLE = 200  # the columns that recognition looks at


class Layout(NamedTuple):
    """Where a matrix has its names.

    Attributes:
        separator: The character between cells.
        header: The first line's cells if it names the columns, without any corner cell.
        row_names: Whether each row starts with its name.
    """

    separator: str
    header: list[str]
    row_names: bool


def same_nodes(rows: list[str], cols: list[str]) -> list[int]:
    """Return the column of each row, if all have one. R writes "X1" or "V1" for the column "1"."""
    for spell in (str, _as_r_name):
        position = {spell(name): i for i, name in enumerate(cols)}
        if len(position) == len(cols) and all(spell(name) in position for name in rows):
            return [position[spell(name)] for name in rows]
    return []


def _as_r_name(name: str) -> str:
    return re.sub(r"\W", ".", re.sub(r"^[VX](?=\d)", "", name)).lower()


def filled_cells(line: str, separator: str) -> list[str]:
    cells = delimited.split_line(line, separator)
    while cells and not cells[-1]:
        cells.pop()
    return cells


def is_row(line: str, separator: str) -> bool:
    """Tell a row or a header from a comment or a title."""
    return not re.match(r"\s*[#%]", line) and sum(map(bool, filled_cells(line, separator))) > 1


def find_layout(head: list[str]) -> Layout | None:
    """Recognise a matrix from its first lines, by traits that an edge list does not have."""
    whole = len(head) < FULL_HEAD and sum(map(len, head)) < 60_000
    head = head if whole else head[:-1]  # the last may be cut short
    head = [line.encode(errors="replace").decode() for line in head]  # Arrow takes only UTF-8
    last = next((line for line in reversed(head) if line[0] not in "#%"), "")
    separator = next((mark for mark in "\t;|," if mark in last), " ")
    while head and not is_row(head[0], separator):
        head = head[1:]
    rows = [filled_cells(line, separator) for line in head]
    if len(rows := [row for row in rows if row]) < 2:
        return None
    top, *body = rows
    width = max(len(top), *map(len, body))  # blank cells may end every row
    numbers = all(re.match(NUMERAL, TRUTH.get(cell.lower(), cell)) for cell in top)
    if numbers and len(top) == width and _is_unnamed(_sample(rows, 0), width, whole):
        return Layout(separator, [], False)
    if _names_ends(top) and not same_nodes([body[0][0]], top):
        return None
    cornerless = len(top) == width - 1
    header = top if cornerless else top[1:]
    if len(header) > 1 and len(header) >= width - 1 and (values := _sample(body, 1)) is not None:
        names, blank = [row[0] for row in body], cornerless or not top[0]
        if len(set(names)) == len(names) and _is_named(values, names, top, header, blank, whole):
            return Layout(separator, header, True)
    if len(top) == len(set(top)) == width and _is_unnamed(_sample(body, 0), width, whole):
        return Layout(separator, top, False)
    return None


def _names_ends(header: list[str]) -> bool:
    """Tell whether a header is that of edges or parents. `site1,site2,site3` is not."""
    names = list(filter(None, header))
    series = len(names) > 2 and len({name.rstrip("0123456789") for name in names[-3:]}) == 1
    return not series and bool(find_ends(names) or any(map(is_parent, names)))


def _sample(rows: list[list[str]], first: int) -> np.ndarray | None:
    """Parse the rows' cells from a position on, or return None if most of a column are words."""
    width = min(max(map(len, rows)) - first, SAMPLE)
    cells = [
        TRUTH.get(it.lower(), it) for row in rows for it in (row[first:] + [""] * width)[:width]
    ]
    words = pa.array(cells, pa.string())
    values = np.where(is_missing(words), 0, as_numbers(words)).reshape(len(rows), width)
    return None if (2 * np.isnan(values).sum(axis=0) >= len(rows)).any() else np.nan_to_num(values)


def _is_unnamed(values: np.ndarray | None, width: int, whole: bool) -> bool:
    """Tell a square matrix without row names from rows of two ids, a weight and a time."""
    if values is None or width < 3 or (len(values) != width if whole else len(values) > width):
        return False
    binary, hollow = np.isin(values, (0, 1)).all(), not values.diagonal().any()
    return bool(binary and hollow if width == 3 else binary or hollow)


def _is_named(
    values: np.ndarray, rows: list[str], top: list[str], cols: list[str], blank: bool, whole: bool
) -> bool:
    """Tell a matrix with row names from a table with an index. `blank`: its corner is empty."""
    numbered_rows = all(re.match(NUMERAL, name) for name in rows)
    if same_nodes(rows, cols) and (len(rows) == len(cols) or not whole or len(cols) > 3):
        if len(cols) == 2 and numbered_rows:  # or pandas' two edges under the header ",0,1"
            return bool(np.isin(values, (0, 1)).all())
        return blank or (len(cols) > 2 and not re.match(NUMERAL, top[0]))
    if len(rows) < 2 or (len(cols) < 3 and (numbered_rows or not blank)):
        return False
    if np.isin(values, (0, 1)).all():
        return blank or (not re.match(NUMERAL, top[0]) and _sample([cols], 0) is None)
    return blank and not numbered_rows and (values == 0).mean() >= 0.2
