"""The candidate space: the part of the target that the filters have left, renumbered for search.

As in `candidates`, `u` and `w` are query nodes, and `v` and `x` are target nodes.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import find
from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.candidates import MAX_WORK, TOUCHED, Candidates
from hgnn_dist.matching.exact.hashing import hash_pair
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.exact.node_sets import NodeSets, first, nothing
from hgnn_dist.matching.exact.rules import ABOVE, ADJACENT, APART, BELOW, Rules

ROW_DEGREE, ROW_BYTES = 8, 4 << 20  # nodes of this degree get a row of bits, within this memory
RIVALS, ALIKE = range(2)
NODE = np.dtype(
    [
        ("start", np.int64),  # its neighbours are indices[start:stop]
        ("stop", np.int64),
        ("number", np.int32),  # in the target
        ("twin", np.int32),  # the first node with which it can be swapped, perhaps itself
        ("rank", np.int32),  # its position among those twins
        ("twins", np.int32),  # for the first of them, how many they are
    ],
    align=True,
)


class Space(NamedTuple):
    """The C target nodes that are a candidate of some query node, with the hubs first, by degree.

    Attributes:
        nodes: [C] NODE records.
        fits: [C] the query nodes of which each is a candidate.
        indices: The sorted neighbours of each node, over the edges that a mapping may depend on.
        kinds: If the rules are typed, the type of the edge that comes in from each neighbour.
        rows: [hubs, C / 64] the first rows of the adjacency matrix, as bits.
        sizes: [n] the number of candidates of each query node.
        peers: [n, 2] for each query node, in the column
            RIVALS: the nodes with which it shares a candidate;
            ALIKE: those, itself included, with the same candidates, neighbours and edges.
    """

    nodes: np.ndarray
    fits: NodeSets
    indices: np.ndarray
    kinds: np.ndarray
    rows: np.ndarray
    sizes: np.ndarray
    peers: NodeSets


def build(
    arrays: GraphArrays, rules: Rules, sets: Candidates, swappable: bool
) -> Generator[None, None, Space | None]:
    """Build the space from refined candidate sets, yielding whenever the caller may stop.

    Args:
        swappable: Whether to look for twins, which rules on the order of images tell apart.
    Returns:
        The space, or None if some query node has no candidate.
    """
    count, dtype = len(rules.pairs), rules.pairs.dtype
    kept, degrees = np.empty((2, sets.counts[TOUCHED]), np.int32)
    sizes, peers = np.zeros(count, np.int64), NodeSets.empty_sets((count, 2), dtype)
    size = 0
    for start in range(0, len(kept), step := MAX_WORK // count):
        size = _collect(arrays.indptr, sets, start, start + step, size, kept, degrees, sizes, peers)
        yield
    if not sizes.all():
        return None
    _compare_query_nodes(rules, peers)
    # With 16 bits the sort is a radix sort. Only speed depends on the order.
    keys = np.empty(size, np.uint16)
    arcs, hubs = _sort_keys(degrees, keys)
    order = keys.argsort(kind="stable")
    yield
    nodes, width = np.zeros(size, NODE), size // 64 + 1
    hubs = min(hubs, ROW_BYTES // (8 * width))
    indices, kinds = (np.empty(n, np.int32) for n in (arcs, arcs * rules.typed))
    fits, rows = NodeSets.empty_sets(size, dtype), np.zeros((hubs, width), np.int64)
    space = Space(nodes, fits, indices, kinds, rows, sizes, peers)
    _number(order, kept, degrees, sets, space)
    hashes, at = np.zeros(size, np.int64), 0
    while (at := _connect(arrays, rules, sets, space, hashes, at)) < size:
        yield
    if swappable:
        table, at = np.full(4 << size.bit_length(), -1, np.int32), 0
        while (at := _find_twins(space, hashes, table, at)) < size:
            yield
    return space


def without_twins(space: Space, rules: Rules) -> Space:
    """Return the space for rules that have gained an order of images. `space` is used up."""
    space.nodes["twin"], space.nodes["rank"], space.nodes["twins"] = (
        np.arange(len(space.nodes)),
        0,
        1,
    )
    _compare_query_nodes(rules, space.peers)
    return space


@inlined
def edge_between(space: Space, typed: bool, v: int, x: int) -> int:
    """Return the type of the edge that comes into v from x, 0 if not `typed`, or -1 for none."""
    hub, other = min(v, x), max(v, x)
    if hub < len(space.rows):
        if not space.rows[hub, other >> 6] >> (other & 63) & 1:
            return -1
        if not typed:
            return 0
    edge = find(space.indices, space.nodes[v].start, space.nodes[v].stop, x)
    if edge < 0:
        return -1
    return space.kinds[edge] if typed else 0


@lean
def _collect(
    indptr: np.ndarray,
    sets: Candidates,
    start: int,
    stop: int,
    size: int,
    kept: np.ndarray,
    degrees: np.ndarray,
    sizes: np.ndarray,
    peers: NodeSets,
) -> int:
    """Append the candidates in `sets.touched[start:stop]` to the `size` nodes that are `kept`."""
    for at in range(start, min(stop, len(kept))):
        v = sets.touched[at]
        fits = sets.fits[v]
        if fits:
            kept[size], degrees[size] = v, indptr[v + 1] - indptr[v]
            size += 1
            for u in fits:
                peers[u, RIVALS] |= fits
                peers[u, ALIKE] = peers[u, ALIKE] & fits if sizes[u] else fits
                sizes[u] += 1
    return size


@lean
def _compare_query_nodes(rules: Rules, peers: NodeSets) -> None:
    """Narrow ALIKE, which so far holds the nodes whose candidates include a node's own."""
    pairs = rules.pairs
    for u in range(len(pairs)):
        for w in peers[u, ALIKE] - u:
            same = u in peers[w, ALIKE] and not pairs[u, APART] | pairs[w, APART]
            same &= not pairs[u, ABOVE] | pairs[u, BELOW] | pairs[w, ABOVE] | pairs[w, BELOW]
            for kind in range(rules.outward.shape[1]):
                same &= rules.outward[u, kind] == rules.outward[w, kind]
            if not same:
                peers[u, ALIKE] -= w


@lean
def _sort_keys(degrees: np.ndarray, keys: np.ndarray) -> tuple[int, int]:
    """Fill in keys that put the hubs first. Return the sum of the degrees, and the hubs' number."""
    arcs = hubs = 0
    for v in range(len(keys)):
        is_hub = degrees[v] >= ROW_DEGREE
        keys[v] = max(2**16 - 1 - is_hub * degrees[v], 0)
        arcs, hubs = arcs + degrees[v], hubs + is_hub
    return arcs, hubs


@lean
def _number(
    order: np.ndarray, kept: np.ndarray, degrees: np.ndarray, sets: Candidates, space: Space
) -> None:
    """Fill in the nodes, and leave each one's new number in the queue, which is now idle."""
    start = 0
    for v, at in enumerate(order):
        node = space.nodes[v]
        node.start, node.stop, node.number, node.twin, node.twins = start, start, kept[at], v, 1
        space.fits[v], sets.queue[kept[at]] = sets.fits[kept[at]], v
        start += degrees[at]


@lean
def _connect(
    arrays: GraphArrays, rules: Rules, sets: Candidates, space: Space, hashes: np.ndarray, v: int
) -> int:
    """Enter each node from v on in its neighbours' lists, which sorts them. Return where to resume.

    Args:
        hashes: [C] receives the hash of each list.
    """
    work = 0
    while v < len(space.nodes) and work < MAX_WORK:
        number, relevant = space.nodes[v].number, nothing(space.fits)
        for u in space.fits[v]:
            relevant |= rules.pairs[u, ADJACENT] | rules.pairs[u, APART]
        for edge in range(arrays.indptr[number], arrays.indptr[number + 1]):
            if sets.fits[arrays.indices[edge]] & relevant:
                x, kind = sets.queue[arrays.indices[edge]], 0
                node = space.nodes[x]
                space.indices[node.stop] = v
                if rules.typed:
                    space.kinds[node.stop] = kind = arrays.edge_types[edge]
                if v < len(space.rows):
                    space.rows[v, x >> 6] |= 1 << (x & 63)
                node.stop += 1
                hashes[x] += hash_pair(kind, v)
        work += 4 * (1 + arrays.indptr[number + 1] - arrays.indptr[number])
        v += 1
    return v


@inlined
def _are_twins(space: Space, v: int, x: int) -> bool:
    """Return whether v and x fit the same query nodes, and have the same other neighbours."""
    a, b, at = space.nodes[v], space.nodes[x], space.nodes[x].start
    if space.fits[v] != space.fits[x] or a.stop - a.start != b.stop - b.start:
        return False
    for edge in range(a.start, a.stop):
        if space.indices[edge] == x:
            if len(space.kinds):  # the edge between them might have a direction
                return False
            continue
        at += space.indices[at] == v
        if space.indices[edge] != space.indices[at]:
            return False
        if len(space.kinds) and space.kinds[edge] != space.kinds[at]:
            return False
        at += 1
    return True


@lean
def _find_twins(space: Space, hashes: np.ndarray, table: np.ndarray, start: int) -> int:
    """Group the nodes from `start` on with their earlier twins. Return where to resume.

    Args:
        table: A hash table of the first twins, by their neighbours with and without themselves.
    """
    v, work = start, 0
    while v < len(hashes) and work < MAX_WORK:
        node = space.nodes[v]
        for adjacent in range(2):
            key = hashes[v] + adjacent * hash_pair(0, v)
            slot = (key + first(space.fits[v]) + len(space.fits[v])) & (len(table) - 1)
            while table[slot] >= 0 and node.twin == v:
                x = table[slot]
                same = key == hashes[x] + adjacent * hash_pair(0, x)
                if same and space.nodes[x].twin == x != v and _are_twins(space, v, x):
                    node.twin, node.rank = x, space.nodes[x].twins
                    space.nodes[x].twins += 1
                slot, work = (slot + 1) & (len(table) - 1), work + 1
            if node.twin == v:
                table[slot] = v
        work += 20 + node.stop - node.start
        v += 1
    return v
