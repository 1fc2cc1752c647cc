"""The in-memory graph that every reader and generator returns."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.spool import Spool

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
MISSING = -1  # the code of a node with no label, or in no split


class Arcs(NamedTuple):
    """Edges as the source lists them, with direction, labels, loops and repeats. For matching."""

    ends: np.ndarray  # [A, 2] integer (source, destination)
    labels: np.ndarray | None = None  # [A] positions in `classes`, or MISSING
    classes: tuple[int | str, ...] = ()  # the user's own edge labels, sorted
    directed: bool = False  # whether the format itself says that direction matters
    oriented: bool = True  # False if the order of an edge's ends is an accident


@dataclass(frozen=True)
class Graph:
    """An undirected simple graph whose nodes are numbered 0..N-1 in the source's order."""

    ids: pa.Array  # [N] the user's own ids, integers or strings
    edges: np.ndarray  # [E, 2] int64, as `simple_edges` returns them
    features: np.ndarray | Spool | None = None  # [N, F] finite float32
    labels: np.ndarray | None = None  # [N] int64 positions in `classes`, or MISSING
    classes: tuple[int | str, ...] = ()  # the user's own labels, sorted
    # In place of `labels` if any node has several: [M, 2] sorted (node, position in `classes`)
    memberships: np.ndarray | None = None
    split: np.ndarray | None = None  # [N] int8: TRAIN, VAL, TEST or MISSING
    graphs: pa.Array | None = None  # [N] the user's name for the member graph of each node
    notes: tuple[str, ...] = ()  # what reading assumed or ignored, one sentence each
    arcs: Arcs | None = None  # None if the source has no more to tell than `edges`
    simplified: tuple[str, ...] = ()  # notes on what `edges` lacks of the source

    @classmethod
    def from_arcs(cls, ids: pa.Array, arcs: Arcs, **fields: Any) -> "Graph":
        edges, simplified = simple_edges(arcs.ends[:, 0], arcs.ends[:, 1], len(ids))
        return cls(ids, edges, arcs=arcs, simplified=simplified, **fields)

    @property
    def listed(self) -> Arcs:
        return self.arcs or Arcs(self.edges, oriented=False)

    @property
    def num_nodes(self) -> int:
        return len(self.ids)


def member_codes(graphs: pa.Array | None, num_nodes: int) -> np.ndarray:
    """Each node's member graph, numbered in order of appearance."""
    if graphs is None:
        return np.zeros(num_nodes, np.int32)
    codes: np.ndarray = graphs.dictionary_encode("encode").indices.to_numpy()
    return codes


def simple_edges(
    src: np.ndarray, dst: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the distinct pairs (low, high) in sorted order, and notes on what was left out."""
    low = np.minimum(src, dst).astype(np.int64)
    high = np.maximum(src, dst).astype(np.int64)
    proper = low != high
    keys = np.sort(low[proper] * num_nodes + high[proper])
    keys = keys[np.diff(keys, prepend=-1) > 0]  # np.unique hashes, which is many times slower
    loops = len(proper) - int(proper.sum())
    repeats = len(proper) - loops - len(keys)
    notes = []
    if loops:
        notes.append(f"Self-loops dropped: {loops:,}.")
    if repeats:
        notes.append(f"Repeated or reversed edges merged: {repeats:,}.")
    return np.stack(np.divmod(keys, max(num_nodes, 1)), axis=1), tuple(notes)
