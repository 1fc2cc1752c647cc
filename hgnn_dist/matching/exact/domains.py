"""Forward checking: the target nodes that remain for each query node under a partial mapping.

A query node is open once it has a domain, which it gets when its first neighbour is mapped. A
domain keeps the target nodes that others have taken, so that a failure can name who took them.
As in `candidates`, `u` and `w` are query nodes, and `v` and `x` are nodes of the space.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.hashing import hash_pair
from hgnn_dist.matching.exact.node_sets import NodeSet, NodeSets, first, nothing
from hgnn_dist.matching.exact.rules import ABOVE, ADJACENT, APART, BELOW, BOUND, Rules
from hgnn_dist.matching.exact.space import RIVALS, Space, edge_between

FREE = -1  # the owner of a target node that no query node maps to
MAPPED, OPEN = range(2)
TRAIL, POOL, WORK = range(3)
CAUSES, OVERLAP = range(2)
SLOT = np.dtype(
    [
        ("start", np.int64),  # the domain is pool[start : start + size]
        ("size", np.int64),
        ("free", np.int64),  # how many of those nodes are FREE
        ("image", np.int64),
        ("hash", np.int64),  # of the query node and its image, or any twin of that
    ]
)


class Domains(NamedTuple):
    """A partial mapping of n query nodes into a space of C nodes, with all that undoes it.

    Attributes:
        slots: [n] SLOT records.
        links: [n, 2] for each query node, in the column
            CAUSES: the mapped nodes whose edges and rules have shaped its domain;
            OVERLAP: all the nodes with which it may yet compete for a target node, and maybe more.
        groups: [2] the MAPPED and the OPEN query nodes.
        pool: The domains' nodes. A narrowed domain keeps those that it has lost behind its end.
        live: [C] the query nodes whose domain holds each node.
        owner: [C] the query node that maps to each node, or FREE.
        taken: [C] for a first twin, how many of its twins are not FREE.
        near: [C] the position of each node in some list of `Space.indices`.
        trail: [., 3] the query node, `size` and `free` before each change of a domain.
        trail_links: [., 2] its `links` then.
        counts: [3] the lengths in use of the TRAIL and the POOL, and the steps of WORK done.
        held, came_from: Work space for `offer`.
    """

    slots: np.ndarray
    links: NodeSets
    groups: NodeSets
    pool: np.ndarray
    live: NodeSets
    owner: np.ndarray
    taken: np.ndarray
    near: np.ndarray
    trail: np.ndarray
    trail_links: NodeSets
    counts: np.ndarray
    held: NodeSets
    came_from: np.ndarray

    @classmethod
    def at(cls, space: Space, roots: np.ndarray) -> "Domains":
        """Start with nothing mapped, and with the `roots` open on all their candidates."""
        n, size = len(space.sizes), len(space.nodes)
        shapes = (n, 2), 2, size, (n * n + n, 2), n
        links, groups, live, trail_links, held = (
            NodeSets.empty_sets(shape, space.fits.dtype) for shape in shapes
        )
        pool = np.empty(_pool_size(space, roots), np.int32)
        owner, taken = np.full(size, FREE, np.int16), np.zeros(size, np.int16)
        trail, counts = np.empty((n * n + n, 3), np.int64), np.zeros(3, np.int64)
        slots, came_from, near = np.zeros(n, SLOT), np.empty(n, np.int64), np.full(size, -1)
        undoing = trail, trail_links, counts
        domains = cls(
            slots, links, groups, pool, live, owner, taken, near, *undoing, held, came_from
        )
        _open_roots(space, domains, roots)
        return domains


@lean
def _pool_size(space: Space, roots: np.ndarray) -> int:
    size = longest = 0
    for node in space.nodes:
        longest = max(longest, node.stop - node.start)
    for u in roots:
        size += space.sizes[u]
    return size + longest * len(space.sizes)


@lean
def _open_roots(space: Space, state: Domains, roots: np.ndarray) -> None:
    for u in range(len(state.slots)):
        state.links[u, OVERLAP] = space.peers[u, RIVALS]
    for u in roots:
        slot = state.slots[u]
        slot.start, slot.size, slot.free = state.counts[POOL], space.sizes[u], space.sizes[u]
        state.groups[OPEN] += u
        for v in range(len(space.fits)):
            if u in space.fits[v]:
                state.pool[state.counts[POOL]] = v
                state.live[v] += u
                state.counts[POOL] += 1


@inlined
def causes(state: Domains, w: int) -> NodeSet:
    """Return the mapped nodes that leave w no more than the FREE nodes of its domain."""
    slot, nodes = state.slots[w], state.links[w, CAUSES]
    if slot.free < slot.size:
        for u in state.groups[MAPPED] - nodes:
            if w in state.live[state.slots[u].image]:
                nodes += u
    return nodes


@inlined
def _remember(state: Domains, w: int, size: int) -> None:
    at = state.counts[TRAIL]
    state.trail[at, 0], state.trail[at, 1], state.trail[at, 2] = w, size, state.slots[w].free
    state.trail_links[at, CAUSES] = state.links[w, CAUSES]
    state.trail_links[at, OVERLAP] = state.links[w, OVERLAP]
    state.counts[TRAIL] += 1


@inlined
def _open(space: Space, rules: Rules, state: Domains, w: int, u: int) -> None:
    """Give w the domain that the image of its neighbour u allows."""
    _remember(state, w, 0)
    slot, node = state.slots[w], space.nodes[state.slots[u].image]
    slot.start = stop = state.counts[POOL]
    free, live, fits = 0, nothing(state.live), nothing(state.live)
    for edge in range(node.start, node.stop):
        x = space.indices[edge]
        if w in space.fits[x] and (not rules.typed or w in rules.inward[u, space.kinds[edge]]):
            state.pool[stop] = x
            state.live[x] += w
            stop += 1
            if state.owner[x] == FREE:
                free, live, fits = free + 1, live | state.live[x], fits | space.fits[x]
    slot.size, slot.free, state.counts[POOL] = stop - slot.start, free, stop
    state.links[w, CAUSES] = nothing(state.live) + u
    state.links[w, OVERLAP] = live | (fits - state.groups[OPEN])
    state.groups[OPEN] += w
    state.counts[WORK] += node.stop - node.start


@inlined
def _narrow(space: Space, rules: Rules, state: Domains, w: int, u: int) -> None:
    """Keep those nodes of w's domain that the image of u allows."""
    slot, v = state.slots[w], state.slots[u].image
    adjacent, apart = w in rules.pairs[u, ADJACENT], w in rules.pairs[u, APART]
    above, below = w in rules.pairs[u, ABOVE], w in rules.pairs[u, BELOW]
    node, has_row = space.nodes[v], v < len(space.rows) and not rules.typed
    marked = (adjacent or apart) and not has_row and node.stop - node.start <= 8 * slot.size
    if marked:  # which is cheaper than a binary search for each node of the domain
        for edge in range(node.start, node.stop):
            state.near[space.indices[edge]] = edge
    stop, free, live, fits = slot.start, 0, nothing(state.live), nothing(state.live)
    for at in range(slot.start, slot.start + slot.size):
        x = state.pool[at]
        keep = not (above and space.nodes[x].number <= node.number)
        keep &= not (below and space.nodes[x].number >= node.number)
        if keep and (adjacent or apart):
            if not marked:
                kind = edge_between(space, rules.typed, v, x)
            elif node.start <= state.near[x] < node.stop:
                kind = space.kinds[state.near[x]] if rules.typed else 0
            else:
                kind = -1
            keep = apart if kind < 0 else w in rules.inward[u, kind]
        if keep:
            state.pool[at], state.pool[stop] = state.pool[stop], x
            stop += 1
            if state.owner[x] == FREE:
                free, live, fits = free + 1, live | state.live[x], fits | space.fits[x]
        else:
            state.live[x] -= w
    state.counts[WORK] += 2 * slot.size
    if stop - slot.start < slot.size:
        _remember(state, w, slot.size)
        slot.size, slot.free = stop - slot.start, free
        state.links[w, CAUSES] += u
        state.links[w, OVERLAP] = live | (fits - state.groups[OPEN])


@inlined
def stranded(space: Space, rules: Rules, state: Domains, u: int, v: int) -> tuple[int, NodeSet]:
    """Find, without changing anything, an open neighbour that mapping u to v would leave no node.

    Most values fail so. The test is skipped where narrowing the domains would cost less.

    Returns:
        That neighbour and the causes, or -1.
    """
    node, lacking, cost = space.nodes[v], rules.pairs[u, ADJACENT] & state.groups[OPEN], 0
    for w in lacking:
        cost += state.slots[w].size
    if node.stop - node.start > 4 * cost:
        return -1, lacking
    state.counts[WORK] += node.stop - node.start
    for edge in range(node.start, node.stop):
        x = space.indices[edge]
        if state.live[x] & lacking and state.owner[x] == FREE:
            lacking -= state.live[x] & rules.inward[u, space.kinds[edge] if rules.typed else 0]
            if not lacking:
                break
    if not lacking:
        return -1, lacking
    w = first(lacking)
    nodes = state.links[w, CAUSES] + u
    if state.slots[w].free < state.slots[w].size:
        for edge in range(node.start, node.stop):
            if w in state.live[space.indices[edge]] and state.owner[space.indices[edge]] != FREE:
                nodes += state.owner[space.indices[edge]]
    return w, nodes


@inlined
def assign(space: Space, rules: Rules, state: Domains, u: int, v: int) -> int:
    """Map the open node u to v. Return a query node that is left with no FREE node, or -1."""
    twin = space.nodes[v].twin
    state.slots[u].image, state.slots[u].hash, state.owner[v] = v, hash_pair(u, twin), u
    state.taken[twin] += 1
    state.groups[MAPPED] += u
    state.groups[OPEN] -= u
    mapped, already, empty = state.groups[MAPPED], state.groups[OPEN], -1
    for w in state.live[v] & already:
        state.slots[w].free -= 1
        empty = empty if state.slots[w].free else w
    waiting = (rules.pairs[u, ADJACENT] - mapped) | (rules.pairs[u, BOUND] & already)
    while waiting and empty < 0:
        w, others = first(waiting & already if waiting & already else waiting), mapped & u
        if w not in already:
            _open(space, rules, state, w, u)
            others = rules.pairs[w, BOUND] & mapped
        for other in others:
            _narrow(space, rules, state, w, other)
        waiting -= w
        empty = -1 if state.slots[w].free else w
    return empty


@inlined
def undo(space: Space, state: Domains, u: int, trail: int) -> None:
    """Take back the last `assign`, which was of u when the trail had this length."""
    for at in range(state.counts[TRAIL] - 1, trail - 1, -1):
        w, size = state.trail[at, 0], state.trail[at, 1]
        slot = state.slots[w]
        if size:
            for position in range(slot.start + slot.size, slot.start + size):
                state.live[state.pool[position]] += w
        else:
            for position in range(slot.start, slot.start + slot.size):
                state.live[state.pool[position]] -= w
            state.counts[POOL] = slot.start
            state.groups[OPEN] -= w
        slot.size, slot.free = size, state.trail[at, 2]
        state.links[w, CAUSES] = state.trail_links[at, CAUSES]
        state.links[w, OVERLAP] = state.trail_links[at, OVERLAP]
    state.counts[TRAIL], v = trail, state.slots[u].image
    for w in state.live[v] & state.groups[OPEN]:
        state.slots[w].free += 1
    state.owner[v] = FREE
    state.taken[space.nodes[v].twin] -= 1
    state.groups[MAPPED] -= u
    state.groups[OPEN] += u
