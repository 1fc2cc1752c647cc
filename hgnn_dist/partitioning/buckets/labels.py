"""The nodes' labels: classes, several classes, or numbers."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.names import lookalike_notes
from hgnn_dist.datasets.readers.node_labels import (
    separator_notes,
    with_fractions,
    with_node_labels,
)
from hgnn_dist.datasets.readers.node_values import with_node_values
from hgnn_dist.graph.graph import MISSING, Graph
from hgnn_dist.partitioning.buckets.chunks import (
    Classes,
    check_classes,
    check_notation,
    joined_notes,
    names_of,
)
from hgnn_dist.partitioning.buckets.columns import Column, make_columns
from hgnn_dist.partitioning.buckets.node_rows import Nodes, chunk_table
from hgnn_dist.partitioning.buckets.scratch import Scratch
from hgnn_dist.partitioning.buckets.tables import NeedsOneProcess


class Labels(NamedTuple):
    """The labels of N nodes. For classes, each chunk has its "memberships".

    Attributes:
        labelled, total: The [N] mask of the nodes that have any, and their number.
        values: [N] float64, if the labels are numbers.
        several: Whether any node has more than one class.
    """

    labelled: Column
    total: int
    values: Column | None
    classes: Classes
    several: bool
    notes: list[str]


def bare_graph(ids: pa.Array, **fields: Any) -> Graph:
    """Return a graph of some nodes alone, for the functions that add to one."""
    return Graph(ids, np.empty((0, 2), np.int64), **fields)


def read_labels(scratch: Scratch, nodes: Nodes, columns: ColumnsConfig) -> Labels | None:
    head = nodes.head
    if "label" not in head.columns:
        with_node_labels(bare_graph(pa.nulls(0)), head, columns.label_separator)
        return None
    made, found = make_columns(scratch, _read, nodes.chunks.total, nodes, columns)
    if not (filled := [it for it in found if it["count"]]):
        return None
    if len({it["reading"] for it in filled}) > 1:
        raise NeedsOneProcess(
            f"{head.path}: column {head.name('label')!r} looks like lists of labels, or marks of 0 "
            "and 1, only in some rows",
            "Store each node's labels as a list of strings",
        )
    classes = Classes.of((it["classes"] for it in filled), head, "label")
    written = tuple(classes.written.to_pylist())
    notes = [*filled[0]["reading"], *joined_notes(note for it in filled for note in it["repeats"])]
    notes += lookalike_notes(written)
    notes += () if filled[0]["reading"] or columns.label_separator else separator_notes(written)
    count, many = sum(it["count"] for it in filled), any(it["several"] for it in filled)
    return Labels(made["labelled"], count, made.get("values"), classes, many, notes)


def _read(i: int, nodes: Nodes, columns: ColumnsConfig) -> tuple[dict[str, Any], dict[str, Any]]:
    table = chunk_table(nodes, i, nodes.chunks.read(i, "labels"))
    graph, count = bare_graph(pa.nulls(len(table))), len(table)
    if columns.numeric_label or nodes.fractions:
        check_notation(table, "label")
        graph = (with_node_values if columns.numeric_label else with_fractions)(graph, table)
        values = np.full(count, np.nan) if graph.values is None else graph.values
        made = {"labelled": ~np.isnan(values), "values": values}
    else:
        graph = with_node_labels(graph, table, columns.label_separator)
        check_classes(table, "label", len(graph.classes))
        if graph.memberships is not None:
            owners, codes = graph.memberships.T
        else:
            labels = np.full(count, MISSING) if graph.labels is None else graph.labels
            codes = labels[owners := np.flatnonzero(labels != MISSING)]
        cells = names_of(codes if graph.classes else None, graph.classes, 0)
        nodes.chunks.write(i, "memberships", {"node": owners.astype(np.int32), "label": cells})
        made = {"labelled": np.bincount(owners, minlength=count) > 0}
    return made, {
        "count": int(made["labelled"].sum()),
        "classes": pa.array(graph.classes),
        "several": graph.memberships is not None,
        "reading": tuple(note for note in graph.notes if note.startswith("Labels in ")),
        "repeats": [note for note in graph.notes if note.startswith("Labels repeated")],
    }
