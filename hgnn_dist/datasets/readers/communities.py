"""An edge list with overlapping communities as labels, listed by community or by node."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.build import graph_from_edges
from hgnn_dist.datasets.readers.edge_list import read_edge_table
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.names import INTEGER, as_integers
from hgnn_dist.datasets.readers.node_labels import with_label_sets
from hgnn_dist.datasets.readers.table import Table, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph


def read_by_community(files: Files) -> Graph:
    """Read SNAP's format, where each line lists one community. Classes are numbered from 0."""
    cells, rows = _read_cells(files["communities"])
    graph, nodes = _read_edges_with_nodes(files["edges"], cells)
    return with_label_sets(graph, nodes, pa.array(rows))


def read_by_node(files: Files) -> Graph:
    """Read the format in which each line has a node and then its labels."""
    cells, rows = _read_cells(files["labels"])
    is_first, text = np.diff(rows, prepend=-1) > 0, cells.columns["node"]
    assert cells.lines is not None
    first_cells = Table(cells.path, {"node": text.filter(is_first)}, cells.lines[is_first])
    graph, nodes = _read_edges_with_nodes(files["edges"], first_cells)
    labels = as_integers(text.filter(~is_first))
    return with_label_sets(graph, nodes[rows[~is_first]], labels)


def _read_cells(path: Path) -> tuple[Table, np.ndarray]:
    """Return all C cells of the file as one column, and [C] the row that each is in."""
    lines = read_lines(path)
    lines = lines[~lines.is_comment()]
    punctuated = matches(lines.text, '[,;|"]')
    lines.refuse(punctuated, "should have no quotes, and only spaces or tabs between its cells")
    cells = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines.text))
    rows = pc.list_parent_indices(cells).to_numpy()
    return Table(path, {"node": cells.flatten().cast(pa.string())}, lines.numbers[rows]), rows


def _read_edges_with_nodes(edges: Path, table: Table) -> tuple[Graph, np.ndarray]:
    """Read the edges, add the nodes that only `table` has, and return its nodes' positions too."""
    graph, listed = graph_from_edges(read_edge_table(edges)), table.columns["node"]
    known = graph.ids.cast(pa.string())
    new = pc.invert(pc.is_in(listed, known))
    if graph.num_nodes and pc.all(new).as_py():
        raise InputError(f"{table.path}: names no node of {edges.name}.")
    if graph.ids.type == pa.int64():
        fault = f"is not a whole number, as the ids in {edges.name} are"
        table.refuse(~matches(listed, INTEGER), "node", fault)
    if len(added := listed.filter(new).unique()):
        known = pa.concat_arrays([known, added])
        note = f"Nodes of {table.path.name} that have no edge: {len(added):,}."
        graph = replace(graph, ids=as_integers(known), notes=(*graph.notes, note))
    return graph, pc.index_in(listed, known).to_numpy()


BY_COMMUNITY = Format(
    name="a SNAP graph with communities",
    expected="SNAP's NAME.ungraph.txt and NAME.cmty.txt",
    read=read_by_community,
    required={"edges": r".+\.ungraph\.txt(\.gz)?", "communities": r".+\.cmty\.txt(\.gz)?"},
)
BY_NODE = Format(
    name="an edge list with labels",
    expected="NAME.edgelist and NAME_labels.txt",
    read=read_by_node,
    required={"edges": r".+\.edgelist(\.gz)?", "labels": r".+_labels\.txt(\.gz)?"},
)
