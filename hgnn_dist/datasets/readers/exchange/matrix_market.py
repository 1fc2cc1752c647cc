"""Matrix Market, as SuiteSparse, Network Repository and SciPy write it."""

import io
import re
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.adjacency import from_matrix, numbered, with_direction_note
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.exchange.limits import check_declared_size
from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import Lines, read_lines
from hgnn_dist.datasets.readers.native import read_native
from hgnn_dist.datasets.readers.numbers import NUMBER
from hgnn_dist.datasets.readers.table import matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

BANNER = re.compile(r"%+\s*MatrixMarket\s+(.*)", re.I)  # Network Repository writes one %
FIELDS = ("pattern", "real", "complex")  # by the number of values in an entry


def read_matrix_market(files: Files, data: DataConfig) -> Graph:
    """Read the matrix with SciPy. Nodes keep the file's numbers, from 1."""
    path = files["graph"]
    banner = _banner(first_lines(path))
    lines = read_lines(path)
    lines = replace(lines, text=pc.utf8_trim_whitespace(lines.text))[~lines.is_comment()]
    if not len(lines.text):
        raise InputError(f"{path}: is empty: it has no line of sizes.")
    if not banner and (data.columns.src or not _opens_with_sizes(lines)):
        return read_native({"edges": path}, data)
    dense, symmetry = "array" in banner, banner[3] if len(banner) > 3 else "general"
    # An entry and its mirror image are one edge, unless rows and columns are different nodes.
    as_listed = not dense and data.bipartite is not True
    entries = _parse(lines, dense, "general" if as_listed else symmetry)
    symmetric = symmetry in ("symmetric", "hermitian") or (symmetry != "general" and as_listed)
    if symmetric and entries.shape[0] != entries.shape[1]:
        raise lines.error(0, f"should be the size of a square matrix, since it is {symmetry}")
    ids = numbered(entries.shape, 1)
    graph = from_matrix(path, entries, data, ids, symmetric=symmetric and not as_listed)
    if symmetric and as_listed:
        graph = replace(graph, arcs=graph.source_arcs._replace(oriented=False))
    if not banner:
        note = f"Line {lines.numbers[0]} of {path.name} read as rows, columns and entries."
        graph = replace(graph, notes=(note, *graph.notes))
    return with_direction_note(graph, path, data)


def _banner(head: list[str]) -> list[str]:
    """Return the words after "%%MatrixMarket", if the comments that open the file have it."""
    for line in head:
        if found := BANNER.match(line):
            return re.findall(r"[\w-]+", found[1].lower())
        if line[0] not in "%#":
            break
    return []


def _opens_with_sizes(lines: Lines) -> bool:
    """Tell whether a file without a banner has a line of sizes, and is not just an edge list."""
    top, *rest = (line.split() for line in lines.head())
    if len(top) != 3 or not all(cell.isdecimal() for cell in top) or not rest:
        return False
    if all(len(cells) == 2 for cells in rest):
        return True
    ends = [(cells[i], top[i]) for cells in rest for i in range(min(len(cells), 2))]
    within = all(end.isdecimal() and 0 < int(end) <= int(size) for end, size in ends)
    return within and int(top[2]) == len(lines.text) - 1


def _parse(lines: Lines, dense: bool, symmetry: str) -> Any:
    """Return a COO matrix. Rows are checked first, since SciPy reads "0,5" as 0."""
    from scipy.io import mmread  # a slow import that most formats do not need
    from scipy.sparse import coo_array

    sizes, body = lines.head()[0].split(), lines[1:]
    if len(sizes) != 3 - dense or not all(size.isdecimal() for size in sizes):
        raise lines.error(
            0, "should be the numbers of rows, columns" + " and entries" * (not dense)
        )
    rows, cols, *entries = map(int, sizes)
    check_declared_size(lines, max(rows, cols), len(body.text))
    triangle = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    count = entries[0] if entries else rows * cols if symmetry == "general" else triangle
    if count != len(body.text):
        fault = f"declares {count:,} entries, but {len(body.text):,} follow"
        raise lines.error(0, f"{fault}. Complete the file or correct the count")
    width = len(body.head()[0].split()) if count else 2
    values = min(max(width - 2 * (not dense), dense), 2)
    form = r"\s+".join([r"\d+"] * (0 if dense else 2) + [NUMBER] * values)
    wanted = ["a row and a column"] * (not dense) + ["a number such as 0.5"] * min(values, 1)
    body.refuse(~matches(body.text, f"^{form}$"), f"should be {', then '.join(wanted)}")
    layout = "array" if dense else "coordinate"
    banner = f"%%MatrixMarket matrix {layout} {FIELDS[values]} {symmetry}\n"
    text = pc.replace_substring_regex(lines.text, r"\s+\+?|^\+", " ")
    rows_as_list = pa.LargeListArray.from_arrays([0, len(text)], text)
    content = pc.binary_join(rows_as_list, pa.scalar("\n", text.type))[0].as_buffer()
    try:
        return coo_array(mmread(io.BytesIO(b"".join([banner.encode(), content, b"\n"]))))
    except (ValueError, OverflowError) as error:
        if not (found := re.match(r"Line (\d+): (.*?)\.?$", str(error))) or found[1] == "1":
            raise
        fault = f"is not an entry of a {rows} by {cols} matrix, counted from 1"
        raise lines.error(int(found[1]) - 2, fault) from None


FORMAT = Fallback(
    name="a Matrix Market file",
    expected="one NAME.mtx",
    read=read_matrix_market,
    required={"graph": r".+\.mtx(\.gz)?"},
    opens=lambda head: bool(_banner(head)),
)
