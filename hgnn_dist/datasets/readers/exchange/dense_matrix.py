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
from hgnn_dist.datasets.readers.names import as_integers, read_names
from hgnn_dist.datasets.readers.numbers import as_numbers, is_missing
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph


def read_dense_matrix(files: Files, data: DataConfig) -> Graph:
    """Read each cell that is not 0 or blank as an edge from its row to its column."""
    from scipy.sparse import coo_array  # a slow import that most formats do not need

    path = files["graph"]
    separator, header, row_names = find_layout(first_lines(path)) or Layout(",", [], False)
    lines = delimited.read_lines(path)
    lines = lines[[is_row(line, separator) for line in lines.head()].index(True) :]
    if header:  # `first_lines` may have cut it short
        header, lines = filled_cells(lines.head()[0], separator), lines[1:]
    width = len(delimited.split_line(lines.head()[0], separator))
    columns, numbers = delimited.parse(lines, separator, width)
    while len(columns) > (len(header) + row_names if header else len(numbers)):
        if not is_missing(columns[-1]).all():
            break
        columns.pop()
    table = Table(path, {"row": columns[0]}, numbers)
    values = _read_values(table, columns[row_names:])
    height, width = values.shape
    if not row_names and height != width:
        raise InputError(f"{path}: is a matrix of {width:,} columns, but has {height:,} rows.")
    rows, cols = numbered(values.shape, 0)
    if header:
        if len(set(header := header[-width:])) != width or "" in header:
            raise InputError(f"{path}: is a matrix, whose header should name each column once.")
        rows = cols = as_integers(pa.array(header))
    if row_names:
        table.refuse_repeats("row", names := read_names(table, "row"))
        rows = as_integers(names)
        if height == width and (order := same_nodes(names.to_pylist(), header)):
            values, cols = values[:, order], rows
    symmetric = rows.equals(cols) and np.array_equal(values, values.T)
    graph = from_matrix(path, coo_array(values), data, (rows, cols), symmetric=symmetric)
    note = f"{path.name} read as an adjacency matrix of {height:,} rows and {width:,} columns."
    graph = replace(graph, notes=(note, *graph.notes, *_shared_names_note(graph, rows, cols)))
    return with_direction_note(graph, path, data)


def _shared_names_note(graph: Graph, rows: pa.Array, cols: pa.Array) -> list[str]:
    shared = graph.sides and set(rows.to_pylist()) & set(cols.to_pylist())
    note = "Some rows have a column's name. If they are the same node, set data.bipartite=false."
    return [note] if shared else []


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
