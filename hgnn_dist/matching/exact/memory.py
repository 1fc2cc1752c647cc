"""What a search has learnt: partial mappings that fail, and the counts of parts of the query.

Both are tables of bounded size, in which a new entry replaces an old one. An entry is recognised
by a hash of at least 64 bits, so the chance of a mix-up is 2^-64 for each look-up. Twins hash
alike, so what is learnt of a target node holds for all that can be swapped with it.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.keyed import scramble
from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.domains import MAPPED, OPEN, Domains
from hgnn_dist.matching.exact.hashing import hash_pair
from hgnn_dist.matching.exact.node_sets import NodeSet, NodeSets, nothing
from hgnn_dist.matching.exact.rules import ADJACENT, BOUND, Rules
from hgnn_dist.matching.exact.space import Space

WAYS = 4  # the nogoods that are kept for one query node and target node
MAX_BYTES = 64 << 20


class Memory(NamedTuple):
    """One thread's tables. Their numbers of rows are powers of two.

    Attributes:
        nogoods: [rows, WAYS] sets of query nodes, in the row of one of them and its image.
        images: [rows, WAYS] the hash of the images with which each of those sets fails.
        counts: [rows, 2 + width] two hashes of a part and its surroundings, then its count.
        weights: [n] how often each query node has been involved in a failure.
    """

    nogoods: NodeSets
    images: np.ndarray
    counts: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: int, width: int, dtype: np.dtype, weights: np.ndarray) -> "Memory":
        """Return empty tables of so many rows, or as many as MAX_BYTES hold."""
        sizes = WAYS * (dtype.itemsize + 8), 8 * (2 + width)
        failed, counted = (min(rows, 1 << (MAX_BYTES // it).bit_length() - 1) for it in sizes)
        nogoods = NodeSets.empty_sets((failed, WAYS), dtype)
        images, counts = (
            np.zeros((failed, WAYS), np.int64),
            np.zeros((counted, 2 + width), np.int64),
        )
        return cls(nogoods, images, counts, weights)


@inlined
def _hash_images(state: Domains, nodes: NodeSet) -> int:
    total = 0
    for u in nodes:
        total += state.slots[u].hash
    return total


@inlined
def learn(memory: Memory, state: Domains, u: int, nodes: NodeSet) -> None:
    """Keep that these mapped nodes, of which u was mapped last, fail with their images."""
    row, way = state.slots[u].hash & (len(memory.images) - 1), WAYS - 1
    if len(nodes) > len(memory.nogoods[row, way]) + 1 and memory.nogoods[row, way]:
        way -= 1  # the last place is for a short nogood, which applies more often
    for later in range(way if way < WAYS - 1 else 0, 0, -1):
        memory.nogoods[row, later] = memory.nogoods[row, later - 1]
        memory.images[row, later] = memory.images[row, later - 1]
    way = way if way == WAYS - 1 else 0
    memory.nogoods[row, way], memory.images[row, way] = nodes, _hash_images(state, nodes)


@inlined
def known_failure(memory: Memory, space: Space, state: Domains, u: int, v: int) -> NodeSet:
    """Return the nodes of a nogood that mapping u to v would complete, or none."""
    own = hash_pair(u, space.nodes[v].twin)
    row = own & (len(memory.images) - 1)
    for way in range(WAYS - 1, -1, -1):
        nodes = memory.nogoods[row, way]
        applies = nodes - state.groups[MAPPED] == u
        if applies and own + _hash_images(state, nodes - u) == memory.images[row, way]:
            return nodes
    return nothing(memory.nogoods)


@inlined
def surroundings(
    space: Space, rules: Rules, state: Domains, part: NodeSet
) -> tuple[NodeSet, int, int]:
    """Return the mapped nodes that the count of this unmapped part depends on, and two hashes.

    Of a node that has no edge or rule to the part, it matters only that its image is taken.
    """
    linked, key, check = nothing(state.live), 0, 0
    for w in part:
        linked |= rules.pairs[w, ADJACENT] | rules.pairs[w, BOUND]
        key, check = key + hash_pair(w, -1), check + hash_pair(w, -2)
    nodes, unopened = linked & state.groups[MAPPED], part - state.groups[OPEN]
    for u in state.groups[MAPPED]:
        v, term = state.slots[u].image, state.slots[u].hash
        if u not in linked:
            if not (state.live[v] & part) | (space.fits[v] & unopened):
                continue
            nodes, term = nodes + u, hash_pair(-2, space.nodes[v].twin)
        key, check = key + term, check + scramble(term)
    return nodes, key, check
