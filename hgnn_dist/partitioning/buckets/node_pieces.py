"""What a chunk of nodes gives the store: ids, labels, features, splits and the lists' offsets."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.graph.graph import MISSING, SPLITS, TRAIN
from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.edge_pieces import Lengths
from hgnn_dist.partitioning.buckets.features import Features
from hgnn_dist.partitioning.buckets.labels import Labels
from hgnn_dist.partitioning.buckets.members import graph_type
from hgnn_dist.partitioning.buckets.pieces import Job, Layout, Pieces, of_pieces
from hgnn_dist.partitioning.buckets.reading import Numbered
from hgnn_dist.partitioning.buckets.scratch import Files, Scratch
from hgnn_dist.store import fields
from hgnn_dist.store.entries import packed_entries
from hgnn_dist.store.store import IDS_FILE, TEXT_FILE


class NodeData(NamedTuple):
    """All that the tasks need.

    Attributes:
        splits, keys: [N] each node's.
        places: [N + 1] the number of training nodes before each.
    """

    graph: Numbered
    labels: Labels | None
    features: Features | None
    splits: Column
    places: Column
    keys: Column
    lengths: Lengths
    layout: Layout


def node_pieces(scratch: Scratch, data: NodeData) -> tuple[list[Job], dict[str, int], list[int]]:
    """Return the files to join, each file's rows, and each partition's training nodes."""
    count = data.graph.nodes.total
    files = scratch.files(count)
    found, training = zip(*scratch.run(_write, count, data, files), strict=True)
    rows = {name: sum(it[name] for it in found) for name in found[0]}
    parts = range(len(data.layout.bounds) - 1)
    jobs = [of_pieces(files, name, part) for part in parts for name in rows]
    return jobs, rows, np.sum(training, 0).tolist()


def _write(i: int, data: NodeData, files: Files) -> tuple[dict[str, int], np.ndarray]:
    graph, pieces = data.graph, Pieces(files, i, data.layout)
    at, given = graph.nodes.at(i), graph.nodes.read(i, "ids")
    nodes, splits = data.layout.numbers[at], data.splits[at]
    ids = {"id": given["id"].cast(graph.id_type), "source_row": np.arange(at.start, at.stop)}
    if kind := graph_type(graph):
        ids["graph"] = given["graph"].cast(kind)
    pieces.add(IDS_FILE, nodes, ids)
    pieces.add_field(fields.KEYS, nodes, data.keys[at])
    if graph.types:
        pieces.add_field(fields.NODE_TYPE, nodes, graph.types[at])
    for code, name in enumerate(SPLITS):
        pieces.add_field(fields.NODES[name], nodes[splits == code], nodes[splits == code, None])
    training = nodes[splits == TRAIN]
    pieces.add_field(
        fields.POSITIONS[fields.NODES["train"]], training, data.places[at][splits == TRAIN]
    )
    for name in data.lengths.columns:
        pieces.add_lengths(fields.DECLARED[name], nodes, data.lengths.of(name, at))
    for edges, field in fields.DEGREES.items():
        pieces.add_field(field, nodes, data.lengths.of(fields.NEIGHBOURS[edges], at))
    if data.labels:
        _add_labels(pieces, nodes, data.labels, graph, i)
    if data.features:
        _add_features(pieces, nodes, data.features, i)
    return pieces.rows, np.diff(np.sort(training).searchsorted(data.layout.bounds))


def _add_labels(pieces: Pieces, nodes: np.ndarray, labels: Labels, graph: Numbered, i: int) -> None:
    if labels.values:
        pieces.add_field(fields.VALUES, nodes, labels.values[graph.nodes.at(i)])
        return
    rows = graph.nodes.read(i, "memberships")
    owners, codes = rows["node"], labels.classes.encode(rows["label"])
    if labels.several:  # whose order, and even whose number, the classes of other chunks may change
        owners, codes = np.divmod(np.unique(owners.astype(np.int64) << 32 | codes), 2**32)
        pieces.add_lengths(fields.LABELS, nodes, np.bincount(owners, minlength=len(nodes)))
        pieces.add_field(fields.LABELS, nodes[owners], codes)
    else:
        single = np.full(len(nodes), MISSING, np.int32)
        single[owners] = codes
        pieces.add_field(fields.LABELS, nodes, single)


def _add_features(pieces: Pieces, nodes: np.ndarray, features: Features, i: int) -> None:
    matrix, text, _ = features.encoded(i)
    if text is not None:
        pieces.add(TEXT_FILE, nodes, {"text": text})
    if matrix is None:
        return
    chunks = (matrix[at] for at in row_slices(matrix))
    if features.sparse:
        found = [(np.count_nonzero(it, axis=1), packed_entries(it)) for it in chunks]
        lengths, entries = map(np.concatenate, zip(*found, strict=True))
        del found
        pieces.add_lengths(fields.FEATURES, nodes, lengths)
        pieces.add_field(fields.FEATURES, nodes.repeat(lengths), entries)
    else:
        pieces.add_field(fields.FEATURES, nodes, np.concatenate(list(chunks), dtype=np.float32))
