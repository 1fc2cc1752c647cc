"""Building blocks on the host: sampled neighbours for training, and all of them for evaluation."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from hgnn_dist.graph.adjacency import edge_codes, find
from hgnn_dist.graph.block import Block
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.store.fields import Field
from hgnn_dist.store.view import GraphView

EMPTY = np.empty(0, np.int64)
NO_EDGES = np.empty((0, 2), np.int64)
# The source nodes and the block of a worker that has none left, but must join in collective calls.
NO_BLOCK = EMPTY, Block(torch.zeros(1, dtype=torch.int64), torch.from_numpy(EMPTY))
HASH_MULTIPLIER = 0x61C8864680B583EB  # 2^64 over the squared golden ratio


class SamplerInput(NamedTuple):
    """One batch to sample for.

    Attributes:
        seeds: [B] distinct nodes whose embeddings are needed.
        exclude_edges: [X, 2] edges to remove, in both directions, from those that are sampled.
    """

    seeds: np.ndarray
    exclude_edges: np.ndarray = NO_EDGES


class Sampled(NamedTuple):
    """The sampled neighbourhood of one batch.

    Attributes:
        nodes: [S] input nodes, which are the first block's source rows. The seeds come first.
        blocks: A block for each layer, beginning with the input layer.
    """

    nodes: np.ndarray
    blocks: list[Block]


# Takes the arguments of `sample` that follow `graph`.
Sampler = Callable[[Sequence[SamplerInput], Sequence[int], np.random.Generator], list[Sampled]]


def sample(
    graph: GraphView,
    batches: Sequence[SamplerInput],
    fanouts: Sequence[int],
    rng: np.random.Generator,
) -> list[Sampled]:
    """Sample several batches independently, sharing each call to DGL and each all-to-all.

    Args:
        graph: If it is sharded, every worker must make this call, with equally many batches.
        batches: The seed nodes and excluded edges of each batch.
        fanouts: The most neighbours per node for each layer, from the input layer on. -1 is all.
        rng: The source of seeds for the draws.

    Returns:
        The neighbourhood of each batch, on the CPU.
    """
    excluded = [edge_codes(batch.exclude_edges, graph.num_nodes) for batch in batches]
    sampled = [Sampled(batch.seeds, []) for batch in batches]
    has_attributes = bool(graph.block_fields)
    for fanout in reversed(fanouts):
        frontier = np.concatenate([nodes for nodes, _ in sampled])
        indptr, drawn = graph.neighbours(frontier, fanout, rng, edge_ids=has_attributes)
        src = graph.take_edges(graph.block_lists, drawn) if has_attributes else drawn
        for i, (dst, blocks) in enumerate(sampled):
            nodes, block = _block(dst, indptr, src, excluded[i], graph.num_nodes)
            if has_attributes:
                edges = slice(indptr[0], indptr[len(dst)])
                kept = drawn[edges]
                if len(excluded[i]):
                    codes = (
                        dst.repeat(np.diff(indptr[: len(dst) + 1])) * graph.num_nodes + src[edges]
                    )
                    kept = kept[~np.isin(codes, excluded[i])]
                block = _with_attributes(graph, block, nodes, kept)
            sampled[i], indptr = Sampled(nodes, [block, *blocks]), indptr[len(dst) :]
    return sampled


def full_neighbour_blocks(graph: GraphView, limit: int) -> Iterator[tuple[np.ndarray, Block]]:
    """Yield blocks with all the neighbours of this worker's nodes, as `cover_with_blocks` does.

    If blocks carry attributes, each step of the iterator is a collective call, and
    a worker that finishes early yields empty blocks until all have finished.
    """
    blocks = own_blocks(graph, graph.block_lists, limit)
    if not graph.block_fields:
        yield from blocks
        return
    for nodes, block in graph.channel.in_lockstep(blocks, NO_BLOCK):
        dst, unused_rng = nodes[: block.num_dst], np.random.default_rng(0)
        ids = graph.neighbours(dst, -1, unused_rng, own=True, edge_ids=True).values
        yield nodes, _with_attributes(graph, block, nodes, ids)


def own_blocks(graph: GraphView, lists: Field, limit: int) -> Iterator[tuple[np.ndarray, Block]]:
    """Do `cover_with_blocks` for a field's lists in each of this worker's partitions."""
    bounds = graph.store.manifest.bounds
    for index, part in graph.local_parts.items():
        yield from cover_with_blocks(Ragged(*part.rows(lists)), bounds[index], limit)


def cover_with_blocks(lists: Ragged, first: int, limit: int) -> Iterator[tuple[np.ndarray, Block]]:
    """Cut the neighbour lists of consecutive nodes into blocks, in order.

    Args:
        lists: The neighbours of the nodes `first`, `first + 1` and so on.
        first: The number of the first node.
        limit: The most destinations, and the most edges, in a block. A node with more neighbours
            than that gets a block of its own.

    Yields:
        The [S] source nodes of a block, and the block.
    """
    (indptr, indices), start = lists, 0
    while start < len(indptr) - 1:
        within_limit = int(np.searchsorted(indptr, indptr[start] + limit, "right")) - 1
        stop = min(max(within_limit, start + 1), start + limit)
        offsets = indptr[start : stop + 1]
        src = np.array(indices[offsets[0] : offsets[-1]])
        yield _block(first + np.arange(start, stop), offsets - offsets[0], src, EMPTY, 0)
        start = stop


def _with_attributes(graph: GraphView, block: Block, nodes: np.ndarray, ids: np.ndarray) -> Block:
    """Fill in the optional attributes of a block, given its source nodes and its edges' ids."""
    for name, field in graph.block_fields.items():
        values = graph.take_edges(field, ids) if field.per == "edge" else graph.take(field, nodes)
        block = block._replace(**{name: torch.from_numpy(values)})
    return block


def _block(
    dst: np.ndarray, offsets: np.ndarray, src: np.ndarray, excluded: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, Block]:
    nodes, indptr, indices = _renumber(dst, offsets, src, excluded, num_nodes)
    return nodes, Block(torch.from_numpy(indptr), torch.from_numpy(indices))


@compiled
def _renumber(
    dst: np.ndarray, offsets: np.ndarray, src: np.ndarray, excluded: np.ndarray, num_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the nodes of a block row numbers, destinations first, by a hash table of its size.

    Args:
        dst: [T] distinct destination nodes.
        offsets, src: Destination i has the neighbours `src[offsets[i]:offsets[i + 1]]`.
        excluded: The sorted `edge_codes` of the edges to drop.
        num_nodes: The number of nodes with which those codes were made.

    Returns:
        The [S] source nodes, and the block's `indptr` and `indices`.
    """
    edges = offsets[len(dst)] - offsets[0]
    nodes = np.empty(len(dst) + edges, np.int64)
    bits = _bits_for(4 * len(nodes))
    rows, mask = np.full(1 << bits, -1, np.int32), (1 << bits) - 1
    for row in range(len(dst)):
        slot = _hash(dst[row], bits)
        while rows[slot] >= 0:
            slot = (slot + 1) & mask
        rows[slot], nodes[row] = row, dst[row]

    # Few edges are excluded, so a one-hash Bloom filter saves most of the binary searches.
    bloom_bits = _bits_for(16 * len(excluded))
    bloom = np.zeros(1 << bloom_bits, np.bool_)
    for code in excluded:
        bloom[_hash(code, bloom_bits)] = True

    indptr, indices = np.zeros(len(dst) + 1, np.int64), np.empty(edges, np.int64)
    count, kept = len(dst), 0
    for row in range(len(dst)):
        for edge in range(offsets[row], offsets[row + 1]):
            node = src[edge]
            code = dst[row] * num_nodes + node
            if bloom[_hash(code, bloom_bits)] and find(excluded, 0, len(excluded), code) >= 0:
                continue
            slot = _hash(node, bits)
            while rows[slot] >= 0 and nodes[rows[slot]] != node:
                slot = (slot + 1) & mask
            if rows[slot] < 0:
                rows[slot], nodes[count] = count, node
                count += 1
            indices[kept] = rows[slot]
            kept += 1
        indptr[row + 1] = kept
    return nodes[:count], indptr, indices[:kept]


@inlined
def _bits_for(slots: int) -> int:
    return math.ceil(math.log2(max(slots, 2)))


@inlined
def _hash(value: int, bits: int) -> int:
    """Hash an integer to the given number of bits, by multiplication."""
    return ((value * HASH_MULTIPLIER) >> (64 - bits)) & ((1 << bits) - 1)
