"""The project's own format: a table of edges and, optionally, a table of nodes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, SPLITS, Graph
from hgnn_dist.graph.readers import delimited
from hgnn_dist.graph.readers.edge_list import read_edge_table
from hgnn_dist.graph.readers.features import read_features
from hgnn_dist.graph.readers.format import Files, Format
from hgnn_dist.graph.readers.names import (
    graph_of,
    graph_over,
    lookalike_notes,
    read_labels,
    read_names,
    refuse_repeats,
    typed,
)
from hgnn_dist.graph.readers.table import Table, joined, read_parquet
from hgnn_dist.graph.spool import Spool, collect

OPTIONAL = ("features", "label", "split", "graph")
ENDING = r"\.(parquet|[ct]sv(\.gz)?)"


def read_native(files: Files) -> Graph:
    edges = read_edge_table(files["edges"])
    if "nodes" not in files:
        return graph_of(edges)
    nodes, features = _take_features(_read_node_table(files["nodes"]))
    graph = graph_over(_read_ids(nodes), edges, nodes.path.name)
    has = nodes.columns
    labels, classes = read_labels(nodes)
    return replace(
        graph,
        features=features,
        labels=labels,
        classes=classes,
        split=_read_split(nodes) if "split" in has else None,
        graphs=typed(nodes, read_names(nodes, "graph")) if "graph" in has else None,
        notes=(*nodes.notes, *graph.notes, *lookalike_notes(classes)),
    )


def _take_features(chunks: Iterator[Table]) -> tuple[Table, np.ndarray | Spool | None]:
    """Spool the features of each chunk as it comes, and join the other columns."""
    others: list[Table] = []

    def matrices() -> Iterator[np.ndarray]:
        width = None
        for chunk in chunks:
            rest = {name: cells for name, cells in chunk.columns.items() if name != "features"}
            others.append(replace(chunk, columns=rest))
            if "features" in chunk.columns and len(chunk):
                yield (matrix := read_features(chunk, width))
                width = matrix.shape[1]

    features = collect(matrices())
    return joined(others), features


def _read_node_table(path: Path) -> Iterator[Table]:
    if path.suffix.lower() == ".parquet":
        return read_parquet(path, ["id"], OPTIONAL)
    blocks = delimited.line_blocks(path)
    lines = next(blocks)
    if header := delimited.find_header(lines, ["id"]):
        return delimited.read_named(lines, *header, ["id"], OPTIONAL, blocks)
    raise lines.error(0, f"should be a header with 'id' and any of {', '.join(OPTIONAL)}")


def _read_ids(nodes: Table) -> pa.Array:
    ids = read_names(nodes, "id")
    if not len(ids):
        raise InputError(f"{nodes.path}: has no rows, so the graph is empty.")
    refuse_repeats(nodes, "id", ids)
    return typed(nodes, ids)


def _read_split(nodes: Table) -> np.ndarray | None:
    names = read_names(nodes, "split", blanks=True).cast(pa.string())
    codes = pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(names)), pa.array(SPLITS))
    unknown = pc.and_(codes.is_null(), names.is_valid())
    nodes.refuse(unknown, "split", f"is unknown. Use {', '.join(SPLITS)} or a blank")
    if codes.null_count == len(codes):
        return None
    return codes.fill_null(MISSING).to_numpy().astype(np.int8)


FORMAT = Format(
    name="a graph in tables",
    expected="edges.parquet, edges.csv or edges.tsv, with an optional nodes file named likewise",
    read=read_native,
    required={"edges": "edges" + ENDING},
    optional={"nodes": "nodes" + ENDING},
)
