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
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES
from hgnn_dist.matching.exact.rules import ADJACENT, Rules
from hgnn_dist.matching.exact.sieve import Sieve, Target, passes, sift

MAX_WORK = 1_000_000  # steps in one call, which take a few milliseconds
TOUCHED, HEAD, QUEUED = range(3)
UNSEEN, IN_QUEUE, CHECKED = range(3)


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


@inlined
def _touch(target: Target, sieve: Sieve, sets: Candidates, v: int) -> None:
    if sets.status[v] == UNSEEN:
        sets.status[v], sets.passed[v] = IN_QUEUE, sift(target, sieve, v)
        sets.touched[sets.counts[TOUCHED]] = sets.queue[sets.counts[TOUCHED]] = v
        sets.counts[TOUCHED] += 1
        sets.counts[QUEUED] += 1


@lean
def clear(sets: Candidates) -> None:
    for at in range(sets.counts[TOUCHED]):
        sets.fits[sets.touched[at]], sets.status[sets.touched[at]] = nothing(sets.fits), UNSEEN
    sets.counts[TOUCHED] = sets.counts[HEAD] = sets.counts[QUEUED] = 0


@lean
def seed(target: Target, sieve: Sieve, sets: Candidates, u: int, nodes: np.ndarray) -> None:
    """Add those of `nodes` that pass the sieve to the candidate set of u."""
    for v in nodes:
        if passes(target, sieve, u, v) and u in sift(target, sieve, v):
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
            takers = sets.fits[arrays.indices[edge]] & rules.outward[u, kind] & neighbours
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
