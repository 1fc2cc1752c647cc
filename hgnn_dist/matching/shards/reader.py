"""Reading parts of a stored target in chunks, without ever holding the whole of it."""

import mmap
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.graph.graph import MISSING, Arcs, Graph
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.matching.exact.label_sets import NodeLabels
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_types import NodeTypes
from hgnn_dist.store import fields
from hgnn_dist.store.store import IDS_FILE, Store

CHUNK_ROWS = 1 << 15
NEIGHBOURS, DEGREES = fields.NEIGHBOURS["all"], fields.DEGREES["all"]


class Reader:
    """Reads a store of N nodes. Nodes have the store's numbers, except in a `LabelledGraph`.

    Attributes:
        directed: Whether edge direction counts.
        stop: While this is set, any reading raises CancelledError at its next chunk.
    """

    def __init__(self, store: Store, directed: bool | None) -> None:
        self.store, self.manifest, self.stop = store, store.manifest, threading.Event()
        self.directed = self.manifest.directed if directed is None else directed
        self._parts = list(zip(store.all_parts(), self.manifest.bounds, strict=False))

    def chunks(self, field: fields.Field) -> Iterator[np.ndarray]:
        """Yield a field's rows, partition after partition."""
        for part, _ in self._parts:
            array = part.array(field)
            for start in range(0, len(array), CHUNK_ROWS):
                yield array[start : start + CHUNK_ROWS]
                self._release(array)

    def per_node(self, field: fields.Field, count: int) -> np.ndarray:
        """Return [N] positions among `count` names, or MISSING, in the narrowest integers."""
        dtype = np.min_scalar_type(-count - 1)
        if not count:
            return np.broadcast_to(np.array(MISSING, dtype), self.manifest.num_nodes)
        return np.concatenate([chunk.astype(dtype) for chunk in self.chunks(field)])

    @cached_property
    def _sets(self) -> NodeLabels | None:
        """One class for each set of labels, if any node has several."""
        if not self.manifest.several_labels:
            return None
        sets = NodeLabels.of(self.store.rows(fields.LABELS), self.manifest.classes)
        return sets._replace(codes=sets.codes.astype(np.min_scalar_type(-len(sets.classes) - 1)))

    @property
    def classes(self) -> tuple[int | str, ...]:
        return self._sets.classes if self._sets else tuple(self.manifest.classes)

    @cached_property
    def labels(self) -> np.ndarray:
        """[N] positions in `classes`, or MISSING."""
        if self._sets:
            return self._sets.codes
        return self.per_node(fields.LABELS, len(self.manifest.classes))

    @cached_property
    def types(self) -> np.ndarray:
        """[N] positions in the manifest's `type_names`, or MISSING."""
        return self.per_node(fields.NODE_TYPE, len(self.manifest.type_names))

    @cached_property
    def degrees(self) -> np.ndarray:
        """[N] numbers of neighbours, cut off at 255, which is the most that a query node has."""
        return np.concatenate([it.clip(max=255).astype(np.uint8) for it in self.chunks(DEGREES)])

    @cached_property
    def members(self) -> np.ndarray:
        """[N] the number of each node's member graph, in the source's order."""
        starts = self.store.common.array(fields.MEMBER_BOUNDS)[1:]
        dtype, keys = np.min_scalar_type(len(starts)), self.chunks(fields.KEYS)
        return np.concatenate([starts.searchsorted(it, "right").astype(dtype) for it in keys])

    @cached_property
    def source_rows(self) -> np.ndarray:
        """[N] each node's position in the source, which is its row in an index."""
        return self.store.source_rows()

    def neighbours(self, marked: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the neighbour lists of the nodes in an [N] mask, many lists at a time."""
        for (part, first), cuts in zip(self._parts, self._cuts, strict=True):
            lists = Ragged(*part.rows(NEIGHBOURS))
            for start, stop in pairwise(cuts):
                if len(rows := np.flatnonzero(marked[first + start : first + stop])):
                    yield lists.take(rows + start).values
                    self._release(*lists)

    @cached_property
    def _cuts(self) -> list[list[int]]:
        """For each partition, the rows that cut its neighbour lists into chunks."""
        cuts = []
        for part, _ in self._parts:
            indptr = part.rows(NEIGHBOURS)[0]
            by_entries = indptr.searchsorted(np.arange(0, indptr[-1], 2 * CHUNK_ROWS))
            by_rows = np.r_[0 : len(indptr) : CHUNK_ROWS, len(indptr) - 1]
            cuts.append(np.union1d(by_entries, by_rows).tolist())
            self._release(indptr)
        return cuts

    def outline(self) -> LabelledGraph:
        """Return a graph that has the target's labels, types and kinds of id, but no nodes."""
        schema = pq.read_schema(self._parts[0][0].path / IDS_FILE)
        empty = self._graph(schema.empty_table(), np.empty(0, np.int64), np.empty((0, 3), np.int64))
        # A separate arc for each label gives edge types that name them all.
        labels = np.arange(len(self.manifest.edge_classes))
        arcs = Arcs(np.c_[2 * labels, 2 * labels + 1], labels, tuple(self.manifest.edge_classes))
        named = LabelledGraph.of(Graph(pa.nulls(2 * len(labels)), arcs.ends, arcs=arcs), False)
        return replace(empty, edge_types=named.edge_types)

    def without_edges(self) -> LabelledGraph:
        """Return all the nodes, in the store's order."""
        nodes = np.arange(self.manifest.num_nodes)
        return self._graph(self.store.nodes(), nodes, np.empty((0, 3), np.int64))

    def subgraph(
        self, held: np.ndarray, inner: np.ndarray | None = None
    ) -> tuple[LabelledGraph, np.ndarray]:
        """Load some nodes and the arcs among them.

        Args:
            held: [N] whether to load each node.
            inner: [N] mask. If it is given, an arc between two nodes outside it is left out.

        Returns:
            The graph, with its n nodes in the source's order, and their [n] numbers in the store.
        """
        table = pa.concat_tables(self._id_rows(held))
        order = np.argsort(table["source_row"].to_numpy(), kind="stable")
        table, nodes = table.take(order), np.flatnonzero(held)[order]
        del order
        number = np.empty(len(held), np.min_scalar_type(-len(nodes) - 1))
        number[nodes] = np.arange(len(nodes))
        dtype = np.min_scalar_type(-max(len(nodes), len(self.manifest.edge_classes)) - 1)
        kept = [np.empty((0, 3), dtype)]
        for rows in self.chunks(fields.ARCS):
            src, dst, _ = (rows := rows[held[rows[:, 0]]]).T
            wanted = held[dst]
            if inner is not None:
                wanted &= inner[src] | inner[dst] | (src == dst)
            kept.append(np.c_[number[rows[wanted, :2]], rows[wanted, 2].astype(dtype)])
        arcs = np.concatenate(kept)
        del kept, number
        return self._graph(table, nodes, arcs), nodes

    def _id_rows(self, held: np.ndarray) -> Iterator[pa.Table]:
        for part, start in self._parts:
            with pq.ParquetFile(part.path / IDS_FILE, buffer_size=1 << 16) as file:
                yield file.schema_arrow.empty_table()
                if not held[start : start + file.metadata.num_rows].any():
                    continue
                for batch in file.iter_batches(CHUNK_ROWS, use_threads=False):
                    yield pa.table(batch.filter(held[start : (start := start + len(batch))]))
                    self.check()

    def _graph(self, table: pa.Table, nodes: np.ndarray, rows: np.ndarray) -> LabelledGraph:
        """Convert n rows of the ids' files, their [n] nodes, and [A, 3] renumbered arcs."""
        manifest, some = self.manifest, len(nodes) > 0
        arcs = Arcs(rows[:, :2], rows[:, 2], tuple(manifest.edge_classes))
        graph = Graph(
            table["id"].combine_chunks(),
            arcs.ends[:0],
            labels=self.labels[nodes] if some else None,
            classes=self.classes,
            graphs=table["graph"].combine_chunks() if "graph" in table.column_names else None,
            arcs=arcs._replace(oriented=manifest.oriented, hierarchy=manifest.hierarchy),
        )
        converted = LabelledGraph.of(graph, self.directed)
        if self._sets:
            converted = replace(converted, holders=self._sets.holders)
        if not manifest.type_names:
            return converted
        codes = (self.types[nodes] if some else nodes).astype(np.int32)
        types = NodeTypes(codes, tuple(manifest.type_names), manifest.sides)
        id_types = types.by_node() if manifest.separate_ids else None
        return replace(converted, types=types, id_types=id_types)

    def _release(self, *mapped: np.ndarray) -> None:
        """End a chunk. The pages of a mapped file would otherwise stay in the process's memory."""
        owner: Any
        for owner in mapped:
            while isinstance(owner, np.ndarray):
                owner = owner.base
            owner.madvise(mmap.MADV_DONTNEED)
        self.check()

    def check(self) -> None:
        """Raise CancelledError if `stop` is set."""
        if self.stop.is_set():
            raise CancelledError
