"""Splitting and partitioning a graph, and writing the result as a store."""

import dataclasses
from pathlib import Path

import numpy as np

from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.encode import encode_features
from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.dgl_backend import metis
from hgnn_dist.graph.graph import MISSING, TRAIN, Graph, member_codes
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.io import atomic
from hgnn_dist.io.formats import MANIFEST, STORE
from hgnn_dist.partitioning import splits
from hgnn_dist.partitioning.links import write_arcs, write_links, write_neighbours
from hgnn_dist.partitioning.marks import mark_edges
from hgnn_dist.partitioning.streaming import stream
from hgnn_dist.partitioning.writer import StoreWriter
from hgnn_dist.store import fields
from hgnn_dist.store.features import write_features
from hgnn_dist.store.integrity import checksums_of
from hgnn_dist.store.manifest import Manifest

PARTITIONERS = {"metis": metis, "stream": stream}
METIS_UP_TO = 10_000_000  # nodes plus edges; "auto" does not try METIS on a larger graph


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
    if graph.values is not None:  # they are split as one class, so that no value affects the split
        graph = dataclasses.replace(graph, labels=np.where(np.isnan(graph.values), MISSING, 0))
    check_parts(data.path, graph.num_nodes, parts)
    member = member_codes(graph.graphs, graph.num_nodes)
    adjacency = Adjacency.of(graph.edges, graph.num_nodes)
    node_splits, notes = splits.split_nodes(graph, member, data)
    marks, mark_notes = mark_edges(graph, data)

    visible, edges, codes = np.ones(graph.num_nodes, bool), graph.edges, None
    if data.split_by == "graph":  # training must learn nothing about the other splits' graphs
        codes = splits.split_graphs(graph, member, data)[member]
        visible, edges = codes == TRAIN, edges[codes[edges[:, 0]] == codes[edges[:, 1]]]
        if dropped := len(graph.edges) - len(edges):
            notes.append(splits.BETWEEN_SPLITS.format(dropped))

    graph, encoding = encode_features(graph, source, visible)
    training = np.zeros(graph.num_nodes, bool)
    training[node_splits[TRAIN]] = True
    cut_edges, method, part = _partition(graph, adjacency, parts, training, data.partitioner)

    with atomic.new_folder(path) as draft:
        writer, arcs = StoreWriter(draft, part, parts), graph.source_arcs
        writer.write_nodes(graph)
        _write_labels(writer, graph, node_splits)
        write_neighbours(writer, "all", edges)
        arc_split, link_notes = write_links(writer, graph, adjacency, member, data, marks)
        del adjacency  # to make room for the arcs
        write_arcs(writer, graph, arc_split, codes)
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
            embedding_notes=[*graph.simplified, *notes, *mark_notes, *link_notes],
            file_sizes=writer.file_sizes(),
            checksums=checksums_of(draft),
            encoding=encoding,
            reader_version=source.reader_version,
            type_names=list(graph.type_names),
            sides=None if graph.sides is None else list(map(int, graph.sides)),
            separate_ids=graph.separate_ids,
            hierarchy=arcs.hierarchy,
            marked_edges=marks is not None,
            marked_nodes=splits.is_marked(graph),
            columns=list(map(list, graph.columns)),
        )
        STORE.write_json(draft / MANIFEST, dataclasses.asdict(manifest))


def check_parts(source: str, nodes: int, parts: int) -> None:
    if parts > nodes:
        raise InputError(f"{source} has {nodes} nodes, too few for {parts} parts.")


def _partition(
    graph: Graph, adjacency: Adjacency, parts: int, training: np.ndarray, partitioner: str
) -> tuple[int, str, np.ndarray]:
    """Return the number of edges cut, the method that cut fewest, and each node's partition."""
    methods = [partitioner]
    if partitioner not in PARTITIONERS:  # METIS is better on most graphs, but streaming on trees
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
    elif graph.values is not None:
        writer.write(fields.VALUES, graph.values[writer.order])
    elif graph.labels is not None:
        writer.write(fields.LABELS, graph.labels[writer.order])
    for field, nodes in zip(fields.NODES.values(), node_splits, strict=True):
        writer.write(field, writer.renumbered[nodes, None])
