"""A file with a path on each line, such as "Garden > Seeds", perhaps after the node's own id."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.columns import named_columns
from hgnn_dist.datasets.readers.delimited import PUNCTUATION, split_line
from hgnn_dist.datasets.readers.ends import find_ends
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.hierarchies import breadcrumbs
from hgnn_dist.datasets.readers.hierarchies.tree import lone_notes, merge_paths, with_own_ids
from hgnn_dist.datasets.readers.lines import Lines, read_lines
from hgnn_dist.datasets.readers.table import Table, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

# Google's "123 - A > B", and Shopify's "gid://shopify/TaxonomyCategory/ap-1 : A > B".
WITH_ID = r"^(?P<id>\d+|gid://\S+?)(?:\pZ+\p{Pd}|\s*:)\pZ+(?P<path>.*)$"
HEADER = f"{breadcrumbs.PATH_HEADER}|{breadcrumbs.CATEGORY_HEADER}"
RATING = r"\d+(::[\d.]+)+"  # as MovieLens writes them
OTHER_FORMAT = r"^([<>@{(\[]|\*\w)|[-=]>"  # XML, FASTA, RDF, JSON, Pajek, DOT


def read_paths(files: Files, data: DataConfig) -> Graph:
    """Read the file. Every start of a path is a node, whether or not it has a line."""
    lines = read_lines(files["paths"])
    named = named_columns(data.columns)
    if keys := set(named) - {"levels"}:
        raise InputError(
            f"{lines.path}: has a path on each line, and no other columns. "
            f"Leave data.columns.{min(keys)} out."
        )
    lines = replace(lines, text=_cells(lines.text))
    lines, notes = _without_heading(lines, data.columns.levels if named else ())
    cells, own = _split_ids(lines.text)
    if own is not None:
        lines.refuse(own.is_null(), "has no id before its path, but other lines have one")
    mark = breadcrumbs.find_mark(cells, share=0) or ">"
    table = Table(lines.path, {"path": cells}, lines.numbers)
    paths = breadcrumbs.split_paths(cells, mark)
    lines.refuse(np.bincount(paths.rows, minlength=len(cells)) == 0, "has no name")
    tree = merge_paths(paths, table)
    if own is not None:
        tree = with_own_ids(tree, table, own)
    elif pc.starts_with(cells, mark).false_count == 0 and paths.joint == mark:  # as in /usr/lib
        tree = tree._replace(ids=pc.utf8_replace_slice(tree.ids, 0, 0, mark))
    if repeats := len(cells) - len(np.unique(tree.last)):
        notes.append(f"Repeated paths merged: {repeats:,}.")
    notes += [*tree.notes, *lone_notes(tree.ids, tree.arcs)]
    return Graph.from_arcs(tree.ids, tree.arcs, text=tree.names, notes=tuple(notes))


def opens(head: list[str]) -> bool:
    """Tell whether lines are paths. They are not if they may be rows of a table, as `a|b` may."""
    # Bytes that are not UTF-8 are left for the reader to report.
    head = [line.encode(errors="replace").decode() for line in head if line[0] not in "#%"]
    lines = [line for line in _cells(pa.array(head, pa.string())).to_pylist() if line]
    if not lines or any(re.search(OTHER_FORMAT, line) for line in lines):
        return False
    if len({line.count("::") for line in lines}) == 1 and re.fullmatch(RATING, lines[-1]):
        return False
    headed = re.fullmatch(HEADER, lines[0]) is not None
    cells, _ = _split_ids(pa.array(lines[headed:], pa.string()))
    if (mark := breadcrumbs.find_mark(cells, share=0)) is None:
        return False
    paths = [tuple(name.strip() for name in it.strip(mark).split(mark)) for it in cells.to_pylist()]
    nested = not set(paths).isdisjoint(path[:-1] for path in paths)
    if _is_table(head[headed:], mark, listed=nested or headed):
        return False
    if mark in PUNCTUATION:
        ragged = len({len(path) for path in paths} - {1}) > 1
        return headed or (nested and ragged and not any("" in path for path in paths))
    one_word_root = nested and len(paths[0]) == len(lines[0].split()) == 1
    if headed or one_word_root:
        return True
    if mark in breadcrumbs.ARROWS and matches(cells, rf"\s{mark}\s").any():
        return nested or 2 * sum(len(path) > 1 for path in paths) >= len(paths)
    widths = [len(re.sub(r"\{.*", "", cell).split()) for cell in cells.to_pylist()]
    shared_root = len({path[0] for path in paths}) < len(paths)
    all_paths = all(len(path) > 1 for path in paths) and min(widths) == 1
    return not _are_rows(widths) and (nested or (all_paths and shared_root))


def _is_table(lines: list[str], mark: str, listed: bool) -> bool:
    """Tell whether the lines have cells. If `listed`, a comma and a space are part of a name."""
    for i, line in enumerate(lines[:5]):
        is_root = any(other.startswith(line) for other in lines[i + 1 :])
        may_be_header = not is_root and (mark in PUNCTUATION or mark not in line)
        if may_be_header and find_ends(re.split(r"[\s|;,]+", line)[:8]):
            return True
    for separator in PUNCTUATION.replace(mark, ""):
        rows = [row for line in lines if (row := line.rstrip(separator))]
        tight = [len(split_line(re.sub("[,;] ", " ", row), separator)) > 1 for row in rows]
        widths = [len(split_line(row, separator)) for row in rows]
        if 2 * sum(tight) >= len(rows) or (not listed and _are_rows(widths)):
            return True
    return False


def _are_rows(widths: list[int]) -> bool:
    """Tell whether lines with these numbers of cells form a table, below any titles."""
    body = widths[min(len(widths) // 3, 5) :]
    return len(set(body)) == 1 and body[0] > 1


def _cells(lines: pa.Array) -> pa.Array:
    """Undo what a spreadsheet adds to a single column: empty cells on the right, and quotes."""
    cells = pc.utf8_rtrim(pc.utf8_trim_whitespace(lines), ",;\t ")
    unquoted = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(matches(cells, '^"([^"]|"")*"$'), unquoted, cells)


def _split_ids(cells: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """Return the paths, and the ids before them if most lines have one and they mostly differ."""
    if 2 * matches(cells[:100], WITH_ID).sum() <= len(cells[:100]):
        return cells, None
    own, paths = pc.extract_regex(cells, WITH_ID).flatten()
    # In "10 - Food > 11 - Fruit", the numbers are part of the names.
    numbered = matches(paths, r"[>»]\s*\d+(\s+-|\s*:)\s").any()
    if numbered or 2 * len(own.unique()) <= len(own):
        return cells, None
    return pc.coalesce(paths, cells), own


def _without_heading(lines: Lines, column: tuple[str, ...]) -> tuple[Lines, list[str]]:
    """Drop the comments at the top, and a header with any titles above it."""
    head, names = lines.head(), [name.lower() for name in column]
    for i, line in enumerate(head):
        if breadcrumbs.find_mark(lines.text[i : i + 1]) and line[0] not in "#%":
            break
        is_header = [line.lower()] == names if column else re.fullmatch(HEADER, line)
        is_root = any(re.match(rf"{re.escape(line)}\s*[^\w\s]", it) for it in head[i + 1 :])
        if is_header and (column or not is_root):
            note = f"Line {lines.numbers[i]} of {lines.path.name} read as a header: {line}."
            return lines[i + 1 :], [note]
    if column:
        raise lines.error(0, "is not the header in data.columns.levels. Leave that key out")
    comments = int(np.logical_and.accumulate(lines.is_comment()).sum())
    note = f"Comments at the top of {lines.path.name} skipped: {comments}."
    return lines[comments:], [note] if comments else []


FORMAT = Format(
    name="a list of paths",
    expected="a file of paths such as A > B > C, given by its own path",
    read=read_paths,
    required={"paths": ""},  # no name is typical, so `opens` alone decides
    has_columns=True,
    opens=opens,
)
