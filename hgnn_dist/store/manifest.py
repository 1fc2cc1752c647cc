"""What a store records of itself."""

import dataclasses
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The content of `store.json`. Give a new attribute a default, so that older stores open.

    Attributes:
        fingerprint: A hash of the source's content and of `settings`.
        settings: The `data.*` keys that the store was made with.
        partitioner: The method that was used, "metis", "stream" or "buckets".
        bounds: Partition p holds the nodes from `bounds[p]` up to `bounds[p + 1]`.
        cut_edges: The number of edges whose ends lie in different partitions.
        training_nodes: The number of training nodes in each partition.
        sizes: The number of rows of each field of items. Read it with `Store.count`.
        classes, edge_classes: The user's node labels and edge labels, sorted.
        several_labels: Whether any node has more than one label.
        directed, oriented: As in `Arcs`.
        notes: What the reader assumed or ignored.
        embedding_notes: Further notes, which do not apply to matching.
        file_sizes: The size in bytes of each file, by folder and then by name.
        checksums: Likewise the CRC-32 of each. The first release recorded none.
        encoding: How the source's columns became features, as JSON. Empty if they are as given.
        reader_version: 1 if the source was read as the first release did, and otherwise 2.
        type_names, sides, separate_ids, columns: As in `Graph`.
        hierarchy: As in `Arcs`.
        marked_edges: Whether the source's split or its times say which edges are held out.
        marked_nodes: Whether the source says which nodes are.
    """

    fingerprint: str
    settings: dict[str, Any]
    partitioner: str
    num_nodes: int
    num_edges: int
    num_features: int
    bounds: list[int]
    cut_edges: int
    training_nodes: list[int]
    sizes: dict[str, int]
    classes: list[int | str]
    several_labels: bool
    edge_classes: list[int | str]
    directed: bool
    oriented: bool
    notes: list[str]
    embedding_notes: list[str]
    file_sizes: dict[str, dict[str, int]]
    encoding: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    reader_version: int = 1
    type_names: list[str] = dataclasses.field(default_factory=list)
    sides: list[int] | None = None
    separate_ids: bool = False
    hierarchy: bool = False
    marked_edges: bool = False
    marked_nodes: bool = False
    columns: list[list[str]] = dataclasses.field(default_factory=list)
    checksums: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)

    @property
    def parts(self) -> int:
        return len(self.bounds) - 1

    @property
    def reconstruct(self) -> bool:
        return bool(self.settings["data.reconstruct"])

    @property
    def by_graph(self) -> bool:
        return bool(self.settings["data.split_by"] == "graph")

    def other_side(self, types: np.ndarray) -> np.ndarray:
        """Return the type that nodes of these types link to in a bipartite graph, or -1."""
        assert self.sides
        src, dst = self.sides
        return np.select([types == src, types == dst], [dst, src], -1)

    @property
    def edge_cut(self) -> float:
        return self.cut_edges / max(self.num_edges, 1)
