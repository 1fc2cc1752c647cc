"""The in-memory graph that every reader and generator returns."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
MISSING = -1  # the code of a node with no label, or in no split


@dataclass(frozen=True)
class Graph:
    """An undirected simple graph whose nodes are numbered 0..N-1 in the source's order."""

    ids: pa.Array  # [N] the user's own ids, integers or strings
    edges: np.ndarray  # [E, 2] int64, as `simple_edges` returns them
    features: np.ndarray | None = None  # [N, F] finite float32
    labels: np.ndarray | None = None  # [N] int64 positions in `classes`, or MISSING
    classes: tuple[int | str, ...] = ()  # the user's own labels, sorted
    split: np.ndarray | None = None  # [N] int8: TRAIN, VAL, TEST or MISSING
    graphs: pa.Array | None = None  # [N] the user's name for the member graph of each node
    notes: tuple[str, ...] = ()  # what reading merged or dropped, one sentence each

    @property
    def num_nodes(self) -> int:
        return len(self.ids)


def simple_edges(
    src: np.ndarray, dst: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return the distinct pairs (low, high) in sorted order, and notes on what was left out."""
    low = np.minimum(src, dst).astype(np.int64)
    high = np.maximum(src, dst).astype(np.int64)
    proper = low != high
    keys = np.unique(low[proper] * num_nodes + high[proper])
    loops = len(proper) - int(proper.sum())
    repeats = len(proper) - loops - len(keys)
    notes = []
    if loops:
        notes.append(f"Self-loops dropped: {loops:,}.")
    if repeats:
        notes.append(f"Repeated or reversed edges merged: {repeats:,}.")
    return np.stack(np.divmod(keys, max(num_nodes, 1)), axis=1), tuple(notes)
