"""A collection laid out member by member, with its neighbour lists as bit sets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import lean
from hgnn_dist.matching.exact.labelled import GraphArrays


class Layout(NamedTuple):
    """The N nodes of M member graphs, numbered from 0 within each member, in the target's order.

    A set of one member's nodes is a few 64-bit words, and usually one. A node's neighbours are a
    list of blocks: one for each word and edge type that occur among them, sorted by word.

    Attributes:
        nodes: [N] the target's nodes, sorted by member. An index into this is a position.
        starts: [M + 1] each member's first position.
        first_words: [M + 1] each member's first word, in a bit set of the whole collection.
        indptr: [N + 1] each position's first block.
        masks: [B] a block's neighbours, as the bits of one word.
        words: [B] which of the member's words that is.
        edge_types: [B] the type of the edges to those neighbours.
    """

    nodes: np.ndarray
    starts: np.ndarray
    first_words: np.ndarray
    indptr: np.ndarray
    masks: np.ndarray
    words: np.ndarray
    edge_types: np.ndarray

    @classmethod
    def of(cls, graph: GraphArrays, member: np.ndarray) -> "Layout":
        """Lay out a graph with no edge between members, given the [N] member of each node."""
        nodes, sizes = np.argsort(member, kind="stable"), np.bincount(member)
        starts, first_words = (np.r_[0, it.cumsum()] for it in (sizes, (sizes + 63) // 64))
        local = np.empty_like(nodes)
        local[nodes] = np.arange(len(nodes)) - starts[:-1].repeat(sizes)
        indptr = np.zeros(len(nodes) + 1, np.int64)
        blocks = [np.zeros(len(graph.indices), it) for it in (np.int64, np.uint32, np.uint32)]
        _fill_blocks(*graph[:3], nodes, local, indptr, *blocks)
        masks, words, edge_types = (it[: indptr[-1]].copy() for it in blocks)
        return cls(nodes, starts, first_words, indptr, masks, words, edge_types)

    def nodes_of(self, members: Sequence[int]) -> np.ndarray:
        """Return the sorted nodes of some members."""
        parts = [self.nodes[self.starts[it] : self.starts[it + 1]] for it in members]
        return np.sort(np.concatenate(parts), kind="stable")

    def bits(self) -> np.ndarray:
        """Return the [N] bit of each position, in a bit set of the whole collection."""
        padding = 64 * self.first_words[:-1] - self.starts[:-1]
        return np.arange(len(self.nodes)) + padding.repeat(np.diff(self.starts))


@lean
def _fill_blocks(
    indptr: np.ndarray,
    indices: np.ndarray,
    edge_types: np.ndarray,
    nodes: np.ndarray,
    local: np.ndarray,
    first_blocks: np.ndarray,
    masks: np.ndarray,
    words: np.ndarray,
    block_types: np.ndarray,
) -> None:
    """Write the last four arrays."""
    count = 0
    for position in range(len(nodes)):
        node, word, first = nodes[position], -1, count
        for edge in range(indptr[node], indptr[node + 1]):
            other = indices[edge]
            if local[other] >> 6 != word:
                word, first = local[other] >> 6, count
            block = first
            while block < count and block_types[block] != edge_types[edge]:
                block += 1
            count = max(count, block + 1)
            masks[block] |= 1 << (local[other] & 63)
            words[block], block_types[block] = word, edge_types[edge]
        first_blocks[position + 1] = count
