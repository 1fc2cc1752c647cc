"""When to find links through an index, and the indexes of one worker's nodes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from enum import Enum, auto
from typing import Generic, TypeVar

import numpy as np
import torch

from hgnn_dist.evaluation.index import CellIndex, Probes
from hgnn_dist.evaluation.ranking import wanted_types
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.kernels.cpu.lanes import LANES
from hgnn_dist.nn.link_decoders import LinkModel
from hgnn_dist.store import fields
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.view import GraphView

Way = TypeVar("Way", bound=Hashable)
SAMPLE = 256  # queries on which an index is tuned
SCANNED_DISTANCES = {"cpu": 10**9, "cuda": 10**11}  # queries x nodes that need no index
# The nodes x width that one query gets through in milliseconds, in a scan and in every cell.
QUICK_SCAN, QUICK_CELLS = 1 << 18, 1 << 23


class Search(Enum):
    """How to find nearest nodes. Only TUNED may miss some."""

    SCAN = auto()
    EVERY_CELL = auto()
    TUNED = auto()

    @classmethod
    def choose(cls, queries: int, table: RowTable, device: str, repeated: bool) -> "Search":
        """Choose for a request of so many queries. If `repeated`, more requests will follow."""
        nodes = int(table.bounds[-1])
        # Building an index takes about as long as scanning for sqrt N queries.
        if queries**2 > nodes and queries * nodes > SCANNED_DISTANCES[device]:
            return cls.TUNED
        values = nodes * max(table.width, LANES)
        if not repeated or values <= QUICK_SCAN:
            return cls.SCAN
        return cls.EVERY_CELL if values <= QUICK_CELLS else cls.TUNED


class Indexes(ABC, Generic[Way]):
    """Each worker indexes its own rows on first use, one side of a bipartite graph at a time.

    A *way* says how a query's point is made from its node. Every worker must make the same calls.

    Attributes:
        limit: Only nodes at a lower separation are found.
        recall: What to tune for, if not the index's own default.
    """

    limit = np.inf
    recall: float | None = None

    def __init__(self, table: RowTable, graph: GraphView) -> None:
        self._table, self._graph = table, graph
        self._indexes: dict[int, CellIndex | None] = {}
        self._reaches: dict[tuple[int, Way], np.ndarray | None] = {}

    @property
    def _rows(self) -> np.ndarray:
        """Those of this worker's rows that can be found."""
        return np.arange(len(self._table.own))

    @abstractmethod
    def _aim(self, nodes: np.ndarray, way: Way) -> tuple[np.ndarray, float]:
        """Return `Probes.rows` and `Probes.curvature` for [Q] nodes."""

    def _has_answers(self, probes: Probes) -> np.ndarray:
        """Mask the queries that are worth a search."""
        return np.ones(len(probes.own), bool)

    def nearest(
        self, queries: np.ndarray, way: Way, excluded: Ragged, top: int, tuned: bool
    ) -> np.ndarray:
        """Do as `Scorer.nearest` does, for [Q] nodes. Unless `tuned`, scan every cell."""
        shape, wants = (len(queries), top), wanted_types(self._graph, queries)
        values, nodes = np.full(shape, np.inf), np.zeros(shape, np.int64)
        probes = Probes(*self._aim(queries, way), queries, excluded)
        for side in np.unique(wants).tolist():
            reaches = self._tuned(side, way) if tuned else None
            if index := self._index(side):
                rows = np.flatnonzero((wants == side) & self._has_answers(probes))
                values[rows], nodes[rows] = index.search(probes.take(rows), top, reaches)
        parts = self._graph.group.all_gather_object((values, nodes))
        values, nodes = (np.concatenate(it, axis=1) for it in zip(*parts, strict=True))
        best = np.argsort(values, axis=1, kind="stable")[:, :top]
        return np.take_along_axis(np.where(values < self.limit, nodes, -1), best, 1)

    def _index(self, side: int) -> CellIndex | None:
        if side not in self._indexes:
            own, first, chosen = self._table.own, self._table.nodes.start, self._rows
            if self._graph.store.manifest.sides:
                chosen = chosen[self._graph.local(fields.NODE_TYPE)[chosen] == side]
            self._indexes[side] = CellIndex(own, chosen, first) if len(chosen) else None
        return self._indexes[side]

    def _tuned(self, side: int, way: Way) -> np.ndarray | None:
        """Tune on nodes that ask for this side, which are drawn from every worker."""
        if (side, way) not in self._reaches:
            graph, own = self._graph, self._rows + self._table.nodes.start
            own = own[wanted_types(graph, own) == side]
            share = math.ceil(
                SAMPLE * len(own) / max(sum(graph.group.all_gather_object(len(own))), 1)
            )
            drawn = np.random.default_rng(0).choice(own, min(share, len(own)), replace=False)
            nodes = np.concatenate(graph.group.all_gather_object(drawn))
            sample = Probes(*self._aim(nodes, way), nodes, Ragged.of(0 * nodes, nodes[:0]))
            index, rows = self._index(side), np.flatnonzero(self._has_answers(sample))
            reaches = index.tune(sample.take(rows), self.recall) if index and len(rows) else None
            self._reaches[side, way] = reaches
        return self._reaches[side, way]


class ModelIndexes(Indexes[int]):
    """Of a model's embeddings. A way is a relation."""

    def __init__(self, model: LinkModel, table: RowTable, graph: GraphView) -> None:
        super().__init__(table, graph)
        self._model = model

    def _aim(self, nodes: np.ndarray, way: int) -> tuple[np.ndarray, float]:
        rows = self._table.take(nodes).to(self._graph.group.device)
        points = self._model.move(rows, torch.full((len(rows),), way, device=rows.device))
        return points.cpu().numpy(), float(self._model.manifold(way).curvature or 0)
