"""Compiled filters that compute the candidate set of each query node.

Throughout, `u` and `w` are query nodes, and `v` and `x` are target nodes. The sets are kept the
other way round, as the query nodes that each target node fits, so that one pass over the edges
serves all query nodes. Long work returns after MAX_WORK steps and resumes at the next call, so
that the caller can enforce a timeout.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.distinct import offer
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.exact.node_sets import NodeSet, NodeSets, nothing
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES, Pattern
from hgnn_dist.matching.exact.profiles import MAX_LABEL_COUNT, MAX_SIZE, SIZES, Profiles
from hgnn_dist.matching.exact.rules import ADJACENT, Rules

MAX_WORK = 1_000_000  # steps in one call, which take a few milliseconds
TRIED = 256  # seeds, to estimate how many pass the sieve
TOUCHED, HEAD, QUEUED = range(3)
UNSEEN, IN_QUEUE, CHECKED = range(3)


class Target(NamedTuple):
    arrays: GraphArrays
    types: np.ndarray  # [N] the type of each node, or MISSING
    profiles: Profiles


class Sieve(NamedTuple):
    """The filters that look at one target node alone. Each table gives the query nodes that pass.

    Attributes:
        by_label: [labels + 1] by the node's label. The last entry passes with any label.
        by_loops: [edge types] by the type of its self-loops.
        by_size: [MAX_SIZE + 1, SIZES] by each of its `Profiles.sizes`.
        signature, types: [n, ...] what each query node needs.
    """

    by_label: NodeSets
    by_loops: NodeSets
    by_size: NodeSets
    signature: np.ndarray
    types: np.ndarray

    @classmethod
    def of(cls, pattern: Pattern, profiles: Profiles, labels: int, dtype: np.dtype) -> "Sieve":
        shapes = labels + 1, pattern.compatible.shape[1], (MAX_SIZE + 1, SIZES)
        by_label, by_loops, by_size = (NodeSets.empty_sets(shape, dtype) for shape in shapes)
        sieve = cls(by_label, by_loops, by_size, profiles.signature, pattern.types)
        _fill(pattern, profiles.sizes, sieve)
        return sieve


class Candidates(NamedTuple):
    """All candidate sets, in memory that does not grow with the number of candidates.

    Attributes:
        fits: [N] the query nodes of which each target node is a candidate.
        passed: [N] those for which it passes the sieve, once it has been touched.
        touched: [N] lists the target nodes that have been looked at since the last `clear`.
        queue: [N] a ring buffer of the target nodes that `refine` has yet to check.
        status: [N] UNSEEN, IN_QUEUE or CHECKED.
        counts: [3] the length of `touched`, and the head and length of `queue`, at the positions
            TOUCHED, HEAD and QUEUED.
        held, came_from: Work space for `offer`.
    """

    fits: NodeSets
    passed: NodeSets
    touched: np.ndarray
    queue: np.ndarray
    status: np.ndarray
    counts: np.ndarray
    held: NodeSets
    came_from: np.ndarray

    @classmethod
    def for_target(cls, nodes: int, dtype: np.dtype) -> "Candidates":
        fits, passed, held = (
            NodeSets.empty_sets(n, dtype) for n in (nodes, nodes, MAX_QUERY_NODES)
        )
        touched, queue = np.empty((2, nodes), np.int32)
        status, counts = np.zeros(nodes, np.int8), np.zeros(3, np.int64)
        came_from = np.empty(MAX_QUERY_NODES, np.int64)
        return cls(fits, passed, touched, queue, status, counts, held, came_from)


@lean
def _fill(pattern: Pattern, sizes: np.ndarray, sieve: Sieve) -> None:
    for u in range(len(sizes)):
        sieve.by_label[-1] += u
        for kind in range(len(sieve.by_loops)):
            if pattern.compatible[pattern.loops[u], kind]:
                sieve.by_loops[kind] += u
        for column in range(SIZES):
            sieve.by_size[sizes[u, column], column] += u
    for size in range(MAX_SIZE):
        for column in range(SIZES):
            sieve.by_size[size + 1, column] |= sieve.by_size[size, column]
    for row in range(len(pattern.choices)):
        sieve.by_label[pattern.choices[row, 1]] += pattern.choices[row, 0]
        sieve.by_label[-1] -= pattern.choices[row, 0]


@inlined
def _passes(target: Target, sieve: Sieve, u: int, v: int) -> bool:
    """Return whether v has the type, and the neighbours' labels, that u needs."""
    lacking = 0
    for k in range(MAX_LABEL_COUNT):
        lacking |= sieve.signature[u, k] & ~target.profiles.signature[v, k]
    return not (lacking or 0 <= sieve.types[u] != target.types[v])


@inlined
def _sift(target: Target, sieve: Sieve, v: int) -> NodeSet:
    """Return the query nodes for which v passes the sieve."""
    nodes = sieve.by_label[target.arrays.labels[v]] | sieve.by_label[-1]
    if not nodes:
        return nodes
    nodes &= sieve.by_loops[target.arrays.loops[v]]
    for column in range(SIZES):
        nodes &= sieve.by_size[target.profiles.sizes[v, column], column]
    for u in nodes:
        if not _passes(target, sieve, u, v):
            nodes -= u
    return nodes


@inlined
def _touch(target: Target, sieve: Sieve, sets: Candidates, v: int) -> None:
    if sets.status[v] == UNSEEN:
        sets.status[v], sets.passed[v] = IN_QUEUE, _sift(target, sieve, v)
        sets.touched[sets.counts[TOUCHED]] = sets.queue[sets.counts[TOUCHED]] = v
        sets.counts[TOUCHED] += 1
        sets.counts[QUEUED] += 1


@lean
def clear(sets: Candidates) -> None:
    for at in range(sets.counts[TOUCHED]):
        sets.fits[sets.touched[at]], sets.status[sets.touched[at]] = nothing(sets.fits), UNSEEN
    sets.counts[TOUCHED] = sets.counts[HEAD] = sets.counts[QUEUED] = 0


@lean
def passing_share(target: Target, sieve: Sieve, u: int, nodes: np.ndarray) -> float:
    """Estimate, from a few of `nodes`, the share of them that pass the sieve for u. It is not 0."""
    tried = passed = 1
    for at in range(0, len(nodes), len(nodes) // TRIED + 1):
        tried, passed = tried + 1, passed + (u in _sift(target, sieve, nodes[at]))
    return passed / tried


@lean
def seed(target: Target, sieve: Sieve, sets: Candidates, u: int, nodes: np.ndarray) -> None:
    """Add those of `nodes` that pass the sieve to the candidate set of u."""
    for v in nodes:
        if _passes(target, sieve, u, v) and u in _sift(target, sieve, v):
            _touch(target, sieve, sets, v)
            sets.fits[v] += u


@lean
def seed_others(
    target: Target, sieve: Sieve, sets: Candidates, u: int, start: int, stop: int
) -> None:
    """Make the nodes `start:stop` candidates wherever they pass the sieve, except of u."""
    for v in range(start, min(stop, len(sets.fits))):
        _touch(target, sieve, sets, v)
        sets.fits[v] = sets.passed[v] - u


@lean
def expand(
    target: Target,
    sieve: Sieve,
    rules: Rules,
    sets: Candidates,
    parents: np.ndarray,
    at: int,
    most: int,
) -> int:
    """Collect some query nodes' candidates from the neighbours of their parents' candidates.

    Args:
        parents: [k, 2] rows of (query node, its parent).
        at: The position in `sets.touched` to resume at.
        most: Once so many nodes are touched, others are passed over.
    Returns:
        The position to resume at, or -1 once all is done.
    """
    indptr, indices, edge_types = target.arrays[:3]
    children, active, work = sets.held, nothing(sets.fits), 0
    for row in range(len(parents)):
        children[parents[row, 1]] = nothing(children)
        active += parents[row, 1]
    for row in range(len(parents)):
        children[parents[row, 1]] += parents[row, 0]
    while at < sets.counts[TOUCHED]:
        if work > MAX_WORK:
            return at
        v, wanted = sets.touched[at], nothing(children)
        at, work = at + 1, work + 1
        for u in sets.fits[v] & active:
            wanted |= children[u]
        if not wanted:
            continue
        for edge in range(indptr[v], indptr[v + 1]):
            x, allowed = indices[edge], wanted
            if rules.typed:
                allowed = nothing(children)
                for u in sets.fits[v] & active:
                    allowed |= children[u] & rules.outward[u, edge_types[edge]]
            if allowed and (sets.counts[TOUCHED] < most or sets.status[x] != UNSEEN):
                _touch(target, sieve, sets, x)
                sets.fits[x] |= sets.passed[x] & allowed
        work += 4 * (indptr[v + 1] - indptr[v])
    return -1


@inlined
def _supported(arrays: GraphArrays, rules: Rules, sets: Candidates, v: int) -> NodeSet:
    """Return the query nodes that v fits and whose neighbours have distinct candidates around v."""
    start, stop, nodes = arrays.indptr[v], arrays.indptr[v + 1], sets.fits[v]
    once = twice = thrice = nothing(sets.fits)
    for edge in range(start, stop):
        around = sets.fits[arrays.indices[edge]]
        once, twice, thrice = once | around, twice | (once & around), thrice | (twice & around)
    for u in nodes:
        unserved = neighbours = rules.pairs[u, ADJACENT]
        if neighbours - once:
            nodes -= u
            continue
        plenty = len(neighbours) <= 3 and len(neighbours - thrice) <= 2
        if plenty and len(neighbours - twice) <= 1 and not rules.typed:
            continue
        for edge in range(start, stop):
            kind = arrays.edge_types[edge] if rules.typed else 0
            takers = sets.fits[arrays.indices[edge]] & rules.outward[u, kind]
            if takers:
                unserved = offer(takers, unserved, sets.held, sets.came_from)
                if not unserved:
                    break
        if unserved:
            nodes -= u
    return nodes


@lean
def refine(arrays: GraphArrays, rules: Rules, sets: Candidates) -> bool:
    """Remove candidates until all are `_supported`. Return False if it must be called again."""
    counts, capacity, work = sets.counts, len(sets.queue), 0
    while counts[QUEUED]:
        if work > MAX_WORK:
            return False
        v = sets.queue[counts[HEAD]]
        counts[HEAD] = counts[HEAD] + 1 if counts[HEAD] + 1 < capacity else 0
        counts[QUEUED] -= 1
        sets.status[v], before = CHECKED, sets.fits[v]
        work += 1
        if not before:
            continue
        work += (arrays.indptr[v + 1] - arrays.indptr[v]) * len(before)
        sets.fits[v], affected = _supported(arrays, rules, sets, v), nothing(sets.fits)
        for u in before - sets.fits[v]:
            affected |= rules.pairs[u, ADJACENT]
        if not affected:
            continue
        for edge in range(arrays.indptr[v], arrays.indptr[v + 1]):
            x, tail = arrays.indices[edge], counts[HEAD] + counts[QUEUED]
            if sets.fits[x] & affected and sets.status[x] == CHECKED:
                sets.status[x] = IN_QUEUE
                sets.queue[tail if tail < capacity else tail - capacity] = x
                counts[QUEUED] += 1
    return True
