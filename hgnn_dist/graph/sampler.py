"""Blocks for training, drawn by DGL, and blocks of whole neighbourhoods for evaluation."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from hgnn_dist.block import Block
from hgnn_dist.graph.adjacency import Adjacency, both_ways, find
from hgnn_dist.graph.dgl_backend import NeighbourDraw
from hgnn_dist.jit import compiled

NO_EDGES = np.empty((0, 2), np.int64)


class Sampler:
    def __init__(self, adjacency: Adjacency) -> None:
        self._adjacency = adjacency
        self._draw = NeighbourDraw(adjacency)
        self._rows = np.full(adjacency.num_nodes, -1, np.int32)

    def sample(
        self, seeds: np.ndarray, fanouts: Sequence[int], seed: int, hidden: np.ndarray = NO_EDGES
    ) -> tuple[np.ndarray, list[Block]]:
        """The input nodes and blocks, input layer first, that lead to the distinct `seeds`.

        `hidden` edges are struck from the draws, in both directions.
        """
        self._draw.seed(seed)
        keys = both_ways(hidden, self._adjacency.num_nodes)
        nodes, blocks = seeds, []
        for fanout in reversed(fanouts):
            nodes, block = self._block(nodes, *self._draw(nodes, fanout), keys)
            blocks.append(block)
        return nodes, blocks[::-1]

    def sweep(self, nodes: range, limit: int) -> Iterator[tuple[np.ndarray, Block]]:
        """Cover `nodes` in order with blocks of all their neighbours.

        A block has at most `limit` destinations and `limit` edges, unless it is a single hub.
        """
        indptr, indices = self._adjacency
        start = nodes.start
        while start < nodes.stop:
            fitting = int(np.searchsorted(indptr, indptr[start] + limit, "right")) - 1
            stop = min(max(fitting, start + 1), start + limit, nodes.stop)
            chunk = np.arange(start, stop)
            src = np.array(indices[indptr[start] : indptr[stop]])
            dst = chunk.repeat(np.diff(indptr[start : stop + 1]))
            yield self._block(chunk, src, dst, NO_EDGES.ravel())
            start = stop

    def _block(
        self, targets: np.ndarray, src: np.ndarray, dst: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, Block]:
        nodes, indptr, indices = _renumber(targets, src, dst, hidden, self._rows)
        return nodes, Block(torch.from_numpy(indptr), torch.from_numpy(indices))


@compiled
def _renumber(
    targets: np.ndarray, src: np.ndarray, dst: np.ndarray, hidden: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the nodes of some edges from 0, targets first. `rows` is all -1 before and after."""
    nodes = np.empty(len(targets) + len(src), np.int64)
    count = len(targets)
    for row in range(count):
        nodes[row] = targets[row]
        rows[targets[row]] = row

    kept = np.empty(len(src), np.bool_)
    indptr = np.zeros(count + 2, np.int64)
    for edge in range(len(src)):
        kept[edge] = find(hidden, 0, len(hidden), dst[edge] * len(rows) + src[edge]) < 0
        indptr[rows[dst[edge]] + 2] += kept[edge]
    for row in range(count):
        indptr[row + 2] += indptr[row + 1]

    indices = np.empty(indptr[-1], np.int64)
    for edge in range(len(src)):
        if kept[edge]:
            if rows[src[edge]] < 0:
                rows[src[edge]] = count
                nodes[count] = src[edge]
                count += 1
            cursor = rows[dst[edge]] + 1
            indices[indptr[cursor]] = rows[src[edge]]
            indptr[cursor] += 1

    for row in range(count):
        rows[nodes[row]] = -1
    return nodes[:count], indptr[:-1], indices
