"""The in-memory graph that every reader and generator returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.spool import Spool

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
MISSING = -1  # the code of a node with no label, or in no split
MERGED = "Repeated or reversed edges merged"  # the start of a note
NODE_TEXT = "the nodes' text"  # the name of `Graph.text` among feature columns


class Arcs(NamedTuple):
    """Edges as the source lists them, with direction, attributes, loops and repeats.

    Attributes:
        ends: [A, 2] integer source and destination of each arc.
        labels: [A] each edge's type, as a position in `classes`, or MISSING.
        classes: The user's edge labels, sorted.
        directed: Whether the file format itself says that direction matters.
        oriented: False if the order of an edge's two ends means nothing.
        weights: [A] finite float32.
        times: [A] float64, NaN where unknown. A date is seconds since 1970 in UTC.
        split: [A] int8: TRAIN, VAL, TEST or MISSING.
        hierarchy: Whether the source says that each arc leads from a child to its parent.
    """

    ends: np.ndarray
    labels: np.ndarray | None = None
    classes: tuple[int | str, ...] = ()
    directed: bool = False
    oriented: bool = True
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    split: np.ndarray | None = None
    hierarchy: bool = False

    def take(self, rows: np.ndarray) -> "Arcs":
        """Keep the arcs in a mask, or at the given positions, with their attributes."""
        return Arcs._make(it[rows] if isinstance(it, np.ndarray) else it for it in self)


class ColumnUse(NamedTuple):
    """What a column of the user's file was read as, such as "weight" or "ignored"."""

    file: str
    name: str
    use: str


class FeatureColumn(NamedTuple):
    """A column of nodes that is to become features.

    Attributes:
        name: The user's name for it, or NODE_TEXT.
        kind: "number", "list", "date", "category" or "text".
        span: The place of a number in `FeatureTable.numbers`, or of a list in `FeatureTable.lists`.
        cells: [N] strings or nulls, for the other kinds.
        forced: Whether the user gave the kind, which is otherwise told from the cells.
    """

    name: str
    kind: str
    span: slice | None = None
    cells: pa.Array | None = None
    forced: bool = False


class FeatureTable(NamedTuple):
    """The feature columns of a table of nodes, as they were read and before they are encoded.

    Attributes:
        columns: In the order of the features.
        numbers: [N, C] float64, with NaN in the gaps.
        lists: [N, W] finite float32.
        clean: Whether `numbers` has no gap and fits in float32.
        where: Returns a row's place for a message, such as "nodes.csv, line 7".
        decimal_comma: Whether the single numbers were written with one.
    """

    columns: tuple[FeatureColumn, ...]
    numbers: np.ndarray | Spool
    lists: np.ndarray | Spool
    clean: bool
    where: Callable[[int], str]
    decimal_comma: bool = False


@dataclass(frozen=True)
class Graph:
    """An undirected simple graph whose nodes are numbered 0..N-1 in the source's order.

    Attributes:
        ids: [N] the user's node ids, integers or strings. Two types of node may share an id.
        edges: [E, 2] int64, as `simple_edges` returns them.
        features: [N, F] finite float32. Until `encode_features`, only what was given as numbers.
        labels: [N] int64 positions in `classes`, or MISSING.
        classes: The user's node labels, sorted.
        memberships: [M, 2] sorted pairs of a node and a position in `classes`. It replaces
            `labels` if any node has several.
        values: [N] float64, NaN where unknown. It replaces `labels` if they are read as numbers.
        split: [N] int8: TRAIN, VAL, TEST or MISSING.
        graphs: [N] the user's name for each node's member graph, if the source holds many graphs.
        notes: What the reader assumed or ignored, one sentence each.
        arcs: The edges as the source lists them, or None if that adds nothing to `edges`.
        simplified: Notes on the self-loops and repeats that `edges` leaves out.
        node_types: [N] int32 positions in `type_names`.
        type_names: The user's names for the types of node.
        sides: In a bipartite graph, the types of every arc's source and of its destination.
        text: [N] each node's name or description, or null.
        columns: How each named column of the source was used.
        feature_table: The feature columns, unless `features` says all about them.
        features_from_text: Whether the reader made `features` from `text`.
    """

    ids: pa.Array
    edges: np.ndarray
    features: np.ndarray | Spool | None = None
    labels: np.ndarray | None = None
    classes: tuple[int | str, ...] = ()
    memberships: np.ndarray | None = None
    split: np.ndarray | None = None
    graphs: pa.Array | None = None
    notes: tuple[str, ...] = ()
    arcs: Arcs | None = None
    simplified: tuple[str, ...] = ()
    node_types: np.ndarray | None = None
    type_names: tuple[str, ...] = ()
    sides: tuple[int, int] | None = None
    text: pa.Array | None = None
    columns: tuple[ColumnUse, ...] = ()
    feature_table: FeatureTable | None = None
    features_from_text: bool = False
    values: np.ndarray | None = None

    @classmethod
    def from_arcs(cls, ids: pa.Array, arcs: Arcs, **fields: Any) -> "Graph":
        """Build a graph whose `edges` are the simplified arcs. `fields` are other attributes."""
        edges, simplified = simple_edges(arcs.ends[:, 0], arcs.ends[:, 1], len(ids))
        return cls(ids, edges, arcs=arcs, simplified=simplified, **fields)

    @property
    def source_arcs(self) -> Arcs:
        """The source's arcs, or else `edges` as arcs without a direction."""
        return self.arcs or Arcs(self.edges, oriented=False)

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @property
    def separate_ids(self) -> bool:
        """Whether each type has its own ids, so that only a type and an id name a node."""
        if self.node_types is None:
            return False
        return self.sides is not None or len(self.ids.unique()) < self.num_nodes


def member_codes(graphs: pa.Array | None, num_nodes: int) -> np.ndarray:
    """Return the [N] number of each node's member graph, counted in order of appearance."""
    if graphs is None:
        return np.zeros(num_nodes, np.int32)
    return np.asarray(graphs.dictionary_encode("encode").indices.to_numpy())


def simple_edges(
    src: np.ndarray, dst: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Drop self-loops, and merge repeated and reversed edges.

    Args:
        src, dst: [A] node numbers, each below `num_nodes`.

    Returns:
        [E, 2] int64 sorted pairs with the lower node first, and notes on what was left out.
    """
    low = np.minimum(src, dst).astype(np.int64)
    high = np.maximum(src, dst).astype(np.int64)
    not_loop = low != high
    codes = np.sort(low[not_loop] * num_nodes + high[not_loop])
    codes = codes[np.diff(codes, prepend=-1) > 0]  # np.unique hashes, which is many times slower
    loops = len(not_loop) - int(not_loop.sum())
    repeats = len(not_loop) - loops - len(codes)
    return np.stack(np.divmod(codes, max(num_nodes, 1)), axis=1), left_out_notes(loops, repeats)


def left_out_notes(loops: int, repeats: int) -> tuple[str, ...]:
    """Return notes on the arcs that a simple graph leaves out."""
    left_out = {"Self-loops dropped": loops, MERGED: repeats}
    return tuple(f"{what}: {count:,}." for what, count in left_out.items() if count)
