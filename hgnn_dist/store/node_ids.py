"""Translating between the user's node ids and the store's node numbers."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.id_hashes import hash_ids
from hgnn_dist.store.fields import NODE_TYPE
from hgnn_dist.store.store import Folder, Store
from hgnn_dist.store.view import GraphView

UNKNOWN, AMBIGUOUS = -1, -2  # what `find` gives for an id that names no node, or several
IDS_PER_BISECTION = 1000  # hashing so many known ids takes as long as one binary search


class NodeIds:
    """Looks up ids across workers, each of which holds only the ids of the nodes that it owns.

    All methods are collective calls: all workers pass the same argument and get the same result.

    Args:
        repeated: Whether many small look-ups will follow, which repay sorting the ids.
    """

    def __init__(self, graph: GraphView, repeated: bool = False) -> None:
        self._graph, self._group = graph, graph.group
        self._manifest = graph.store.manifest
        self._type_names = pa.array(self._manifest.type_names, pa.string())
        tables = [part.nodes(["id"]) for part in graph.local_parts.values()]
        self._local_ids = pa.concat_tables(tables)[0].combine_chunks()
        self._repeated = repeated
        self._lists: dict[tuple[int | None, bool], _IdList] = {}

    def __len__(self) -> int:
        return self._graph.num_nodes

    def of(self, nodes: np.ndarray) -> pa.Array:
        """Return the user's id of each of the [N] nodes."""
        if self._group.size == 1:
            return self._local_ids.take(nodes)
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
        typed = bool(self._manifest.type_names)
        nodes = self._look_up(ids, self._list(node_type if typed else None, False))
        if typed and len(unknown := np.flatnonzero(nodes == UNKNOWN)):
            nodes[unknown] = self._look_up(ids.take(unknown), self._list(node_type, True))
        return nodes

    def checked(self, nodes: np.ndarray, ids: pa.Array, side: int | None = None) -> np.ndarray:
        """Return the nodes that `ids` gave. Raises InputError if any is unknown or ambiguous."""
        types = self._manifest.type_names
        if len(unknown := np.flatnonzero(nodes == UNKNOWN)):
            kind = "a node" if side is None else f"among the {quote(types[side])} nodes"
            more = f", nor are {len(unknown) - 1:,} more of those given" if len(unknown) > 1 else ""
            raise InputError(f"{quote(ids[unknown[0]].as_py())} is not {kind} of the graph{more}.")
        if len(ambiguous := np.flatnonzero(nodes == AMBIGUOUS)):
            name = ids[ambiguous[0]].as_py()
            forms = pa.array([f"{kind}:{name}" for kind in types])
            forms = forms.filter(self.find(forms) >= 0).to_pylist()
            raise InputError(
                f"{quote(name)} is the id of several nodes. Write it as TYPE:ID, that is "
                f"{' or '.join(map(quote, forms))}."
            )
        return nodes

    def _list(self, node_type: int | None, with_types: bool) -> "_IdList":
        """Return an id for each of this worker's nodes, which is null for those of other types."""
        if (node_type, with_types) in self._lists:
            return self._lists[node_type, with_types]
        known = self._local_ids
        if node_type is not None:
            known = pc.if_else(self._graph.local(NODE_TYPE) == node_type, known, None)
        if with_types:
            known = _with_types(self._type_names.take(self._graph.local(NODE_TYPE)), known)
        made = _IdList(known, self._manifest.separate_ids)
        if self._repeated:
            self._lists[node_type, with_types] = made
        return made

    def _look_up(self, ids: pa.Array, known: "_IdList") -> np.ndarray:
        """Find ids among the `known` ones of every worker."""
        few = self._repeated and len(ids) <= 1 + len(self._local_ids) // IDS_PER_BISECTION
        rows = known.bisect(ids) if few else known.hash(ids)
        if self._group.size == 1:
            return rows
        nodes = np.where(rows < 0, rows, rows + self._graph.nodes.start)
        found = np.stack(self._group.all_gather_object(nodes))
        several = (found == AMBIGUOUS).any(0) | ((found >= 0).sum(0) > 1)
        return np.where(several, AMBIGUOUS, found.max(0))


class _IdList:
    """Two ways to find ids, which both give each one's position, UNKNOWN or AMBIGUOUS."""

    def __init__(self, ids: pa.Array, may_repeat: bool) -> None:
        self._ids, self._may_repeat = ids, may_repeat

    def hash(self, ids: pa.Array) -> np.ndarray:
        known = self._ids
        if ids.type != known.type:
            ids, known = ids.cast(pa.string()), self._texts
        rows = np.array(pc.index_in(ids, known).cast(pa.int64()).fill_null(UNKNOWN))
        if self._may_repeat:
            from_end = pc.index_in(ids, known[::-1]).fill_null(0).to_numpy()
            rows[(rows != UNKNOWN) & (rows + from_end != len(known) - 1)] = AMBIGUOUS
        return rows

    def bisect(self, ids: pa.Array) -> np.ndarray:
        order, rows = self._order, np.full(len(ids), UNKNOWN)
        for at, name in enumerate(ids.cast(pa.string()).to_pylist()):
            start = bisect_left(order, name, key=self._text)
            stop = bisect_right(order, name, start, min(start + 2, len(order)), key=self._text)
            if stop > start:
                rows[at] = order[start] if stop == start + 1 else AMBIGUOUS
        return rows

    def _text(self, row: int) -> str:
        return str(self._texts[row].as_py())

    @cached_property
    def _texts(self) -> pa.Array:
        return self._ids.cast(pa.string())

    @cached_property
    def _order(self) -> np.ndarray:
        """Arrow sorts by UTF-8 bytes, which is Python's order too, and puts nulls last."""
        return np.asarray(pc.sort_indices(self._texts))[: len(self._ids) - self._ids.null_count]


def name_hashes(store: Store, parts: Iterable[Folder]) -> np.ndarray:
    """Hash the type and id of each node in some partitions, to know it again in another graph."""
    hashes, types = [np.empty(0, np.int64)], pa.array(store.manifest.type_names, pa.string())
    for part in parts:
        ids = part.nodes(["id"])[0].combine_chunks()
        if len(types):
            ids = _with_types(types.take(part.array(NODE_TYPE)), ids)
        hashes.append(hash_ids(ids))
    return np.concatenate(hashes)


def _with_types(types: pa.Array, ids: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(types, ids.cast(pa.string()), ":")
