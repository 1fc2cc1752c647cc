"""Read an edge list from Parquet, or from text with or without a header."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import delimited
from hgnn_dist.datasets.readers.columns import DEFAULTS, Roles
from hgnn_dist.datasets.readers.delimited import PUNCTUATION, Lines, split_line
from hgnn_dist.datasets.readers.names import ENDS
from hgnn_dist.datasets.readers.parquet import is_parquet, read_parquet
from hgnn_dist.datasets.readers.table import NUMERAL, Table, concat_chunks, matches

KNOWN_HEADERS = ({"source", "target"}, {"from", "to"}, {"parent", "child"}, {"head", "tail"})
ATTRIBUTES = r" \{('.*)?\}$"  # what networkx.write_edgelist puts after the two ids
TVE = r"(?i)^\s*(t\s+\S+|v\s+\d+)\s+\S"  # lines that would be misread as two ids and a weight
ADD_HEADER = (
    "Start the file with a header that names the two ends src and dst, or give its own names for "
    "them as data.columns.src=NAME data.columns.dst=NAME"
)


def read_edge_table(path: Path, data: DataConfig = DEFAULTS) -> Table:
    """Read an edge list.

    Returns:
        A table with the columns "src" and "dst", and "label" if the header has one.

    Raises:
        InputError: If a row is faulty, or if it is unclear whether the first line is a header
            or which columns hold the node ids.
    """
    columns = data.columns
    roles = Roles.for_edges(columns)
    if is_parquet(path):
        return concat_chunks(read_parquet(path, roles))
    lines = delimited.read_lines(path)
    header = delimited.find_header(
        lines,
        lambda cells: {(roles.given[e] or e).lower() for e in ENDS} <= {c.lower() for c in cells},
    )
    if columns.src or columns.dst:
        header = header or delimited.guess_header(lines)
    elif not header and (
        found := delimited.find_header(
            lines, lambda cells: {"source", "target"} <= {c.lower() for c in cells}
        )
    ):
        header = None if found[1] == " " else found  # with spaces, it may be a title
    if header:
        return concat_chunks(delimited.read_with_header(lines, *header, roles))
    return _read_by_position(lines, roles)


def _read_by_position(source: Lines, roles: Roles) -> Table:
    """Read text whose first two columns are the node ids, since no header says otherwise."""
    commented = source.is_comment()
    if commented.all():
        raise source.error(0, f"is a comment, like every other line. {ADD_HEADER}")
    lines, name, notes = source[~commented], source.path.name, []
    if matches(lines.text[:2], TVE).all() and matches(lines.text[:2], r"^\s*[vV]\s+\d").any():
        raise lines.error(0, "is in the t/v/e format. Give the file a name that ends in .graph")
    if matches(lines.text[:1], r"^\s*<(\?xml|graphml)").all():
        raise lines.error(0, "is XML. If it is GraphML, give it a name that ends in .graphml")
    if matches(lines.text, ATTRIBUTES).all():
        lines = replace(lines, text=pc.replace_substring_regex(lines.text, ATTRIBUTES, ""))
        notes.append(f"Edge attributes in {name} ignored.")

    separator = _guess_separator(lines.head())
    while len(lines.text) > 1 and _starts_with_title(lines.head(), separator):
        notes.append(f"Line {lines.numbers[0]} of {name} skipped as a title.")
        lines = lines[1:]
    top = split_line(lines.head()[0], separator)
    if len(absent := set(ENDS) - {cell.lower() for cell in top}) == 1:
        raise lines.error(0, f"is a header with no column {absent.pop()!r}. {ADD_HEADER}")
    if len(top) < 2:
        raise lines.error(0, "is not an edge: expected two ids and a separator between them")
    columns, numbers = delimited.parse(lines, separator, len(top))
    while len(columns) > 2 and not matches(columns[-1], ".").any():
        columns.pop()
    if len(columns) > 3 and not _is_known_header(top):
        raise lines.error(0, f"has {len(columns)} cells, not two ids and a weight. {ADD_HEADER}")

    has_header = _starts_with_header(lines, columns)
    if has_header:
        notes.append(f"Line {numbers[0]} of {name} read as a header: {', '.join(top)}.")
        columns, numbers = [column[1:] for column in columns], numbers[1:]
    by_role = dict(zip(ENDS, columns, strict=False))
    if roles.given["label"] and not has_header:
        raise lines.error(0, f"is no header, which {roles.key('label')} needs. {ADD_HEADER}")
    if has_header and (len(columns) > 2 or roles.given["label"]):
        header = [*ENDS, *top[2 : len(columns)]]
        selected, ignored = roles.select(lines.path, header)
        by_role = {role: columns[i] for role, i in selected.items()}
        notes += ignored
    elif len(columns) > 2:
        notes.append(f"Columns of {name} after the second ignored: edges carry no weights.")
    table = Table(lines.path, by_role, numbers, tuple(notes))
    if len(columns) > 2 and not has_header:
        _check_weights(lines, columns, separator)
    if separator == " ":
        for end in ENDS:
            mixed = matches(table.columns[end], "[,;|]$|^[,;|]")
            table.refuse(mixed, end, "has another separator than the rest of the file")
    if commented.any() and not _all_numbers(*columns[:2]):
        comments = source[commented]
        for i, line in enumerate(comments.text.to_pylist()):
            if len(split_line(line, separator)) == len(top):
                raise comments.error(i, f"may be a comment or an edge. {ADD_HEADER}")
    return table


def _guess_separator(head: list[str]) -> str:
    """Choose the first separator that splits at least half of the first lines."""
    if all(re.fullmatch(r" *([^\s,;|]+ +){2}[-+]?[\d,.]+ *", line) for line in head[-5:]):
        return " "  # any comma is a decimal comma in the weight
    for separator in PUNCTUATION:
        split = sum(len(split_line(line, separator)) > 1 for line in head)
        if separator == "\t" and split < len(head) and all(len(line.split()) == 2 for line in head):
            continue  # tabs on some lines and spaces on others
        if 2 * split >= len(head):
            return separator
    return " "


def _starts_with_title(head: list[str], separator: str) -> bool:
    """Return whether the first line is a title rather than a header or an edge."""
    filled = [[cell for cell in split_line(line, separator) if cell] for line in head]
    top, row = filled[0], filled[-1]
    if len(top) == 1:
        below = next((cells for cells in filled if len(cells) > 1), [])
        if _is_known_header(below) or re.search(r"[^\W\d].* \w", top[0]):
            return True
    words = all(cell[0].isalpha() for cell in top[:2])
    numbers = all(re.match(NUMERAL, cell) for cell in row)
    # Skip it only above two columns. Above more, it may be a header that says which are the ids.
    return words and numbers and len(top) != len(row) == 2


def _is_known_header(cells: list[str]) -> bool:
    return {cell.lower() for cell in cells[:2]} in KNOWN_HEADERS


def _all_numbers(*columns: pa.Array) -> bool:
    return all(matches(column, NUMERAL).all() for column in columns)


def _starts_with_header(lines: Lines, columns: list[pa.Array]) -> bool:
    """Return whether the first row is a header rather than an edge. Raise if it may be either."""
    top = pa.concat_arrays([column[:1] for column in columns[:2]])
    rest = pa.concat_arrays([column[1:] for column in columns[:2]])
    if _is_known_header(top.to_pylist()):
        return True
    if not len(rest):
        return False
    words = ~matches(top, NUMERAL)
    weight_is_named = len(columns) > 2 and matches(columns[2][:1], r"^\pL").all()
    if weight_is_named and _all_numbers(columns[2][1:]):
        raise lines.error(0, f"does not say which columns are the ends. {ADD_HEADER}")
    if words.all() and _all_numbers(rest) and len(columns) == 2:
        return True
    if pc.any(pc.is_in(rest, top)).as_py() or not matches(top, ".").all():
        return False
    # An edge whose ends occur nowhere else is still an edge if they are numbered like the others.
    shapes = [pc.replace_substring_regex(ids, r"\d+", "0") for ids in (top, rest[:10_000])]
    if pc.any(pc.is_in(*shapes)).as_py():
        return False
    raise lines.error(0, f"may be a header or an edge. {ADD_HEADER}")


def _check_weights(lines: Lines, columns: list[pa.Array], separator: str) -> None:
    """Raise unless the third of three unnamed columns is clearly a weight, and not a node id."""
    leading, _, third = columns
    words = ~matches(third, NUMERAL) & matches(third, ".")
    lines.refuse(words, f"has a third cell that is not a weight. {ADD_HEADER}")
    if separator == " " or len(third) < 3 or not matches(leading, r"^\d{1,18}$").all():
        return
    index = leading.cast(pa.int64()).to_numpy()
    counts_rows = index[0] <= 1 and (np.diff(index) == 1).all()
    if counts_rows and matches(third, r"^\d+$").all() and len(third.unique()) > 1:
        raise lines.error(0, f"may start with a row number or end with a weight. {ADD_HEADER}")
