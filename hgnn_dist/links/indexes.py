"""When to find links through an index, and the indexes of one worker's nodes."""

import math
from enum import Enum, auto

import numpy as np
import torch

from hgnn_dist.evaluation.index import CellIndex, Probes
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.kernels.cpu.lanes import LANES
from hgnn_dist.nn.link_decoders import LinkModel
from hgnn_dist.store import fields
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.view import GraphView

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


class Indexes:
    """Each worker indexes its own nodes on first use, one side of a bipartite graph at a time.

    Every worker must make the same calls.
    """

    def __init__(self, model: LinkModel, table: RowTable, graph: GraphView) -> None:
        self._model, self._table, self._graph = model, table, graph
        self._indexes: dict[int, CellIndex | None] = {}
        self._reaches: dict[tuple[int, int], np.ndarray | None] = {}

    def nearest(
        self, queries: np.ndarray, relation: int, excluded: Ragged, top: int, tuned: bool
    ) -> np.ndarray:
        """Do `Scorer.nearest` for [Q] nodes under one relation. Unless `tuned`, scan every cell."""
        shape, wants = (len(queries), top), self._wanted(queries)
        values, nodes = np.full(shape, np.inf), np.zeros(shape, np.int64)
        probes = self._probes(queries, relation, excluded)
        for side in np.unique(wants).tolist():
            reaches = self._tuned(side, relation) if tuned else None
            if index := self._index(side):
                rows = np.flatnonzero(wants == side)
                values[rows], nodes[rows] = index.search(probes.take(rows), top, reaches)
        parts = self._graph.group.all_gather_object((values, nodes))
        values, nodes = (np.concatenate(it, axis=1) for it in zip(*parts, strict=True))
        best = np.argsort(values, axis=1, kind="stable")[:, :top]
        return np.take_along_axis(np.where(values < np.inf, nodes, -1), best, 1)

    def _probes(self, nodes: np.ndarray, relation: int, excluded: Ragged) -> Probes:
        rows = self._table.take(nodes).to(self._graph.group.device)
        points = self._model.move(rows, torch.full((len(rows),), relation, device=rows.device))
        curvature = self._model.manifold(relation).curvature
        return Probes(points.cpu().numpy(), float(curvature or 0), nodes, excluded)

    def _wanted(self, nodes: np.ndarray) -> np.ndarray:
        """Return the type of node that each of [N] nodes can link to, or 0 if to any."""
        if not (manifest := self._graph.store.manifest).sides:
            return np.zeros(len(nodes), np.int64)
        return manifest.other_side(np.asarray(self._graph.take(fields.NODE_TYPE, nodes)))

    def _index(self, side: int) -> CellIndex | None:
        if side not in self._indexes:
            own, first = self._table.own, self._table.nodes.start
            chosen = np.arange(len(own))
            if self._graph.store.manifest.sides:
                chosen = chosen[self._graph.local(fields.NODE_TYPE) == side]
            self._indexes[side] = CellIndex(own, chosen, first) if len(chosen) else None
        return self._indexes[side]

    def _tuned(self, side: int, relation: int) -> np.ndarray | None:
        """Tune on nodes that ask for this side, which are drawn from every worker."""
        if (side, relation) not in self._reaches:
            graph, own = self._graph, np.arange(self._table.nodes.start, self._table.nodes.stop)
            own = own[self._wanted(own) == side]
            share = math.ceil(SAMPLE * len(own) / sum(graph.group.all_gather_object(len(own))))
            drawn = np.random.default_rng(0).choice(own, min(share, len(own)), replace=False)
            nodes = np.concatenate(graph.group.all_gather_object(drawn))
            sample = self._probes(nodes, relation, Ragged.of(np.zeros_like(nodes), nodes[:0]))
            index = self._index(side)
            self._reaches[side, relation] = index.tune(sample) if index else None
        return self._reaches[side, relation]
