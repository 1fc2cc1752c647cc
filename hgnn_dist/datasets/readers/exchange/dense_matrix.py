"""An adjacency matrix as delimited text, as Gephi, pandas, R and NumPy write it."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import delimited
from hgnn_dist.datasets.readers.adjacency import from_matrix, numbered, with_direction_note
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.exchange.matrix_layout import (
    TRUTH,
    Layout,
    filled_cells,
    find_layout,
    is_row,
    same_nodes,
)
from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.names import as_integers, read_names
from hgnn_dist.datasets.readers.numbers import as_numbers, is_missing
from hgnn_dist.datasets.readers.table import Table, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph


def read_dense_matrix(files: Files, data: DataConfig) -> Graph:
    """Read each cell that is not 0 or blank as an edge from its row to its column."""
    from scipy.sparse import coo_array  # a slow import that most formats do not need

    path = files["graph"]
    separator, header, row_names = find_layout(first_lines(path)) or Layout(",", [], False)
    lines = read_lines(path)
    lines = lines[[is_row(line, separator) for line in lines.head()].index(True) :]
    if header:
        top, lines = filled_cells(lines.head()[0], separator), lines[1:]
        header = header if top[0] else top[1:]  # `first_lines` trims a tab after a blank corner
    width = len(delimited.split_line(lines.head()[0], separator))
    columns, numbers = delimited.parse(lines, separator, width)
    width = (len(header) or len(numbers)) + row_names
    while len(columns) > width and is_missing(columns[-1]).all():
        columns.pop()
    if len(columns) != width:
        wanted = "one for each name in its header" if header else "as many as it has rows"
        raise lines.error(0, f"is a row of a matrix, but its values are not {wanted}")
    table = Table(path, {"row": columns[0]}, numbers)
    values = _read_values(table, columns[row_names:])
    rows, cols = numbered(values.shape, 0)
    if header:
        if len(set(header)) != len(header) or "" in header:
            raise InputError(f"{path}: is a matrix, whose header should name each column once.")
        rows = cols = as_integers(pa.array(header))
    if row_names:
        table.refuse_repeats("row", names := read_names(table, "row"))
        rows = as_integers(names)
        if len(rows) == len(cols) and (order := same_nodes(names.to_pylist(), header)):
            values, cols = values[:, order], rows
        elif data.bipartite == "auto" and not pa.types.is_integer(rows.type):
            _refuse_near_square(table, names.to_pylist(), header)
    elif len(values) != len(cols):
        raise InputError(f"{path}: is a matrix of {len(cols):,} columns, but {len(values):,} rows.")
    symmetric = rows.equals(cols) and np.array_equal(values, values.T)
    graph = from_matrix(path, coo_array(values), data, (rows, cols), symmetric=symmetric)
    note = f"{path.name} read as an adjacency matrix of {len(rows):,} by {len(cols):,}."
    return with_direction_note(replace(graph, notes=(note, *graph.notes)), path, data)


def _refuse_near_square(table: Table, rows: list[str], cols: list[str]) -> None:
    """Refuse a matrix whose rows are mostly its columns too. A typo or a total may be the cause."""
    if len(set(rows) & set(cols)) > min(len(rows), len(cols)) / 2:
        odd = min(set(rows) ^ set(cols))
        raise InputError(
            f"{table.path}: is a matrix in which {quote(odd)} is not both a row and a column, as "
            "most names are. Correct it, or say whether rows and columns are different nodes with "
            "data.bipartite=true or false."
        )


def _read_values(table: Table, columns: list[pa.Array]) -> np.ndarray:
    """Parse C columns of R cells into [R, C] floats, with 0 for blanks."""
    encoded = pa.concat_arrays(columns).dictionary_encode()
    words = pa.array([TRUTH.get(cell.lower(), cell) for cell in encoded.dictionary.to_pylist()])
    values, codes = as_numbers(words), encoded.indices.to_numpy().reshape(len(columns), -1)
    for cells, bad in zip(columns, (~np.isfinite(values) & ~is_missing(words))[codes], strict=True):
        replace(table, columns={"cell": cells}).refuse(bad, "cell", "of a matrix is not a number")
    return np.nan_to_num(values)[codes].T


FORMAT = Fallback(
    name="an adjacency matrix",
    expected="",
    read=read_dense_matrix,
    required={"graph": "(?!)"},  # it has no name of its own
    opens=lambda head: find_layout(head) is not None,
)
