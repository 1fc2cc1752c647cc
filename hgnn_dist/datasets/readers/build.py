"""Build a `Graph` from node ids and a table of edges."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers import names
from hgnn_dist.datasets.readers.attributes import read_arcs
from hgnn_dist.datasets.readers.names import ENDS, INTEGER, Labels, read_names
from hgnn_dist.datasets.readers.table import NUMERAL, Table, first_true, is_text, matches, quote
from hgnn_dist.graph.graph import Arcs, Graph

FLOAT = r"^-?\d+(\.0+|(\.\d+)?[eE][-+]\d+)$"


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


def graph_from_ids(ids: pa.Array, edges: Table, node_file: str) -> Graph:
    """Build the graph on [N] given ids. An edge to any other id is an error naming `node_file`."""
    fault = f"is not a node of {node_file}, whose ids are written like {quote(ids[0].as_py())}"
    ends = [edges.look_up(end, *_common_type(read_names(edges, end), ids), fault) for end in ENDS]
    arcs, edges = read_arcs(edges, np.stack(ends, axis=1))
    return build_graph(ids, arcs, notes=edges.notes, columns=edges.uses())


def graph_from_edges(edges: Table) -> Graph:
    """Build the graph of an edge list alone, numbering the nodes in order of first appearance."""
    src, dst = _common_type(read_names(edges, "src"), read_names(edges, "dst"))
    for column, floats, other in (("src", src, dst), ("dst", dst, src)):
        if is_text(floats) and names.all_match(floats, FLOAT) and names.all_match(other, INTEGER):
            fault = "is written as a float, but the other end as an integer. Write both alike"
            edges.refuse(floats.is_valid(), column, fault)
    interleaved = np.arange(2 * len(src)).reshape(2, -1).T.ravel()
    encoded = pa.concat_arrays([src, dst]).take(interleaved).dictionary_encode()
    ends, ids = encoded.indices.to_numpy(), names.infer_integers(edges, encoded.dictionary)
    arcs, edges = read_arcs(edges, ends.reshape(-1, 2))
    graph = build_graph(ids, arcs, notes=edges.notes, columns=edges.uses())
    if edges.lines is None or not is_text(ids):
        return graph
    # A few words among numbers are more often a footer or a typo than real ids.
    word = first_true(~matches(ids, INTEGER))
    if word is not None and matches(ids, NUMERAL).mean() > 0.5:
        line = edges.lines[(ends == word).argmax() // 2]
        note = f"Ids are read as strings because of {quote(ids[word].as_py())} on line {line}."
        return replace(graph, notes=(*graph.notes, note))
    return replace(graph, notes=(*graph.notes, *_lookalike_ids(ids)))


def _lookalike_ids(ids: pa.Array) -> tuple[str, ...]:
    """Return a note on two ids that look alike. Without a nodes file, a typo makes a new node."""
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), ".")
    codes = keys.dictionary_encode().indices.to_numpy()
    if (i := first_true(codes != np.arange(len(ids)))) is None:
        return ()
    one, other = (quote(ids[row].as_py()) for row in (codes[i], i))
    return (f"Ids {one} and {other} look alike but are separate nodes.",)


def _common_type(left: pa.Array, right: pa.Array) -> tuple[pa.Array, pa.Array]:
    if left.type == right.type:
        return left, right
    return left.cast(pa.string()), right.cast(pa.string())
