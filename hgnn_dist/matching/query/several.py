"""A file of several graphs, taken as so many queries."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Arcs, Graph, member_codes
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES
from hgnn_dist.matching.query.alternatives import with_lists_as_text
from hgnn_dist.matching.query.keys import count_parts


def members_of(graph: Graph, where: str) -> Iterator[tuple[str, Graph]]:
    """Yield each graph of a file with the suffix of its name, after checking their sizes."""
    member, arcs = member_codes(graph.graphs, graph.num_nodes), graph.source_arcs
    several = member.any() and count_parts(graph) > 1
    if several and (member[arcs.ends[:, 0]] != member[arcs.ends[:, 1]]).any():
        raise InputError(f"{where}: edges join its graphs, so they are no separate queries.")
    if (size := np.bincount(member).max() if several else graph.num_nodes) > MAX_QUERY_NODES:
        raise InputError(
            f"{where}: has {'a graph of ' * bool(several)}{size:,} nodes, but a query may have "
            f"{MAX_QUERY_NODES}. The target comes first, then the queries."
        )
    if not several:
        yield "", graph
        return
    graph, local = with_lists_as_text(graph), np.empty(graph.num_nodes, np.int64)
    groups = (_groups(it, member.max()) for it in (member, member[arcs.ends[:, 0]]))
    for nodes, rows in zip(*groups, strict=True):
        local[nodes], own = np.arange(len(nodes)), arcs.take(rows)
        name = graph.graphs[nodes[0]].as_py()  # type: ignore[index]
        own = own._replace(ends=local[own.ends])
        yield f":{name}", _part(graph, nodes, own, f"{name}:")


def _groups(members: np.ndarray, last: int) -> list[np.ndarray]:
    order = members.argsort(kind="stable")
    return np.split(order, members[order].searchsorted(np.arange(1, last + 1)))


def _part(graph: Graph, nodes: np.ndarray, arcs: Arcs, prefix: str) -> Graph:
    """Return one member graph, with the ids that it has by itself and only its own labels."""
    ids = graph.ids.take(nodes)
    if ids.type == pa.string() and pc.all(pc.starts_with(ids, prefix)).as_py():
        ids = as_integers(pc.utf8_slice_codeunits(ids, len(prefix)))
    labels, classes = _in_use(None if graph.labels is None else graph.labels[nodes], graph.classes)
    edge_labels, edge_classes = _in_use(arcs.labels, arcs.classes)
    arcs = arcs._replace(labels=edge_labels, classes=edge_classes)
    fields = {"labels": labels, "classes": classes, "columns": graph.columns, "sides": graph.sides}
    if graph.node_types is not None:
        fields |= {"node_types": graph.node_types[nodes], "type_names": graph.type_names}
    return Graph.from_arcs(ids, arcs, **fields)


def _in_use(codes: np.ndarray | None, classes: tuple) -> tuple[np.ndarray | None, tuple]:
    if codes is None or not len(used := np.unique(codes[codes != MISSING])):
        return None, ()
    own = np.where(codes == MISSING, MISSING, used.searchsorted(codes))
    return own, tuple(classes[it] for it in used)
