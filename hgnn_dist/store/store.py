"""A partitioned graph on disk, opened by memory mapping. docs/formats.md lists its files."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.rows import Ragged, Rows, find_in, take
from hgnn_dist.io.formats import MANIFEST, STORE
from hgnn_dist.store.fields import (
    DECLARED,
    EDGE_ATTRIBUTES,
    LISTS_OF,
    NEIGHBOURS,
    NODE_TYPE,
    TYPE_BOUNDS,
    Field,
    data_file,
    indptr_file,
)

IDS_FILE = "ids.parquet"
TEXT_FILE = "text.parquet"
COMMON = "common"


def part_name(index: int) -> str:
    return f"part-{index:04d}"


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The content of `store.json`. Give a new attribute a default, so that older stores open.

    Attributes:
        fingerprint: A hash of the source's content and of `settings`.
        settings: The `data.*` keys that the store was made with.
        partitioner: The method that was used, "metis" or "stream".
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


class Folder:
    """The arrays of one partition, or of `common/`. Each is mapped when it is first read.

    Raises:
        InputError: If a required field is absent, or a file does not have its recorded size.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self._sizes = path, manifest.file_sizes[path.name]
        self.mapped: dict[str, np.ndarray] = {}
        here = [f for f in DECLARED.values() if (f.per == "store") == (path.name == COMMON)]
        for name in [*self._sizes, *(data_file(field) for field in here if not field.optional)]:
            file = path / name
            if not file.is_file() or file.stat().st_size != self._sizes.get(name):
                raise InputError(f"{file} is missing or damaged. Partition the source again.")

    def array(self, field: Field) -> np.ndarray:
        """Return a field's values, read-only. If its rows differ in length, they are joined."""
        return self._map(data_file(field))

    def rows(self, field: Field) -> Rows:
        """Return a field's rows, read-only: a `Ragged` if they differ in length."""
        lists = LISTS_OF.get(field, field)
        if indptr_file(lists) in self._sizes:
            return Ragged(self._map(indptr_file(lists)), self.array(field))
        return self.array(field)

    def nodes(self, columns: list[str] | None = None) -> pa.Table:
        """Return a row per node: the user's `id`, its `source_row`, and its `graph` if any."""
        return pq.read_table(self.path / IDS_FILE, columns=columns)

    def _map(self, name: str) -> np.ndarray:
        if name not in self.mapped:
            try:
                self.mapped[name] = np.asarray(np.load(self.path / name, mmap_mode="r"))
            except (OSError, ValueError) as error:
                raise InputError(f"{self.path / name} cannot be read: {error}") from None
        return self.mapped[name]


class Store:
    """A partitioned graph in a folder. Nodes are renumbered so that each partition is a range.

    A partition is opened only when it is used, so a host need not have them all. `array`, `rows`,
    `adjacency`, `nodes`, `text` and `source_rows` read every partition; training uses a
    `GraphView`.

    Attributes:
        path: The store's folder.
        manifest: Its counts and settings.
        common: The arrays that belong to no partition.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        try:
            self.manifest = Manifest(**STORE.read_json(path / MANIFEST))
            self.common = Folder(self.path / COMMON, self.manifest)
        except (TypeError, KeyError):
            raise InputError(f"{path / MANIFEST} is damaged. Partition the source again.") from None
        self._parts: dict[int, Folder] = {}

    def has(self, field: Field) -> bool:
        """Return whether the store holds this field. No partition is opened."""
        return any(data_file(field) in self.manifest.file_sizes[f] for f in (COMMON, part_name(0)))

    def attributes(self, edges: str = "all") -> dict[str, Field]:
        """Return the fields that can fill the optional attributes of a `Block`, by their name."""
        known = EDGE_ATTRIBUTES[edges] | {"node_type": NODE_TYPE}
        return {name: field for name, field in known.items() if self.has(field)}

    def count(self, field: Field) -> int:
        """Return the number of items in a field, over all partitions. It is 0 if it is absent."""
        return self.manifest.sizes[field] if self.has(field) else 0

    def count_type(self, node_type: int) -> int:
        """Return the number of a bipartite graph's nodes that have this type."""
        sizes = np.diff(self.common.array(TYPE_BOUNDS))
        return int(sizes[node_type :: len(self.manifest.type_names)].sum())

    def part(self, index: int) -> Folder:
        """Return a partition, checking its files the first time."""
        if index not in self._parts:
            self._parts[index] = Folder(self.path / part_name(index), self.manifest)
        return self._parts[index]

    def all_parts(self) -> list[Folder]:
        return [self.part(index) for index in range(self.manifest.parts)]

    def first_parts(self, workers: int) -> np.ndarray:
        """Return [workers + 1] numbers. Rank r owns the partitions from entry r up to the next."""
        return np.arange(workers + 1) * self.manifest.parts // workers

    def worker_bounds(self, workers: int) -> np.ndarray:
        """Return [workers + 1] numbers. Rank r owns the nodes from entry r up to the next."""
        return np.array(self.manifest.bounds)[self.first_parts(workers)]

    def nodes_of(self, rank: int, workers: int) -> range:
        """Return the nodes that a rank owns."""
        return range(*self.worker_bounds(workers)[rank : rank + 2].tolist())

    def bytes_mapped(self) -> int:
        folders = self.common, *self._parts.values()
        return sum(array.nbytes for folder in folders for array in folder.mapped.values())

    def array(self, field: Field) -> np.ndarray:
        """Return a field's values, concatenated over all partitions."""
        return np.concatenate([part.array(field) for part in self.all_parts()])

    def rows(self, field: Field) -> Rows:
        """Return a per-node field's row for every node."""
        find = find_in([p.rows(field) for p in self.all_parts()], np.array(self.manifest.bounds))
        return take(find, np.arange(self.manifest.num_nodes))

    def adjacency(self, edges: str) -> Adjacency:
        """Return the neighbour lists over "all" edges, or the "train" edges of link prediction."""
        return Adjacency(*self.rows(NEIGHBOURS[edges]))

    def nodes(self, columns: list[str] | None = None) -> pa.Table:
        """Return `Folder.nodes`, concatenated over all partitions."""
        return pa.concat_tables(part.nodes(columns) for part in self.all_parts())

    def text(self, parts: list[Folder] | None = None) -> pa.Array | None:
        """Return the text of each node, or of those in `parts`. None if the source has none."""
        if TEXT_FILE not in self.manifest.file_sizes[part_name(0)]:
            return None
        tables = (pq.read_table(part.path / TEXT_FILE) for part in parts or self.all_parts())
        return pa.concat_tables(tables)[0].combine_chunks()

    def source_rows(self) -> np.ndarray:
        """Return the [N] position of each node in the source."""
        return np.asarray(self.nodes(["source_row"])[0].to_numpy())
