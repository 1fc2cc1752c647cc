"""Sorting the arcs into buckets, with an entry at both ends of each. A self-loop has one.

The flag of an entry's code is set at the arc's destination.
"""

from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.partitioning.buckets.columns import Column, make_columns
from hgnn_dist.partitioning.buckets.edge_rows import Edges
from hgnn_dist.partitioning.buckets.lists import Buckets, codes_of, ends_of, write_lists
from hgnn_dist.partitioning.buckets.reading import Numbered
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch, taken


class Pairs(NamedTuple):
    """The P distinct pairs of a bucket's entries. An edge is two pairs, and a self-loop one.

    Attributes:
        rows: The entries' "code", and the values of their arcs.
        starts: [P] the first entry of each pair.
        nodes, neighbours: [P] its ends.
    """

    rows: Rows
    starts: np.ndarray
    nodes: np.ndarray
    neighbours: np.ndarray

    @classmethod
    def of(cls, rows: Rows) -> "Pairs":
        starts = np.flatnonzero(np.diff(rows["code"] >> 1, prepend=-1))
        return cls(rows, starts, *ends_of(rows["code"][starts]))

    def least(self, values: np.ndarray) -> np.ndarray:
        """Return for each pair the least of its entries' values."""
        return np.asarray(np.minimum.reduceat(values, self.starts))

    def of_entries(self, values: np.ndarray) -> np.ndarray:
        """Give each entry the value of its pair."""
        return values.repeat(np.diff(self.starts, append=len(self.rows["code"])))


class Entries(NamedTuple):
    """The sorted entries.

    Attributes:
        files: For each bucket, its "entries", and its "lists" as a `Level` has them.
        linked: [N] mask of the nodes that have an edge.
        edges, loops: The number of distinct edges, and of arcs that are self-loops.
    """

    buckets: Buckets
    files: Files
    linked: Column
    edges: int
    loops: int

    def pairs(self, b: int) -> Pairs:
        return Pairs.of(self.files.named("entries").read(b))


def sort_entries(scratch: Scratch, graph: Numbered) -> Entries:
    edges, count = graph.edges, graph.nodes.rows
    # A node also counts for the non-edges that it will draw.
    buckets = Buckets.balanced(list(graph.samples), count, scratch.size, count + edges.arcs // 4)
    sent, files = scratch.files(edges.chunks.total), scratch.files(buckets.total)
    scratch.run(_send, edges.chunks.total, edges, buckets, sent)
    edges.chunks.files.remove()
    made, found = make_columns(scratch, _sort, buckets.total, buckets, sent, files)
    sent.remove()
    pairs, loops = np.sum(found, 0).tolist()
    return Entries(buckets, files, made["linked"], pairs // 2, loops)


def _send(i: int, edges: Edges, buckets: Buckets, sent: Files) -> None:
    ends = edges.chunks.read(i, "ends")["ends"]
    codes = codes_of(ends, ends[:, ::-1])
    codes[:, 1] |= 1
    listed = np.flatnonzero(np.c_[np.ones(len(ends), bool), ends[:, 0] != ends[:, 1]])
    rows = {"code": codes.take(listed)} | taken(edges.values(i), listed >> 1)
    sent.send(i, rows, rows["code"], buckets.cuts)


def _sort(b: int, buckets: Buckets, sent: Files, files: Files) -> tuple[Rows, Any]:
    rows = sent.gather(b)
    if len(rows) > 1:  # the entries of a pair stay in the order of their arcs
        rows = taken(rows, (rows["code"] >> 1).argsort(kind="stable"))
    else:
        rows["code"].sort()
    files.named("entries").write(b, rows)
    pairs, span, owned = Pairs.of(rows), buckets.rows(b), buckets.owned(b)
    apart = pairs.nodes != pairs.neighbours
    lengths = np.bincount(pairs.nodes[apart] - span.start, minlength=span.stop - span.start)
    write_lists(files.named("lists"), b, lengths, pairs.neighbours[apart], None)
    linked = (lengths > 0) | buckets.is_of_hub(b)
    loops = np.count_nonzero(pairs.of_entries(~apart))
    return {"linked": linked[: owned.stop - owned.start]}, (int(apart.sum()), loops)
