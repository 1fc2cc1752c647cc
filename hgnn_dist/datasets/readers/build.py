"""Build a `Graph` from node ids and a table of edges."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import names
from hgnn_dist.datasets.readers.attributes import read_arcs
from hgnn_dist.datasets.readers.bipartite import as_bipartite
from hgnn_dist.datasets.readers.columns import DEFAULTS
from hgnn_dist.datasets.readers.cycles import describe_cycle, find_cycle, refuse_cycle
from hgnn_dist.datasets.readers.endpoints import (
    NULLS,
    common_type,
    is_hierarchy,
    lists_nodes,
    read_ends,
    unlisted_parents,
)
from hgnn_dist.datasets.readers.ends import find_ends
from hgnn_dist.datasets.readers.names import ENDS, Labels
from hgnn_dist.datasets.readers.node_types import (
    has_end_types,
    look_up_typed,
    side_names,
    split_by_type,
    types_from_ends,
)
from hgnn_dist.datasets.readers.table import NUMERAL, Table, first_true, is_text, matches, quote
from hgnn_dist.graph.graph import MISSING, Arcs, Graph


def build_graph(
    ids: pa.Array, arcs: Arcs, labels: Labels = (None, ()), notes: Iterable[str] = (), **fields: Any
) -> Graph:
    """Build a graph, and add notes on any node or edge labels that look alike.

    Args:
        ids: [N] the user's node ids.
        arcs: The edges as the source lists them, as positions in `ids`.
        labels: The nodes' labels, as `encode_labels` returns them.
        notes: What the reader assumed or ignored.
        **fields: Other fields of `Graph`, such as `features`.
    """
    codes, classes = labels
    notes = (*notes, *names.lookalike_notes(classes), *names.lookalike_notes(arcs.classes))
    return Graph.from_arcs(ids, arcs, labels=codes, classes=classes, notes=notes, **fields)


def graph_from_ids(
    ids: pa.Array, edges: Table, node_file: str, data: DataConfig = DEFAULTS, **types: Any
) -> Graph:
    """Build the graph on [N] given ids. An edge to any other id is an error naming `node_file`.

    `types` are the fields from `read_types`. With them, ids may repeat.
    """
    edges = complete_rows(read_ends(edges, data))
    if types and (has_end_types(edges) or len(ids.unique()) < len(ids)):
        ends = look_up_typed(edges, ids, types, data)
    else:
        fault = not_a_node(edges, node_file, ids[0].as_py(), data)
        found = [edges.look_up(end, *common_type(edges.columns[end], ids), fault) for end in ENDS]
        ends = np.stack(found, axis=1)
        if has_end_types(edges):
            types, edges = types_from_ends(edges, ends, len(ids))
    return _with_arcs(ids, ends, edges, data, **types)


def not_a_node(edges: Table, node_file: str, example: int | str, data: DataConfig) -> str:
    """Say what is wrong with an end that the table of nodes lacks."""
    fault = f"is not a node of {node_file}, whose ids are written like {quote(example)}"
    if sides := side_names(edges, data):
        fault += (
            f". Give it a row for each {sides[0]} and each {sides[1]}, told apart by a column "
            "`type`, or give the edges' file alone"
        )
    return fault


def in_order_of_numbering(edges: Table) -> tuple[str, ...]:
    """Return "src" and "dst" in the order in which a row's ends count as appearing."""
    roles = [role for _, role in edges.header if role in ENDS]
    # Stored node tables rely on this order: `src` first, or else as the file has the columns.
    by_file = "src" not in edges.chosen and edges.name("src").lower() not in ("src", "source")
    return ENDS[::-1] if by_file and roles == ["dst", "src"] else ENDS


def graph_from_edges(edges: Table, data: DataConfig = DEFAULTS) -> Graph:
    """Build the graph of an edge list alone, numbering the nodes in order of first appearance."""
    edges = read_ends(edges, data)
    if is_hierarchy(edges, data) and lists_nodes(edges):
        edges = unlisted_parents(edges)[1]
    step = 1 if in_order_of_numbering(edges) == ENDS else -1
    both = pa.concat_arrays([edges.columns[end] for end in ENDS[::step]])
    encoded = both.take(np.arange(len(both)).reshape(2, -1).T.ravel()).dictionary_encode()
    ends = encoded.indices.fill_null(MISSING).to_numpy().reshape(-1, 2)[:, ::step]
    ids = names.infer_integers(edges, encoded.dictionary)
    edges = edges.noting(*_id_notes(ids, ends, edges))
    if encoded.null_count:
        edges, ends = complete_rows(edges), ends[(ends != MISSING).all(axis=1)]
    if edges.declared_nodes and not is_text(ids):
        declared = np.arange(edges.declared_nodes) + min(pc.min(ids).as_py(), 1)
        ids = pa.concat_arrays([ids, pa.array(np.setdiff1d(declared, ids.to_numpy()))])
    graph = _with_arcs(ids, ends, edges, data)
    return split_by_type(graph, edges) if has_end_types(edges) else graph


def complete_rows(edges: Table) -> Table:
    src, dst = (edges.columns[end] for end in ENDS)
    if not (src.null_count or dst.null_count):
        return edges
    return edges.take(np.flatnonzero(pc.and_(src.is_valid(), dst.is_valid())))


def _with_arcs(
    ids: pa.Array, ends: np.ndarray, edges: Table, data: DataConfig, **types: Any
) -> Graph:
    """Build the graph, with what the header says of its kind: a hierarchy, typed or bipartite."""
    arcs, edges = read_arcs(edges, ends)
    if is_hierarchy(edges, data):
        arcs = arcs._replace(hierarchy=True)
        if lists_nodes(edges) and "src" not in edges.chosen:
            refuse_cycle(ids, ends, edges.where)
        elif len(cycle := find_cycle(ends, len(ids))) > 1:
            found = describe_cycle(ids, ends, cycle)
            edges = edges.noting(f"The parents form a cycle in {edges.place(cycle[0])}: {found}.")
    return build_graph(ids, arcs, notes=edges.notes, columns=edges.uses(), **types)


def with_sides(graph: Graph, edges: Table, data: DataConfig) -> Graph:
    """Make the graph bipartite if the settings or the names of the id columns say that it is."""
    if sides := side_names(edges, data):
        graph = as_bipartite(graph, sides, edges.path)
        note = (
            f"{edges.name('src')} and {edges.name('dst')} are read as two kinds of node, with "
            "separate ids. If they are one kind, set data.bipartite=false."
        )
        return replace(graph, notes=(*graph.notes, note)) if data.bipartite == "auto" else graph
    src, dst = map(edges.name, ENDS)
    unusual = not (find_ends([src, dst]) or graph.source_arcs.hierarchy)
    if unusual and data.bipartite == "auto" and graph.node_types is None and not is_text(graph.ids):
        note = (
            f"{src} and {dst} are read as one kind of node. If they are two, with separate ids, "
            "set data.bipartite=true."
        )
        return replace(graph, notes=(*graph.notes, note))
    return graph


def _id_notes(ids: pa.Array, ends: np.ndarray, edges: Table) -> tuple[str, ...]:
    if edges.lines is None or not is_text(ids):
        return ()
    # A few words among numbers are more often a footer or a typo than real ids.
    word = first_true(~matches(ids, r"^-?\d+$"))
    if word is not None and matches(ids, NUMERAL).mean() > 0.5 and not side_names(edges, DEFAULTS):
        line = edges.place((ends == word).argmax() // 2).rpartition(", ")[2]
        return (f"Ids are read as strings because of {quote(ids[word].as_py())} on {line}.",)
    if (null := first_true(pc.is_in(ids, pa.array(NULLS)))) is not None:
        name = ids[null].as_py()
        return (f"{name} is read as an id. If it means no node, set data.missing_ids={name}.",)
    return _lookalike_ids(ids)


def _lookalike_ids(ids: pa.Array) -> tuple[str, ...]:
    """Return a note on two ids that look alike. Without a nodes file, a typo makes a new node."""
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), ".")
    codes = keys.dictionary_encode().indices.to_numpy()
    if (i := first_true(codes != np.arange(len(ids)))) is None:
        return ()
    one, other = (quote(ids[row].as_py()) for row in (codes[i], i))
    return (f"Ids {one} and {other} look alike but are separate nodes.",)
