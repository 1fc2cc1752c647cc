"""Blocks of drawn neighbours for training, and of whole neighbourhoods for evaluation."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from hgnn_dist.block import Block
from hgnn_dist.graph.adjacency import both_ways, find
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled

if TYPE_CHECKING:
    from hgnn_dist.graph.view import GraphView

NO_NODES = np.empty(0, np.int64)
NO_EDGES = np.empty((0, 2), np.int64)
NO_BLOCK = NO_NODES, Block(torch.zeros(1, dtype=torch.int64), torch.from_numpy(NO_NODES))
SPREAD = 0x61C8864680B583EB  # 2^64 over the squared golden ratio, for multiplicative hashing


def sample(
    graph: "GraphView",
    seeds: np.ndarray,
    fanouts: Sequence[int],
    rng: np.random.Generator,
    hidden: np.ndarray = NO_EDGES,
    own_seeds: bool = False,
) -> tuple[np.ndarray, list[Block]]:
    """The input nodes and blocks, input layer first, that lead to the distinct `seeds`.

    `hidden` edges are struck from the draws, in both directions.
    """
    keys = both_ways(hidden, graph.num_nodes)
    nodes, blocks = seeds, list[Block]()
    for fanout in reversed(fanouts):
        drawn = graph.neighbours(nodes, fanout, rng, own_seeds and not blocks)
        nodes, block = _block(nodes, drawn, keys, graph.num_nodes)
        blocks.append(block)
    return nodes, blocks[::-1]


def sweep(lists: Ragged, first: int, limit: int) -> Iterator[tuple[np.ndarray, Block]]:
    """Cover the neighbour lists of the nodes from `first` on, in order, with blocks.

    A block has at most `limit` destinations and `limit` edges, unless it is a single hub.
    """
    (indptr, indices), start = lists, 0
    while start < len(indptr) - 1:
        fitting = int(np.searchsorted(indptr, indptr[start] + limit, "right")) - 1
        stop = min(max(fitting, start + 1), start + limit)
        offsets = indptr[start : stop + 1]
        chunk = Ragged(offsets - offsets[0], np.array(indices[offsets[0] : offsets[-1]]))
        yield _block(first + np.arange(start, stop), chunk, NO_NODES, 0)
        start = stop


def _block(
    targets: np.ndarray, drawn: Ragged, hidden: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, Block]:
    nodes, indptr, indices = _renumber(targets, *drawn, hidden, num_nodes)
    return nodes, Block(torch.from_numpy(indptr), torch.from_numpy(indices))


@compiled
def _renumber(
    targets: np.ndarray, offsets: np.ndarray, src: np.ndarray, hidden: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Number the nodes of some edges from 0, targets first, by a hash table of the block's size."""
    nodes = np.empty(len(targets) + len(src), np.int64)
    bits = 1
    while 1 << bits < 2 * len(nodes):
        bits += 1
    rows, mask = np.full(1 << bits, -1, np.int32), (1 << bits) - 1
    for row in range(len(targets)):
        slot = targets[row] * SPREAD >> 64 - bits & mask
        while rows[slot] >= 0:
            slot = slot + 1 & mask
        rows[slot], nodes[row] = row, targets[row]

    indptr, indices = np.zeros(len(targets) + 1, np.int64), np.empty(len(src), np.int64)
    count, kept = len(targets), 0
    for row in range(len(targets)):
        for edge in range(offsets[row], offsets[row + 1]):
            node = src[edge]
            if find(hidden, 0, len(hidden), targets[row] * num_nodes + node) >= 0:
                continue
            slot = node * SPREAD >> 64 - bits & mask
            while rows[slot] >= 0 and nodes[rows[slot]] != node:
                slot = slot + 1 & mask
            if rows[slot] < 0:
                rows[slot], nodes[count] = count, node
                count += 1
            indices[kept] = rows[slot]
            kept += 1
        indptr[row + 1] = kept
    return nodes[:count], indptr, indices[:kept]
