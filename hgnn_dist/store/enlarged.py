"""A graph with new nodes and their edges, as an overlay."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.graph import MISSING, Arcs
from hgnn_dist.graph.rows import Piece, Ragged, Rows, assemble
from hgnn_dist.store import fields
from hgnn_dist.store.fields import Field
from hgnn_dist.store.node_ids import AMBIGUOUS, UNKNOWN, NodeIds
from hgnn_dist.store.overlay import LISTS, LISTS_COUNTED, Overlay
from hgnn_dist.store.view import GraphView


class NewNodes(NamedTuple):
    """M nodes, which are numbered after those of a store.

    Attributes:
        ids: [M] the user's ids.
        arcs: Their edges, in the store's numbering of nodes and of edge labels.
        rows: Their features and labels, by field and in the store's form. Any may be absent.
        splits: [M] positions in `SPLITS`, or MISSING.
        types: [M] positions among the store's types of node.
        text: [M] texts, or None.
    """

    ids: pa.Array
    arcs: Arcs
    rows: dict[Field, Rows]
    splits: np.ndarray
    types: np.ndarray
    text: pa.Array | None


class Enlarged(Overlay):
    """Has the lists that a store of the whole graph would have."""

    def __init__(self, base: GraphView, new: NewNodes) -> None:
        super().__init__(base, base.num_nodes + len(new.ids))
        self.new, self.new_nodes = new, np.arange(base.num_nodes, self.num_nodes)
        self.touched = np.union1d(self.new_nodes, new.arcs.ends)
        self._entries = _entries(new.arcs, self.num_nodes)

    def rows(self, field: Field, nodes: np.ndarray) -> Rows:
        is_new = nodes >= self.base.num_nodes
        (old,), (new,) = (~is_new).nonzero(), is_new.nonzero()
        if not (len(new) or field in LISTS or field in LISTS_COUNTED):
            return self.base.take(field, nodes)
        rows = self.base.take(field, nodes[old])
        if field in LISTS:
            return self._with_added(field, nodes, old, Ragged(*rows))
        own = Piece(new, self._own_rows(field, rows), nodes[new] - self.base.num_nodes)
        rows = assemble(len(nodes), [Piece.of(old, rows), own])
        if field in LISTS_COUNTED:
            rows += self._added(LISTS_COUNTED[field], nodes)[1]
        return rows

    def splits(self, nodes: np.ndarray) -> np.ndarray:
        count = self.base.num_nodes
        own = self.new.splits.take(nodes - count, mode="clip")
        return np.where(nodes < count, self.base.splits(nodes.clip(max=count - 1)), own)

    def items(self, field: Field) -> np.ndarray:
        for code, nodes in enumerate(fields.NODES.values()):
            if field == nodes:
                own = self.new_nodes[self.new.splits == code, None]
                return np.concatenate([super().items(field), own])
        return super().items(field)

    def text(self) -> pa.Array | None:
        if (known := self.base.text()) is None:
            return None
        given = pa.nulls(len(self.new.ids)) if self.new.text is None else self.new.text
        return pa.concat_arrays([known, given.cast(known.type)])

    def _added(self, field: Field, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return where the new entries of [N] nodes' lists start, and how many each has."""
        owners = self._entries[field][0]
        starts = owners.searchsorted(nodes)
        return starts, owners.searchsorted(nodes, "right") - starts

    def _with_added(
        self, field: Field, nodes: np.ndarray, old: np.ndarray, known: Ragged
    ) -> Ragged:
        """Return the lists of [N] nodes, given the `known` ones of those at the positions `old`."""
        (starts, counts), lengths = self._added(field, nodes), np.zeros(len(nodes), np.int64)
        lengths[old] = known.indptr[1:] - known.indptr[:-1]
        entries = np.arange(counts.sum()) + (starts + counts - counts.cumsum()).repeat(counts)
        # A new neighbour has a higher number than any other, so the lists stay sorted.
        ends, added = lengths.cumsum().repeat(counts), self._entries[field][1][entries]
        return Ragged.of(lengths + counts, np.insert(known.values, ends, added))

    def _own_rows(self, field: Field, like: Rows) -> Rows:
        """Return the [M] rows of the new nodes."""
        count = len(self.new.ids)
        if field in self.new.rows:
            return self.new.rows[field]
        if field in (fields.KEYS, fields.BY_KEY):
            return self.new_nodes
        if field == fields.NODE_TYPE:
            return self.new.types.astype(field.dtype)
        if isinstance(like, Ragged):
            return Ragged(np.zeros(count + 1, np.int64), like.values[:0])
        blank = 0 if field == fields.FEATURES or field in LISTS_COUNTED else MISSING
        return np.full((count, *like.shape[1:]), blank, like.dtype)


def _entries(arcs: Arcs, num_nodes: int) -> dict[Field, tuple[np.ndarray, np.ndarray]]:
    """Return for each field of lists the sorted nodes that gain an entry, and those entries."""
    arcs = arcs.take(arcs.ends[:, 0] != arcs.ends[:, 1])
    owners, others = arcs.ends.ravel(), arcs.ends[:, ::-1].ravel()
    codes = owners * num_nodes + others
    simple = np.divmod(np.unique(codes), num_nodes)
    found = dict.fromkeys(fields.NEIGHBOURS.values(), simple)
    given = {"edge_type": arcs.labels, "edge_weight": arcs.weights, "edge_time": arcs.times}
    columns = {name: values.repeat(2) for name, values in given.items() if values is not None}
    if arcs.directed:
        columns["edge_reversed"] = np.arange(len(owners)) % 2 == 0
    if not columns:
        return found
    # Repeats are compared by their bits, so that two unknown times are equal.
    bits = [values.astype(np.float64).view(np.int64) for values in columns.values()]
    kept = np.unique(np.stack([codes, *bits], axis=1), axis=0, return_index=True)[1]
    for edges, lists in fields.ARC_NEIGHBOURS.items():
        found[lists] = owners[kept], others[kept]
        for name, values in columns.items():
            found[fields.EDGE_ATTRIBUTES[edges][name]] = owners[kept], values[kept]
    return found


class EnlargedIds(NodeIds):
    """The ids of an enlarged graph, given those of its base."""

    def __init__(self, known: NodeIds, graph: Enlarged) -> None:
        vars(self).update(vars(known))
        self._known, self._graph, self._new, self._count = known, graph, graph.new, len(known)

    def of(self, nodes: np.ndarray) -> pa.Array:
        is_new = nodes >= self._count
        parts = self._known.of(nodes[~is_new]), self._new.ids.take(nodes[is_new] - self._count)
        kind = parts[0].type
        if pa.types.is_integer(kind) and not pa.types.is_integer(parts[1].type):
            kind = pa.string()
        order = np.argsort(np.argsort(is_new, kind="stable"))
        return pa.concat_arrays([part.cast(kind) for part in parts]).take(order)

    def find(self, ids: pa.Array, node_type: int | None = None) -> np.ndarray:
        nodes, own = self._known.find(ids, node_type), dict[str, int]()
        types = self._manifest.type_names
        listed = zip(self._new.ids.to_pylist(), self._new.types.tolist(), strict=True)
        for node, (name, kind) in enumerate(listed, self._count):
            if not types or node_type in (None, kind):
                for form in (str(name), *([f"{types[kind]}:{name}"] if types else [])):
                    own[form] = AMBIGUOUS if form in own else node
        found = np.array([own.get(it, UNKNOWN) for it in ids.cast(pa.string()).to_pylist()], int)
        return np.where(found == UNKNOWN, nodes, np.where(nodes == UNKNOWN, found, AMBIGUOUS))
