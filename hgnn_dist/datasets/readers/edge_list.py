"""Read one file that holds a graph's edges, and find out whether its first line names columns."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import delimited
from hgnn_dist.datasets.readers.columns import DEFAULTS, ENDS, Roles
from hgnn_dist.datasets.readers.delimited import split_line
from hgnn_dist.datasets.readers.ends import find_ends, find_parent, has_middle_label
from hgnn_dist.datasets.readers.headerless import is_known_header, read_by_position
from hgnn_dist.datasets.readers.hierarchies.levels import names_levels
from hgnn_dist.datasets.readers.lines import Lines, line_blocks, read_lines, read_top
from hgnn_dist.datasets.readers.numbers import NO_VALUE
from hgnn_dist.datasets.readers.opened import OpenTable, open_file, open_text
from hgnn_dist.datasets.readers.parquet import is_parquet
from hgnn_dist.datasets.readers.table import NUMERAL, Table, concat_chunks, matches


def read_edge_table(path: Path, data: DataConfig = DEFAULTS) -> Table:
    """Read an edge list.

    Returns:
        A table with the columns "src" and "dst", and the others of `Roles.for_edges` that it has.

    Raises:
        InputError: If a row is faulty, or if it is unclear whether the first line is a header
            or which columns hold the node ids.
    """
    return read_edges(open_edges(path, data), data)


def read_edges(table: OpenTable, data: DataConfig) -> Table:
    """Read an open table as edges. In one with a parent column, they lead to the parents."""
    return concat_chunks(table.read(edge_roles(table, data)))


def edge_roles(table: OpenTable, data: DataConfig) -> Roles:
    """Return the roles of a table of edges, with the columns that its header points to."""
    ends = find_ends(table.header) or find_parent(table.header, data)
    by_name = {it.lower() for it in table.header} & {"src", "source"}
    if (ends is None and table.by_position) or (
        ends and data.columns.first_release and not by_name
    ):
        ends = 0, 1
    found = (
        {}
        if ends is None or data.columns.src or data.columns.dst
        else dict(zip(ENDS, ends, strict=True))
    )
    if has_middle_label(table.header) and not data.columns.edge_label and ends == (0, 2):
        found["label"] = 1
    return replace(Roles.for_edges(data.columns), found=tuple(found.items()))


def open_edges(path: Path, data: DataConfig) -> OpenTable:
    """Open a table of edges, parents or levels. Text with no header gets the names of its roles."""
    if is_parquet(path):
        return open_file(path, bool)
    top, columns = read_top(path), data.columns
    if columns.names or data.first_line in ("edge", "counts"):
        return read_by_position(read_lines(path), data)
    if columns.src or columns.dst:
        return open_file(path, Roles.for_edges(columns).fits)
    if named := {it.strip().lower() for it in (columns.parent, *columns.levels)} - {"", "none"}:
        return open_file(path, lambda cells: named <= {cell.lower() for cell in cells})
    if header := _find_header(top, data):
        return open_text(top, *header)
    return read_by_position(read_lines(path), data)


def _find_header(top: Lines, data: DataConfig) -> tuple[int, str] | None:
    """Return the position and the separator of a line that names the columns, if there is one."""
    for names in ({"src", "dst"}, {"source", "target"}):
        found = delimited.find_header(top, lambda cells: names <= {it.lower() for it in cells})  # noqa: B023
        if found and ("src" in names or found[1] != " "):  # with spaces, it may be a title
            return found

    def fits(cells: list[str]) -> bool:
        if sum(map(bool, cells)) < 2:  # "path" is a header, but "Taxonomy" more likely a title
            return "".join(cells).islower() and names_levels(cells, data)
        return bool(find_ends(cells) or find_parent(cells, data) or names_levels(cells, data))

    for start in range(len(top.text)):
        if not (found := delimited.find_header(top[start:], fits)):
            return None
        if _is_header(top, start + found[0], found[1], data):
            return start + found[0], found[1]
    return None


def _is_header(top: Lines, row: int, separator: str, data: DataConfig) -> bool:
    """Tell a header such as `user,item` from a title, and from an edge between nodes so named."""
    head = [split_line(line, separator) for line in top.head()]
    cells, below = delimited.header_at(top, row, separator), head[row + 1 :]
    if any(delimited.looks_like_data(above, len(cells), separator) for above in head[:row]):
        return False
    if below and not any(len(it) >= len(cells) and not any(it[len(cells) :]) for it in below):
        return False
    if top.is_comment()[row:].sum() > 1 and top.is_comment()[row]:
        return False
    if is_known_header(cells) or not cells[0] or data.first_line == "header":
        return True
    if not below or (separator == " " and any(len(it) == len(cells) for it in head[:row])):
        return False
    ends = find_ends(cells) or find_parent(cells, data) or range(len(cells))
    names = {cells[i] for i in ends}
    if is_known_header([cells[i] for i in ends]) or _heads_numbers(cells, below, ends):
        return True
    shapes = {re.sub(r"\d+", "0", it[i]) for it in below for i in ends if i < len(it)}
    if shapes & {re.sub(r"\d+", "0", name) for name in names} and cells not in below:
        return False
    if len(cells) > 3 or shapes <= {"0", "-0", ""}:
        return True
    # A name that occurs again as an id belongs to an edge.
    either = "|".join(rf"\Q{name}\E" for name in names)
    again = rf'(^|[{separator}])[ "]*({either})[ "]*([{separator}]|$)'
    line = top.text[row]
    others = (it.text.filter(pc.not_equal(it.text, line)) for it in line_blocks(top.path))
    return not any(matches(rows, again).any() for rows in others)


def _heads_numbers(cells: list[str], below: list[list[str]], ends: Collection[int]) -> bool:
    """Tell whether a word stands over a column of numbers beside the ends, as `weight` does."""
    return any(
        all(len(row) > i and re.match(NUMERAL, row[i]) for row in below)
        for i, cell in enumerate(cells)
        if i not in ends and cell[:1].isalpha() and not re.match(f"{NO_VALUE}|^inf$", cell)
    )
