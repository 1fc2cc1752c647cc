"""Fitting an encoding to a sample of the nodes, and applying it a chunk at a time."""

import copy
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import NO_COLUMN
from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.datasets.readers.features import with_features
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.apply import apply_encoding
from hgnn_dist.encoding.categories import MAX_LEVELS
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.encode import described, encode_features
from hgnn_dist.encoding.fit import fit_encoding
from hgnn_dist.encoding.layout import check_version
from hgnn_dist.encoding.sample import sample_size
from hgnn_dist.graph.graph import TRAIN, ColumnUse, Graph
from hgnn_dist.graph.spool import SPARSE_BELOW, Spool
from hgnn_dist.partitioning.buckets.chunks import joined_notes
from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.labels import bare_graph
from hgnn_dist.partitioning.buckets.node_rows import Nodes
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch, joined, taken

MOST_WORDS = 2 * MAX_LEVELS  # of a column, that are counted beside the sample


class Features(NamedTuple):
    """The nodes' features, which are computed for a chunk when they are needed.

    Attributes:
        source: Its settings, and any run that it is read for.
        by_member: As in `NodeSplits`. Only the training graphs are then learnt from.
        rms: [F] as in the store. None if there are no features.
        notes, columns: As in `Graph`.
    """

    nodes: Nodes
    source: Source
    by_member: Column | None
    encoding: Encoding
    rms: np.ndarray | None = None
    sparse: bool = False
    notes: tuple[str, ...] = ()
    columns: tuple[ColumnUse, ...] = ()

    def encoded(self, i: int) -> tuple[np.ndarray | Spool | None, pa.Array | None, list[str]]:
        """Return a chunk's features, its text, and notes."""
        chunks = self.nodes.chunks
        graph = self.graph(chunks.read(i, "features"), chunks.at(i).start, as_written=True)
        graph = replace(graph, ids=chunks.read(i, "ids")["id"])
        features, notes = apply_encoding(self.encoding, Columns(graph), self.source)
        return features, graph.text, notes

    def graph(self, rows: Rows, start: int, as_written: bool) -> Graph:
        """Return a graph of some nodes alone, with their feature columns."""
        reader = copy.copy(self.nodes.reader)
        table = replace(self.nodes.head, columns={}, start=start)
        reader.words = {role: [rows[role]] for role in reader.words}
        reader.rows = len(next(iter(rows.values())))
        packed = np.require(rows.get("packed", np.empty((reader.rows, 0), np.float32)), None, "W")
        table, fields = with_features(table, *reader.finish(packed, table, as_written))
        if self.source.data.columns.text == (NO_COLUMN,):
            fields.pop("text", None)
        return bare_graph(pa.nulls(reader.rows), columns=table.uses(), **fields)

    def visible(self, i: int) -> np.ndarray:
        at = self.nodes.chunks.at(i)
        return self.by_member[at] == TRAIN if self.by_member else np.ones(at.stop - at.start, bool)


def encode(
    scratch: Scratch, nodes: Nodes | None, source: Source, by_member: Column | None
) -> tuple[Features | None, Encoding]:
    """Find the encoding and what a store records of it. None if no column is a feature or text."""
    if not (nodes and nodes.reader.roles):  # which a run that has features may refuse
        return None, encode_features(bare_graph(pa.nulls(1)), source, np.ones(1, bool))[1]
    scratch.step("encoding the features")
    source = copy.copy(source)
    source.run_on_workers = source.open_tasks = source.remote = None
    features, count = Features(nodes, source, by_member, []), nodes.chunks.total
    files, reader = scratch.files(count), nodes.reader
    width = max(len(reader.singles), *(it or 0 for it in reader.widths.values()), 1)
    scratch.run(_sample, count, features, sample_size(width) / nodes.chunks.rows, files)
    ((encoding, notes, columns),) = scratch.run(_fit, 1, features, files)
    check_version(encoding)
    features = features._replace(encoding=encoding, columns=columns)
    squares, non_zeros, visible, more = zip(*scratch.run(_measure, count, features), strict=True)
    features = features._replace(notes=(*notes, *joined_notes(it for some in more for it in some)))
    if squares[0] is None:
        return features, encoding
    sparse = sum(non_zeros) < SPARSE_BELOW * nodes.chunks.rows * len(squares[0])
    return features._replace(rms=np.sqrt(sum(squares) / sum(visible)), sparse=sparse), encoding


def _sample(i: int, features: Features, share: float, files: Files) -> None:
    """Write a share of a chunk's rows, and the extremes and commonest words of them all."""
    rows, visible = features.nodes.chunks.read(i, "features"), features.visible(i)
    chosen = np.random.default_rng(i).random(len(visible)) < share
    chosen[visible.argmax()] |= i == 0 or features.by_member is not None
    files.write(i, taken(rows | {"visible": visible}, np.flatnonzero(chosen)))
    rows = taken(rows, np.flatnonzero(visible))
    if (packed := rows.pop("packed", None)) is not None:
        files.named("extremes").write(i, {"packed": _extremes(packed, features.nodes)})
    for number, cells in enumerate(rows.values()):
        words, counts = pc.value_counts(cells).flatten()
        commonest = np.argsort(-counts.to_numpy(), kind="stable")[:MOST_WORDS]
        files.named(f"words{number}").write(i, taken({"word": words, "count": counts}, commonest))


def _extremes(packed: np.ndarray, nodes: Nodes) -> np.ndarray:
    """Return three rows with each column's least value, its greatest, and a gap if it has any."""
    if not len(packed):
        return packed
    cut, halves = 2 * len(nodes.reader.singles), []
    for values in (packed[:, :cut].copy().view(np.float64), packed[:, cut:]):
        extremes = np.stack([np.fmin.reduce(values), np.fmax.reduce(values), values.min(0)])
        halves.append(extremes.view(np.float32))
    return np.hstack(halves)


def _fit(_: int, features: Features, files: Files) -> tuple[Encoding, Any, Any]:
    rows, source = files.gather(0), features.source
    sampled = visible = rows.pop("visible")
    if len(visible) < features.nodes.chunks.rows:
        rows = joined([rows, beside := _beside_sample(rows, features.nodes, files)])
        more = np.ones(len(next(iter(beside.values()))), bool)
        sampled, visible = np.r_[visible, ~more], np.r_[visible, more]
    graph, encoding = features.graph(rows, 0, as_written=False), source.reading.encoding
    if encoding is None:
        data = source.reading.settings(source.data)
        encoding, notes = fit_encoding(Columns(graph), data, visible, sampled=sampled)
        graph = described(graph, encoding, notes)
    return encoding, graph.notes, graph.columns


def _beside_sample(sample: Rows, nodes: Nodes, files: Files) -> Rows:
    """Make up rows with what a sample would miss: the extremes, and the rarer categories."""
    cells: Rows = {}
    for number, role in enumerate(nodes.reader.words):
        counts: Counter[str | None] = Counter()
        for rows in files.named(f"words{number}").each(0):
            counts.update(
                dict(zip(rows["word"].to_pylist(), rows["count"].to_pylist(), strict=True))
            )
            counts = Counter(dict(counts.most_common(8 * MOST_WORDS)))
        cells[role] = pa.array([it for it, _ in counts.most_common(MOST_WORDS)], sample[role].type)
    if "packed" in sample:
        cells["packed"] = sample["packed"][:0]
        for rows in files.named("extremes").each(0):
            cells["packed"] = _extremes(np.r_[cells["packed"], rows["packed"]], nodes)
    count = max(map(len, cells.values()))
    # A shorter column is filled up with its first cell, which is its commonest word.
    return {
        name: taken({name: it}, np.where(np.arange(count) < len(it), np.arange(count), 0))[name]
        for name, it in cells.items()
    }


def _measure(i: int, features: Features) -> tuple[np.ndarray | None, int, int, list[str]]:
    (matrix, _, notes), visible = features.encoded(i), features.visible(i)
    if matrix is None:
        return None, 0, 0, notes
    squares, non_zeros = np.zeros(matrix.shape[1]), 0
    for at in row_slices(matrix):
        rows = matrix[at]
        squares += np.square(rows[visible[at]], dtype=np.float64).sum(0)
        non_zeros += int(np.count_nonzero(rows))
    return squares, non_zeros, int(visible.sum()), notes
