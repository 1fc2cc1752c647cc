"""The content of a graph in memory, as the bytes from which its fingerprint is computed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.graph.graph import FeatureTable, Graph
from hgnn_dist.graph.spool import Spool

# Runs and stores record fingerprints, so a later field counts only if it is not at its default.
LATER_OF_ARCS = ("weights", "times", "split", "hierarchy")
LATER_OF_GRAPH = ("node_types", "type_names", "sides", "text", "features_from_text", "values")


def graph_bytes(graph: Graph, first_release: bool = False) -> Iterator[bytes]:
    """Yield the graph's fields, or only those that the first release had."""
    arcs, table = graph.source_arcs, graph.feature_table
    names = [graph.ids.to_pylist(), None if graph.graphs is None else graph.graphs.to_pylist()]
    yield repr((names, graph.classes, (arcs.classes, arcs.directed, arcs.oriented))).encode()
    node_arrays = graph.labels, graph.memberships, graph.split, graph.features
    for array in (*node_arrays, arcs.ends, arcs.labels):
        yield from _bytes(array)
    if first_release:
        return
    for owner, fields in ((arcs, LATER_OF_ARCS), (graph, LATER_OF_GRAPH)):
        for field in fields:
            value = getattr(owner, field)
            if value if isinstance(value, bool | tuple) else value is not None:
                yield field.encode()
                yield from _bytes(value)
    if table and not (table.clean and all(column.span for column in table.columns)):
        yield from table_bytes(table)


def table_bytes(table: FeatureTable) -> Iterator[bytes]:
    """Yield what a table of features adds to `Graph.features`. The kinds follow from the rest."""
    for column in sorted(table.columns, key=lambda column: column.name):
        yield from _bytes(column.name)
        if column.cells is not None:
            yield from _bytes(column.cells)
    used = [it.span.start for it in table.columns if it.span and it.kind == "number"]
    for rows in row_slices(table.numbers) if used else ():
        yield table.numbers[rows][:, used].tobytes()


def _bytes(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray | Spool):
        yield repr(value.shape).encode()
        yield from (value[rows].tobytes() for rows in row_slices(value))
    else:
        yield repr(value.to_pylist() if isinstance(value, pa.Array) else value).encode()
