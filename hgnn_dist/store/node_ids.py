"""Translating between the user's node ids and the store's node numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.store.fields import NODE_TYPE
from hgnn_dist.store.view import GraphView

UNKNOWN, AMBIGUOUS = -1, -2  # what `find` gives for an id that names no node, or several


class NodeIds:
    """Looks up ids across workers, each of which holds only the ids of the nodes that it owns.

    All methods are collective calls: all workers pass the same argument and get the same result.
    """

    def __init__(self, graph: GraphView) -> None:
        self._graph, self._group = graph, graph.group
        self._manifest = graph.store.manifest
        self._type_names = pa.array(self._manifest.type_names, pa.string())
        tables = [part.nodes(["id"]) for part in graph.local_parts.values()]
        self._local_ids = pa.concat_tables(tables)[0].combine_chunks()

    def of(self, nodes: np.ndarray) -> pa.Array:
        """Return the user's id of each of the [N] nodes."""
        local = np.flatnonzero(self._graph.owns(nodes))
        local_ids = self._local_ids.take(nodes[local] - self._graph.nodes.start)
        positions, ids = zip(*self._group.all_gather_object((local, local_ids)), strict=True)
        return pa.concat_arrays(ids).take(np.argsort(np.concatenate(positions)))

    def type_columns(self, **nodes: np.ndarray) -> dict[str, pa.Array]:
        """Return the types of each keyword's nodes. Empty if an id is enough to name a node."""
        if not self._manifest.separate_ids:
            return {}
        return {
            name: self._type_names.take(self._graph.take(NODE_TYPE, it))
            for name, it in nodes.items()
        }

    def names(self, nodes: np.ndarray) -> pa.Array:
        """Return the id of each of the [N] nodes, as TYPE:ID if types have their own ids."""
        ids, types = self.of(nodes), self.type_columns(type=nodes)
        return _with_types(types["type"], ids) if types else ids

    def find(self, ids: pa.Array, node_type: int | None = None) -> np.ndarray:
        """Return the node of each id, or UNKNOWN or AMBIGUOUS.

        Ids are compared as text if need be. One that no node has is then tried as TYPE:ID.

        Args:
            node_type: Look only among the nodes of this type.
        """
        known = self._local_ids
        if not self._manifest.type_names:
            return self._look_up(ids, known)
        types = self._graph.local(NODE_TYPE)
        if node_type is not None:
            known = pc.if_else(types == node_type, known, None)
        nodes = self._look_up(ids, known)
        if len(unknown := np.flatnonzero(nodes == UNKNOWN)):
            nodes[unknown] = self._look_up(
                ids.take(unknown), _with_types(self._type_names.take(types), known)
            )
        return nodes

    def _look_up(self, ids: pa.Array, known: pa.Array) -> np.ndarray:
        """Find ids among the `known` ones of every worker, which has one for each of its nodes."""
        if ids.type != known.type:
            ids, known = ids.cast(pa.string()), known.cast(pa.string())
        rows = pc.index_in(ids, known).cast(pa.int64()).fill_null(UNKNOWN).to_numpy()
        nodes = np.where(rows == UNKNOWN, UNKNOWN, rows + self._graph.nodes.start)
        if self._manifest.separate_ids:
            from_end = pc.index_in(ids, known[::-1]).fill_null(0).to_numpy()
            nodes[(rows != UNKNOWN) & (rows + from_end != len(known) - 1)] = AMBIGUOUS
        found = np.stack(self._group.all_gather_object(nodes))
        several = (found == AMBIGUOUS).any(0) | ((found >= 0).sum(0) > 1)
        return np.where(several, AMBIGUOUS, found.max(0))


def _with_types(types: pa.Array, ids: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(types, ids.cast(pa.string()), ":")
