"""A table of nodes with a column of parents, which is a graph by itself."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers.columns import ENDS, Roles
from hgnn_dist.datasets.readers.endpoints import read_ends, unlisted_parents
from hgnn_dist.datasets.readers.ends import is_parent
from hgnn_dist.datasets.readers.names import read_names
from hgnn_dist.datasets.readers.nodes import graph_with_nodes
from hgnn_dist.datasets.readers.opened import OpenTable
from hgnn_dist.datasets.readers.table import Table, concat_chunks, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

TEXT = r".*(name|title)|text|desc(ription)?|definition|gloss"


def read_parent_table(table: OpenTable, found: tuple[int, int], data: DataConfig) -> Graph:
    """Read a hierarchy whose nodes have further columns, such as a name.

    Args:
        table: A row for each node, or for each of its parents.
        found: The positions of the id and the parent.
        data: The settings.
    """
    columns, header = data.columns, table.header
    # The other columns describe the node, unless a key gives one to the edge.
    given = {"weight": columns.weight, "time": columns.time, "label": columns.edge_label}
    given = {role: name for role, name in given.items() if name not in ("", NO_COLUMN)}
    roles = Roles(dict.fromkeys(ENDS, "") | given, ENDS, found=tuple(zip(ENDS, found, strict=True)))
    rows = concat_chunks(table.read(roles))
    rows = replace(rows, notes=tuple(it for it in rows.notes if not it.startswith("Columns of")))
    edges = read_ends(rows, data)

    text = (it for i, it in enumerate(header) if i not in found and not is_parent(it))
    roles = Roles.for_nodes(columns)
    roles = replace(
        roles,
        given=roles.given | {"parent": ""} | {f"edge_{it}": given[it] for it in given},
        found=(("id", found[0]), ("parent", found[1])),
        text_names=tuple(it.strip().lower() for it in text if re.fullmatch(TEXT, it.strip(), re.I)),
    )
    chunks = table.read(roles)
    if len(rows.columns["src"].unique()) < len(rows):
        chunks = iter([_one_row_a_node(concat_chunks(chunks))])
    roots, edges = _unlisted_roots(edges)
    graph = graph_with_nodes(edges, _with_rows_for(roots, chunks), data)
    return replace(
        graph, columns=graph.columns[len(header) :], notes=tuple(dict.fromkeys(graph.notes))
    )


def _one_row_a_node(nodes: Table) -> Table:
    """Merge the rows of a node that has several parents. They must agree in the other columns."""
    codes = nodes.columns["id"].dictionary_encode("encode").indices.to_numpy()
    first = np.unique(codes, return_index=True)[1]
    again = np.flatnonzero(first[codes] != np.arange(len(codes)))
    repeats = nodes.take(again)
    for role, cells in nodes.columns.items():
        pairs = zip(
            cells.take(again).to_pylist(), cells.take(first[codes[again]]).to_pylist(), strict=True
        )
        differs = np.array([a != b and a not in ("", None) and a == a for a, b in pairs])
        if not role.startswith(("edge_", "parent")):
            repeats.refuse(differs, "id", f"has another {nodes.name(role)} in an earlier row")
    return nodes.take(first)


def _unlisted_roots(edges: Table) -> tuple[pa.Array, Table]:
    """Return the parents that have no row. They are the roots, unless the table has its own."""
    unlisted, edges = unlisted_parents(edges)
    if edges.columns["dst"].null_count:
        fault = (
            "has no row of its own. Add one, or list it in data.missing_ids if it means none, or "
            "name the column that parents refer to with data.columns.id"
        )
        edges.refuse(unlisted, "dst", fault)
    return edges.columns["dst"].filter(unlisted).unique(), edges


def _with_rows_for(roots: pa.Array, chunks: Iterator[Table]) -> Iterator[Table]:
    """Add a blank row for each root."""
    if not len(roots):
        yield from chunks
        return
    for chunk in chunks:
        yield replace(
            chunk, columns=chunk.columns | {"id": read_names(chunk, "id").cast(roots.type)}
        )
    if "graph" in chunk.columns:
        raise InputError(
            f"{chunk.path}: the parent {quote(roots[0].as_py())} needs a row, with its graph."
        )
    blank = {role: pa.nulls(len(roots), cells.type) for role, cells in chunk.columns.items()}
    last = chunk.take(np.full(len(roots), len(chunk) - 1))
    yield replace(
        last,
        columns=blank | {"id": roots},
        ids=roots,
        rows=None,
        lines=None if last.lines is None else last.lines[last.rows],
    )
