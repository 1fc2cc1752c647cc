"""A partitioned graph on disk, opened by memory mapping. docs/formats.md lists its files."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.rows import Ragged, Rows, find_in, take
from hgnn_dist.io.formats import MANIFEST, STORE
from hgnn_dist.io.holds import hold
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
from hgnn_dist.store.integrity import check_files, damaged
from hgnn_dist.store.manifest import Manifest
from hgnn_dist.store.soundness import is_sound

IDS_FILE = "ids.parquet"
TEXT_FILE = "text.parquet"
COMMON = "common"


def part_name(index: int) -> str:
    return f"part-{index:04d}"


class Folder:
    """The arrays of one partition, or of `common/`. Each is mapped when it is first read.

    Raises:
        InputError: If a required field is absent, or a file is damaged.
    """

    def __init__(self, path: Path, manifest: Manifest) -> None:
        self.path, self._sizes = path, manifest.file_sizes[path.name]
        self.mapped: dict[str, np.ndarray] = {}
        here = [f for f in DECLARED.values() if (f.per == "store") == (path.name == COMMON)]
        for name in [*self._sizes, *(data_file(field) for field in here if not field.optional)]:
            file = path / name
            if not file.is_file() or file.stat().st_size != self._sizes.get(name):
                raise damaged(file)
        # Offsets are judged against their values' length, so the values come first.
        files = [path / name for name in sorted(self._sizes)]
        total = sum(sum(sizes.values()) for sizes in manifest.file_sizes.values())
        checksums = manifest.checksums.get(path.name, {})
        check_files(files, checksums, total, partial(is_sound, manifest))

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
        hold(self.path / MANIFEST, self)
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
