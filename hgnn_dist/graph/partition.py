"""Splitting and partitioning a graph, and writing the result as a store."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist import atomic
from hgnn_dist.config import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.formats import STORE
from hgnn_dist.graph import splits
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.dgl_backend import metis
from hgnn_dist.graph.features import RANDOM_FEATURES, random_features, write_features
from hgnn_dist.graph.graph import MISSING, SPLITS, TRAIN, Graph
from hgnn_dist.graph.negatives import Members
from hgnn_dist.graph.source import MANIFEST, Source
from hgnn_dist.graph.store import NODES, Manifest


def write_store(source: Source, parts: int, path: Path) -> None:
    graph, data = source.read(), source.data
    if parts > graph.num_nodes:
        raise InputError(f"{data.path} has {graph.num_nodes} nodes, too few for {parts} parts.")
    member = _member_codes(graph)
    members = Members.of(member)
    adjacency = Adjacency.of(graph.edges, graph.num_nodes)
    node_splits, notes = splits.split_nodes(graph, member, data)

    training = np.zeros(graph.num_nodes, bool)
    training[node_splits[TRAIN]] = True
    part = metis(adjacency, parts, training)
    order = np.argsort(part, kind="stable")
    renumbered = np.argsort(order)

    features = graph.features
    if features is None:
        features = random_features(graph.num_nodes)
        notes.append(f"No features: each node gets a fixed random vector of {RANDOM_FEATURES}.")

    arcs = graph.listed
    arc_labels = np.full(len(arcs.ends), MISSING) if arcs.labels is None else arcs.labels

    with atomic.new_folder(path) as draft:
        write_features(np.asarray(features), order, draft)
        _write_ids(graph, order, draft)
        np.save(draft / "arcs", np.c_[renumbered[arcs.ends], arc_labels])
        if graph.labels is not None:
            np.save(draft / "labels", graph.labels[order])
        for split, nodes in zip(SPLITS, node_splits, strict=True):
            np.save(draft / f"{split}_nodes", renumbered[nodes])
        for name, array in _topology(graph, adjacency, members, renumbered, data):
            np.save(draft / name, array)
        manifest = Manifest(
            fingerprint=source.fingerprint,
            settings=source.settings,
            num_nodes=graph.num_nodes,
            num_edges=len(graph.edges),
            bounds=[0, *np.bincount(part, minlength=parts).cumsum().tolist()],
            cut_edges=int((part[graph.edges[:, 0]] != part[graph.edges[:, 1]]).sum()),
            training_nodes=np.bincount(part[training], minlength=parts).tolist(),
            classes=list(graph.classes),
            edge_classes=list(arcs.classes),
            directed=arcs.directed,
            oriented=arcs.oriented,
            notes=list(graph.notes),
            embedding_notes=[*graph.simplified, *notes],
            file_sizes={file.name: file.stat().st_size for file in sorted(draft.iterdir())},
        )
        STORE.write_json(draft / MANIFEST, dataclasses.asdict(manifest))


def _member_codes(graph: Graph) -> np.ndarray:
    if graph.graphs is None:
        return np.zeros(graph.num_nodes, np.int64)
    codes: np.ndarray = graph.graphs.dictionary_encode("encode").indices.to_numpy()
    return codes


def _write_ids(graph: Graph, order: np.ndarray, folder: Path) -> None:
    columns = {"id": graph.ids.take(order), "source_row": order}
    if graph.graphs is not None:
        columns["graph"] = graph.graphs.take(order)
    pq.write_table(pa.table(columns), folder / NODES)


def _topology(
    graph: Graph, adjacency: Adjacency, members: Members, renumbered: np.ndarray, data: DataConfig
) -> Iterator[tuple[str, np.ndarray]]:
    edges, non_edges = splits.split_edges(graph.edges, adjacency, members, data)
    for split, pairs in zip(SPLITS, edges, strict=True):
        yield f"{split}_edges", renumbered[pairs]
    for split, pairs in zip(SPLITS[1:], non_edges, strict=True):
        yield f"{split}_non_edges", renumbered[pairs]
    for name, pairs in (("all", graph.edges), ("train", edges[TRAIN])):
        indptr, indices = Adjacency.of(renumbered[pairs], graph.num_nodes)
        yield f"{name}_indptr", indptr
        yield f"{name}_indices", indices
    yield "member_nodes", renumbered[members.nodes]
    yield "member_bounds", members.bounds
