"""Build a graph from an adjacency matrix, whether a SciPy object or read from a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import properties
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.graph.graph import Graph


def from_matrix(
    origin: Path,
    entries: Any,
    data: DataConfig,
    ids: tuple[pa.Array, pa.Array],
    *,
    symmetric: bool = False,
) -> Graph:
    """Make each nonzero entry an edge from its row to its column, weighted unless all are 1.

    Args:
        origin: The file or object, for messages.
        entries: An [R, C] SciPy matrix in COO format.
        data: The `data.*` settings.
        ids: [R] the rows' ids and [C] the columns'. If they differ, the graph is bipartite.
        symmetric: Whether an entry and its mirror image are one edge, without a direction.
    """
    properties.refuse_node_attributes(origin, data.columns)
    rows, cols = ids
    two_sided = not rows.equals(cols) if data.bipartite == "auto" else data.bipartite
    kept = entries.data != 0
    if symmetric and not two_sided:
        kept &= entries.row >= entries.col
    ends, values = np.stack([entries.row, entries.col], axis=1)[kept], entries.data[kept]
    ends, notes = ends.astype(np.int64), []
    fields: dict[str, Any] = {}
    if two_sided or not rows.equals(cols):
        ends[:, 1] += len(rows)
        nodes = _join(rows, cols)
        if two_sided:
            types = np.repeat(np.array([0, 1], np.int32), entries.shape)
            fields = {"node_types": types, "type_names": ("row", "column"), "sides": (0, 1)}
            notes.append(f"Rows and columns of {origin.name} read as two types of node.")
        else:
            merged = nodes.dictionary_encode()
            nodes, ends = merged.dictionary, merged.indices.to_numpy()[ends]
    else:
        nodes = rows
    if zeros := int((entries.data == 0).sum()):
        notes.append(f"Entries of 0 in {origin.name} read as no edge: {zeros:,}.")

    def cells(role: str, name: str) -> pa.Array:
        if values.dtype.kind == "c":
            raise ValueError("holds complex numbers")
        return pa.array(values)

    weighted = data.columns.edge_label or data.columns.weight or (values != 1).any()
    names = ["weight"] if weighted else []
    arcs, table = properties.arcs_from_attributes(origin, ends, names, cells, data.columns, {})
    arcs = arcs._replace(oriented=bool(two_sided) or not symmetric)
    return build_graph(nodes, arcs, notes=(*notes, *table.notes), columns=table.uses(), **fields)


def numbered(shape: tuple[int, ...], first: int) -> tuple[pa.Array, pa.Array]:
    """Return the ids of a matrix's rows and columns that have no names."""
    rows, cols = (pa.array(np.arange(first, first + count)) for count in shape)
    return rows, cols


def with_direction_note(graph: Graph, origin: Path, data: DataConfig) -> Graph:
    """Point out a matrix that is not symmetric. It may be directed, or list each edge just once."""
    arcs = graph.source_arcs
    if data.directed != "auto" or graph.sides or not arcs.oriented:
        return graph
    if (arcs.ends[:, 0] != arcs.ends[:, 1]).sum() == 2 * len(graph.edges):
        return graph
    note = f"{origin.name} is not symmetric. If its edges have a direction, set data.directed=true."
    return replace(graph, notes=(*graph.notes, note))


def _join(rows: pa.Array, cols: pa.Array) -> pa.Array:
    if rows.type == cols.type:
        return pa.concat_arrays([rows, cols])
    return as_integers(pa.concat_arrays([rows.cast(pa.string()), cols.cast(pa.string())]))
