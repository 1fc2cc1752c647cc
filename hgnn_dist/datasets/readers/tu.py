"""The TUDataset format: one edge list over the consecutively numbered nodes of many graphs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.delimited import read_headerless
from hgnn_dist.datasets.readers.features import NUMBER, finite_features
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.names import Labels, encode_labels, read_names, read_unsigned
from hgnn_dist.datasets.readers.table import Table, first_true, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph

OPTIONAL = ("node_labels", "edge_labels", "node_attributes")


def read_tu(files: Files) -> Graph:
    _check_one_name(files)
    nodes = read_headerless(read_lines(files["graph_indicator"]), ["graph"])
    graphs = read_unsigned(nodes, "graph")
    edges = read_headerless(read_lines(files["edges"], allow_empty=True), ["src", "dst"])
    ends = np.stack([read_unsigned(edges, end) - 1 for end in edges.columns], axis=1)
    for end, positions in zip(edges.columns, ends.T, strict=True):
        fault = f"is not a node of {nodes.path.name}, which has nodes 1 to {len(graphs)}"
        edges.refuse((positions < 0) | (positions >= len(graphs)), end, fault)
    if (row := first_true(graphs[ends[:, 0]] != graphs[ends[:, 1]])) is not None:
        left, right = graphs[ends[row]]
        raise InputError(
            f"{edges.where(row)}: joins graph {left} to graph {right} of {nodes.path.name}. "
            "An edge must stay within one graph."
        )
    labels = _read_labels(files.get("node_labels"), nodes)
    arcs = Arcs(ends, *_read_labels(files.get("edge_labels"), edges))
    features = _read_attributes(files.get("node_attributes"), nodes)
    ids = pa.array(np.arange(1, len(graphs) + 1))
    graph = build_graph(ids, arcs, labels, features=features, graphs=pa.array(graphs))
    return replace(graph, simplified=(*graph.simplified, *_graph_label_notes(files["edges"])))


def _graph_label_notes(edges: Path) -> list[str]:
    """The file is not one of the format's, since it would then change the set's fingerprint."""
    pattern = re.escape(edges.name.rpartition("_")[0]) + r"_graph_labels\.txt(\.gz)?"
    return [
        f"{file.name} is ignored: whole graphs are not classified, and only nodes' labels are read."
        for file in files_matching(sorted(edges.parent.iterdir()), pattern)
    ]


def _check_one_name(files: Files) -> None:
    edges = files["edges"]
    name = edges.name.lower().rpartition("_")[0]
    for role, path in files.items():
        if role != "edges" and not path.name.lower().startswith(f"{name}_{role}."):
            raise InputError(
                f"{path}: is not of the same data set as {edges.name}. Give each its own folder."
            )


def _read_aligned(path: Path, reference: Table, single: str = "") -> Table:
    """Read a file that has one row of numbers for each row of `reference`.

    Messages call a column `single`, if it is the only one.
    """
    lines = read_lines(path, allow_empty=not len(reference))
    table = read_headerless(lines, None if len(lines.text) else [single])
    if single and len(table.columns) == 1:
        table = table.recast("cell 1", single)
    if len(table) != len(reference):
        raise InputError(
            f"{path}: has {len(table):,} rows, but {reference.path.name} has {len(reference):,}. "
            "They must match row for row, with no header."
        )
    for name, cells in table.columns.items():
        table.refuse(~matches(cells, NUMBER), name, "is not a number")
    columns = {name: cells.cast(pa.float64()) for name, cells in table.columns.items()}
    return replace(table, columns=columns)


def _read_labels(path: Path | None, reference: Table) -> Labels:
    """Read one label a row. A row of several numbers, such as 0 and 2, is the label "0,2"."""
    if path is None:
        return None, ()
    table = _read_aligned(path, reference, "label")
    parts = [read_names(table, name) for name in table.columns]
    if len(parts) > 1:
        parts = [pc.binary_join_element_wise(*(part.cast(pa.string()) for part in parts), ",")]
    return encode_labels(parts[0])


def _read_attributes(path: Path | None, nodes: Table) -> np.ndarray | None:
    if path is None:
        return None
    table = _read_aligned(path, nodes)
    columns = [cells.to_numpy() for cells in table.columns.values()]
    return finite_features(np.stack(columns, axis=1), table.where)


FORMAT = Format(
    name="a TU data set",
    expected="TU's NAME_A.txt and NAME_graph_indicator.txt",
    read=read_tu,
    required={"edges": r".+_A\.txt(\.gz)?", "graph_indicator": r".+_graph_indicator\.txt(\.gz)?"},
    optional={role: rf".+_{role}\.txt(\.gz)?" for role in OPTIONAL},
)
