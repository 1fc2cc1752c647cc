"""Splitting and partitioning a graph, and writing the result as a store."""

import dataclasses
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.encode import encode_features
from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.dgl_backend import metis
from hgnn_dist.graph.graph import MISSING, TRAIN, Graph, member_codes
from hgnn_dist.graph.rows import Ragged, Rows, group_by_range
from hgnn_dist.io import atomic
from hgnn_dist.io.formats import MANIFEST, STORE
from hgnn_dist.partitioning import splits
from hgnn_dist.partitioning.probes import NUM_QUERIES, draw_probes
from hgnn_dist.partitioning.streaming import stream
from hgnn_dist.store import fields
from hgnn_dist.store.features import write_features
from hgnn_dist.store.fields import Field, data_file, indptr_file
from hgnn_dist.store.store import COMMON, IDS_FILE, Manifest, part_name

PARTITIONERS = {"metis": metis, "stream": stream}
METIS_UP_TO = 10_000_000  # nodes plus edges; "auto" does not try METIS on a larger graph


class StoreWriter:
    """Distributes arrays over a new store's folders. Within a partition, nodes keep their order.

    Args:
        root: The store's folder, which must be empty.
        part: [N] partition of each node, in the source's numbering.
        parts: The number of partitions.

    Attributes:
        order: [N] the source's number for each node of the store.
        renumbered: [N] the store's number for each node of the source.
        bounds, sizes: As in `Manifest`.
    """

    def __init__(self, root: Path, part: np.ndarray, parts: int) -> None:
        self.common = root / COMMON
        self.folders = [root / part_name(index) for index in range(parts)]
        for folder in (self.common, *self.folders):
            folder.mkdir()
        self.order, counts = group_by_range(part, np.arange(parts + 1))
        self.bounds = np.r_[0, counts.cumsum()]
        self._ranges = list(zip(self.folders, pairwise(self.bounds), strict=True))
        self.renumbered = _inverse(self.order)
        self.sizes: dict[str, int] = {}

    def write(self, field: Field, rows: Rows) -> None:
        """Write a field where its declaration says. `rows` must be in the store's numbering.

        A per-edge field is given as a `Ragged` with the `indptr` of its neighbour lists.
        """
        if isinstance(rows, Ragged):
            for folder, (start, stop) in self._ranges:
                indptr = rows.indptr[start : stop + 1]
                _save(folder, field, rows.values[indptr[0] : indptr[-1]])
                if field.per == "node":
                    np.save(folder / indptr_file(field), indptr - indptr[0])
        elif field.per == "node":
            for folder, (start, stop) in self._ranges:
                _save(folder, field, rows[start:stop])
        elif field.per == "item":
            self.sizes[str(field)] = len(rows)
            order, counts = group_by_range(rows[:, 0], self.bounds)
            groups = np.split(order, counts.cumsum()[:-1])
            for folder, positions in zip(self.folders, groups, strict=True):
                _save(folder, field, rows[positions])
                if field in fields.POSITIONS:
                    _save(folder, fields.POSITIONS[field], positions)
        else:
            _save(self.common, field, rows)

    def write_ids(self, graph: Graph) -> None:
        for folder, (start, stop) in self._ranges:
            rows = self.order[start:stop]
            columns = {"id": graph.ids.take(rows), "source_row": rows}
            if graph.graphs is not None:
                columns["graph"] = graph.graphs.take(rows)
            pq.write_table(pa.table(columns), folder / IDS_FILE)

    def file_sizes(self) -> dict[str, dict[str, int]]:
        return {
            folder.name: {file.name: file.stat().st_size for file in sorted(folder.iterdir())}
            for folder in (self.common, *self.folders)
        }


def _save(folder: Path, field: Field, values: np.ndarray) -> None:
    np.save(folder / data_file(field), values.astype(field.dtype, copy=False))


def _inverse(permutation: np.ndarray) -> np.ndarray:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def write_store(source: Source, parts: int, path: Path) -> None:
    """Read a graph, draw its splits, partition it and write its store.

    Args:
        source: The graph and its `data.*` settings.
        parts: The number of partitions.
        path: The store's folder, which appears only once it is complete.

    Raises:
        InputError: If the source cannot be read, or is too small to split or partition.
    """
    graph, data = source.read(), source.data
    if parts > graph.num_nodes:
        raise InputError(f"{data.path} has {graph.num_nodes} nodes, too few for {parts} parts.")
    member = member_codes(graph.graphs, graph.num_nodes)
    adjacency = Adjacency.of(graph.edges, graph.num_nodes)
    node_splits, notes = splits.split_nodes(graph, member, data)

    visible, edges = np.ones(graph.num_nodes, bool), graph.edges
    if data.split_by == "graph":  # training must learn nothing about the other splits' graphs
        codes = splits.split_graphs(graph, member, data)[member]
        visible, edges = codes == TRAIN, edges[codes[edges[:, 0]] == codes[edges[:, 1]]]
        if dropped := len(graph.edges) - len(edges):
            notes.append(f"Edges that join graphs of different splits, left out: {dropped:,}.")

    graph, encoding = encode_features(graph, source, visible)
    training = np.zeros(graph.num_nodes, bool)
    training[node_splits[TRAIN]] = True
    cut_edges, method, part = _partition(graph, adjacency, parts, training, data.partitioner)

    with atomic.new_folder(path) as draft:
        writer, arcs = StoreWriter(draft, part, parts), graph.source_arcs
        writer.write_ids(graph)
        if graph.node_types is not None:
            writer.write(fields.NODE_TYPE, graph.node_types[writer.order])
        _write_labels(writer, graph, node_splits)
        _write_neighbours(writer, "all", edges)
        arc_labels = np.full(len(arcs.ends), MISSING) if arcs.labels is None else arcs.labels
        writer.write(fields.ARCS, np.c_[writer.renumbered[arcs.ends], arc_labels])
        _write_links(writer, graph, adjacency, member, data)
        if graph.features is not None:
            rms = write_features(graph.features, part, visible, writer.folders)
            writer.write(fields.FEATURE_RMS, rms)
        manifest = Manifest(
            fingerprint=source.fingerprint,
            settings=source.settings,
            partitioner=method,
            num_nodes=graph.num_nodes,
            num_edges=len(graph.edges),
            num_features=0 if graph.features is None else graph.features.shape[1],
            bounds=writer.bounds.tolist(),
            cut_edges=cut_edges,
            training_nodes=np.bincount(part[training], minlength=parts).tolist(),
            sizes=writer.sizes,
            classes=list(graph.classes),
            several_labels=graph.memberships is not None,
            edge_classes=list(arcs.classes),
            directed=arcs.directed,
            oriented=arcs.oriented,
            notes=list(graph.notes),
            embedding_notes=[*graph.simplified, *notes],
            file_sizes=writer.file_sizes(),
            encoding=encoding,
            reader_version=source.reader_version,
            type_names=list(graph.type_names),
            sides=None if graph.sides is None else list(graph.sides),
            separate_ids=graph.separate_ids,
            hierarchy=arcs.hierarchy,
            columns=list(map(list, graph.columns)),
        )
        STORE.write_json(draft / MANIFEST, dataclasses.asdict(manifest))


def _partition(
    graph: Graph, adjacency: Adjacency, parts: int, training: np.ndarray, partitioner: str
) -> tuple[int, str, np.ndarray]:
    """Return the number of edges cut, the method that cut fewest, and each node's partition."""
    methods = [partitioner]
    if partitioner == "auto":  # METIS is better on most graphs, but streaming on trees, and cheap
        small = graph.num_nodes + len(graph.edges) <= METIS_UP_TO
        methods = ["metis", "stream"] if small else ["stream"]
    if parts == 1:  # METIS would end the process
        return 0, methods[0], np.zeros(graph.num_nodes, np.int32)
    found = {method: PARTITIONERS[method](adjacency, parts, training) for method in methods}
    src, dst = graph.edges.T
    return min((int((part[src] != part[dst]).sum()), name, part) for name, part in found.items())


def _write_labels(writer: StoreWriter, graph: Graph, node_splits: list[np.ndarray]) -> None:
    if graph.memberships is not None:
        nodes = writer.renumbered[graph.memberships[:, 0]]
        counts = np.bincount(nodes, minlength=graph.num_nodes)
        classes = graph.memberships[np.argsort(nodes, kind="stable"), 1]
        writer.write(fields.LABELS, Ragged.of(counts, classes))
    elif graph.labels is not None:
        writer.write(fields.LABELS, graph.labels[writer.order])
    for field, nodes in zip(fields.NODES.values(), node_splits, strict=True):
        writer.write(field, writer.renumbered[nodes, None])


def _write_neighbours(writer: StoreWriter, edge_set: str, edges: np.ndarray) -> None:
    lists = Adjacency.of(writer.renumbered[edges], len(writer.renumbered))
    writer.write(fields.NEIGHBOURS[edge_set], Ragged(*lists))
    writer.write(fields.DEGREES[edge_set], np.diff(lists.indptr))


def _write_links(
    writer: StoreWriter, graph: Graph, adjacency: Adjacency, member: np.ndarray, data: DataConfig
) -> None:
    """Write the splits of link prediction, and the keys from which its negatives are drawn."""
    renumbered = writer.renumbered
    edges, non_edges, messages, train_members = splits.split_edges(graph, adjacency, member, data)
    pair_fields = *fields.EDGES.values(), *fields.NON_EDGES.values(), *fields.RANKED_EDGES.values()
    ranked = [pairs[:NUM_QUERIES] for pairs in edges[1:]]
    for field, pairs in zip(pair_fields, [*edges, *non_edges, *ranked], strict=True):
        writer.write(field, renumbered[pairs])
    _write_neighbours(writer, "train", messages)

    # A node's key is its position when nodes are listed by member graph, whatever the partitioning.
    members = splits.Members.of(member)
    by_key = renumbered[members.nodes]
    writer.write(fields.KEYS, _inverse(by_key))
    writer.write(fields.BY_KEY, by_key)
    writer.write(fields.MEMBER_BOUNDS, members.bounds)
    if data.split_by == "graph":
        sizes = np.diff(members.bounds)[train_members]
        writer.write(fields.TRAIN_MEMBERS, train_members)
        writer.write(fields.TRAIN_MEMBER_BOUNDS, np.r_[0, sizes.cumsum()])
    if data.reconstruct and len(graph.edges):
        for field, array in draw_probes(adjacency, renumbered, data.split_seed):
            writer.write(field, array)
