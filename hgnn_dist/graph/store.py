"""A partitioned graph on disk, opened by memory mapping. docs/formats.md lists its files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.block import Features
from hgnn_dist.errors import InputError
from hgnn_dist.formats import STORE
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.features import gatherer
from hgnn_dist.graph.negatives import Members
from hgnn_dist.graph.source import MANIFEST

NODES = "ids.parquet"


@dataclass(frozen=True)
class Manifest:
    fingerprint: str  # of the source's content and of `settings`
    settings: dict[str, Any]  # the data.* keys that shaped the store
    num_nodes: int
    num_edges: int
    bounds: list[int]  # partition p holds the nodes bounds[p] <= node < bounds[p + 1]
    cut_edges: int
    training_nodes: list[int]  # per partition
    classes: list[int | str]
    edge_classes: list[int | str]
    directed: bool  # according to the source's format
    oriented: bool
    notes: list[str]
    embedding_notes: list[str]  # those that do not concern matching
    file_sizes: dict[str, int]

    @property
    def parts(self) -> int:
        return len(self.bounds) - 1


class Store:
    """Nodes are renumbered so that each partition is a range. `nodes()` maps them back."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        try:
            self.manifest = Manifest(**STORE.read_json(path / MANIFEST))
        except TypeError:
            raise InputError(f"{path / MANIFEST} is damaged. Partition the source again.") from None
        for name, size in self.manifest.file_sizes.items():
            if not (path / name).is_file() or (path / name).stat().st_size != size:
                raise InputError(
                    f"{path / name} is missing or damaged. Partition the source again."
                )

    def array(self, name: str) -> np.ndarray:
        file = self.path / f"{name}.npy"
        try:
            return np.asarray(np.load(file, mmap_mode="r"))
        except (OSError, ValueError) as error:
            raise InputError(f"{file} cannot be read: {error}") from None

    def adjacency(self, edges: str) -> Adjacency:
        """Of `all` edges, or of the `train` edges of link prediction."""
        return Adjacency(self.array(f"{edges}_indptr"), self.array(f"{edges}_indices"))

    def members(self) -> Members:
        return Members(self.array("member_nodes"), self.array("member_bounds"))

    def nodes(self) -> pa.Table:
        """A row per node: the user's `id`, its `source_row`, and its `graph` if it has one."""
        return pq.read_table(self.path / NODES)

    def source_rows(self) -> np.ndarray:
        """Each node's position in the source."""
        rows: np.ndarray = pq.read_table(self.path / NODES, columns=["source_row"])[0].to_numpy()
        return rows

    def summary(self, directed: bool | str = "auto") -> dict[str, Any]:
        """What a run records of its data."""
        fields = ("fingerprint", "classes", "edge_classes", "directed")
        summary = {field: getattr(self.manifest, field) for field in fields}
        return summary if directed == "auto" else summary | {"directed": directed}

    @cached_property
    def features(self) -> Callable[[np.ndarray], Features]:
        return gatherer(self.array, sparse="features.npy" not in self.manifest.file_sizes)

    def worker_bounds(self, workers: int) -> np.ndarray:
        """Like `manifest.bounds`, with consecutive partitions dealt to each worker."""
        return np.array(self.manifest.bounds)[
            np.arange(workers + 1) * self.manifest.parts // workers
        ]
