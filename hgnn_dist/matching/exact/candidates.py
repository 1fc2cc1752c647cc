"""Compiled filters that compute the candidate set of each query node.

Throughout, `u` is a query node and `v` is a target node. The long-running functions return after
MAX_WORK steps and resume at the next call, so that the caller can enforce a timeout.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.matching.exact.labelled import GraphArrays

MAX_QUERY_NODES = 256
MAX_LABEL_COUNT = 4  # a signature counts the neighbours with one label up to this number
MAX_WORK = 2_000_000  # steps in one call, which take a few milliseconds
TOUCHED, HEAD, QUEUED = range(3)


class SearchGraph(NamedTuple):
    """The `GraphArrays` of a target or a query, with three more arrays for filtering.

    A query's labels and types are numbered as the target's, and a negative one matches any.

    Attributes:
        signature: [N, MAX_LABEL_COUNT] neighbour label frequencies. Bit (label mod 64) of column k
            is set if more than k neighbours have that label.
        component_size: [N] the number of nodes in each node's connected component.
        types: [N] the node types.
    """

    indptr: np.ndarray
    indices: np.ndarray
    edge_types: np.ndarray
    loops: np.ndarray
    labels: np.ndarray
    signature: np.ndarray
    component_size: np.ndarray
    types: np.ndarray

    @classmethod
    def of(
        cls, arrays: GraphArrays, component_size: np.ndarray, types: np.ndarray
    ) -> "SearchGraph":
        return cls(*arrays, _signatures(*arrays[:2], arrays.labels), component_size, types)


class Problem(NamedTuple):
    target: SearchGraph
    query: SearchGraph
    compatible: np.ndarray  # [a, b]: whether a query edge of type a may map to one of type b
    induced: bool  # whether the mapped target nodes may have no edges beyond the query's


class Candidates(NamedTuple):
    """All candidate sets, as bitsets whose memory does not grow with the number of candidates.

    Attributes:
        bits: [N, MAX_QUERY_NODES / 64] bit u of row v is set if v is a candidate of u.
        touched: [N] lists the target nodes that have been a candidate since the last `clear`.
        queue: [N] a ring buffer of the target nodes that `refine` has yet to check.
        queued: [N] whether each target node is in the queue.
        counts: [3] the length of `touched`, and the head and length of `queue`, at the positions
            TOUCHED, HEAD and QUEUED.
        sizes: [MAX_QUERY_NODES] the size of each query node's candidate set.
    """

    bits: np.ndarray
    touched: np.ndarray
    queue: np.ndarray
    queued: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray

    @classmethod
    def for_target(cls, nodes: int) -> "Candidates":
        shapes = (nodes, MAX_QUERY_NODES // 64), nodes, nodes, nodes, 3, MAX_QUERY_NODES
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))

    def touched_nodes(self) -> np.ndarray:
        return self.touched[: self.counts[TOUCHED]]

    def clear(self) -> None:
        touched = self.touched_nodes()
        self.bits[touched] = self.queued[touched] = self.counts[:] = self.sizes[:] = 0


@compiled
def _signatures(indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    signature = np.zeros((len(labels), MAX_LABEL_COUNT), np.int64)
    for node in range(len(labels)):
        for edge in range(indptr[node], indptr[node + 1]):
            if labels[indices[edge]] >= 0:
                bit = 1 << (labels[indices[edge]] & 63)
                for k in range(MAX_LABEL_COUNT):
                    if not signature[node, k] & bit:
                        signature[node, k] |= bit
                        break
    return signature


@inlined
def is_candidate(bits: np.ndarray, v: int, u: int) -> bool:
    return bool((bits[v, u >> 6] >> (u & 63)) & 1)


@inlined
def degree(indptr: np.ndarray, node: int) -> int:
    return int(indptr[node + 1] - indptr[node])


@inlined
def _try_add(problem: Problem, sets: Candidates, u: int, v: int) -> None:
    """Make v a candidate of u if it passes the local filters, which look at v alone."""
    target, query, compatible, _ = problem
    if 0 <= query.labels[u] != target.labels[v] or is_candidate(sets.bits, v, u):
        return
    for k in range(MAX_LABEL_COUNT):
        if query.signature[u, k] & ~target.signature[v, k]:
            return
    too_small = target.component_size[v] < query.component_size[u]
    if degree(query.indptr, u) > degree(target.indptr, v) or too_small:
        return
    if not compatible[query.loops[u], target.loops[v]] or 0 <= query.types[u] != target.types[v]:
        return
    sets.bits[v, u >> 6] |= 1 << (u & 63)
    sets.sizes[u] += 1
    if not sets.queued[v]:
        sets.queued[v] = 1
        sets.touched[sets.counts[TOUCHED]] = sets.queue[sets.counts[TOUCHED]] = v
        sets.counts[TOUCHED] += 1
        sets.counts[QUEUED] += 1


@compiled
def seed(problem: Problem, sets: Candidates, u: int, nodes: np.ndarray) -> None:
    """Add those of `nodes` that pass the local filters to the candidate set of u."""
    for v in nodes:
        _try_add(problem, sets, u, v)


@compiled
def expand(problem: Problem, sets: Candidates, tree: np.ndarray, row: int) -> int:
    """Collect each query node's candidates from the neighbours of its parent's candidates.

    Args:
        tree: [query nodes - 1, 2] rows of (parent, query edge to the child), in breadth-first
            order from the seeded query node.
        row: The row of `tree` to resume at.
    Returns:
        The row to resume at, which is `len(tree)` once all are done.
    """
    target, query, compatible, _ = problem
    work = 0
    while row < len(tree) and work < MAX_WORK:
        parent, arc = tree[row, 0], tree[row, 1]
        for slot in range(sets.counts[TOUCHED]):
            v = sets.touched[slot]
            work += 1
            if is_candidate(sets.bits, v, parent):
                for edge in range(target.indptr[v], target.indptr[v + 1]):
                    work += 1
                    if compatible[query.edge_types[arc], target.edge_types[edge]]:
                        _try_add(problem, sets, query.indices[arc], target.indices[edge])
        row += 1
    return row


@compiled
def neighbour_masks(query: SearchGraph, compatible: np.ndarray) -> np.ndarray:
    """Return [query nodes, target edge types + 1, words] bitsets of query nodes.

    Entry [u, t] holds the neighbours of u whose edge may map to a target edge of type t. Entry
    [u, -1] holds all the neighbours of u.
    """
    count, num_types = len(query.labels), compatible.shape[1]
    masks = np.zeros((count, num_types + 1, (count + 63) // 64), np.int64)
    for u in range(count):
        for arc in range(query.indptr[u], query.indptr[u + 1]):
            other = query.indices[arc]
            for t in range(num_types + 1):
                if t == num_types or compatible[query.edge_types[arc], t]:
                    masks[u, t, other >> 6] |= 1 << (other & 63)
    return masks


@compiled
def refine(target: SearchGraph, query: SearchGraph, masks: np.ndarray, sets: Candidates) -> bool:
    """Remove candidates until the sets are arc consistent.

    v stays a candidate of u only if each neighbour of u has a candidate among the neighbours of
    v, and at least degree(u) neighbours of v are such candidates.

    Args:
        masks: The query's `neighbour_masks`.
    Returns:
        True if the sets are consistent or one of them is empty. False if it must be called again.
    """
    bits, counts, capacity, words = sets.bits, sets.counts, len(sets.queue), masks.shape[2]
    missing = np.empty(words, np.int64)  # the neighbours of u with no candidate next to v so far
    work = 0
    while counts[QUEUED] > 0:
        if work > MAX_WORK:
            return False
        v = sets.queue[counts[HEAD]]
        counts[HEAD] = (counts[HEAD] + 1) % capacity
        counts[QUEUED] -= 1
        sets.queued[v] = 0
        changed = False
        for word in range(words):
            rest = bits[v, word]
            while rest:
                u = 64 * word + trailing_zeros(rest)
                rest &= ~(1 << (u & 63))
                needed, any_missing = degree(query.indptr, u), 1
                for k in range(words):
                    missing[k] = masks[u, -1, k]
                edge = target.indptr[v]
                while edge < target.indptr[v + 1] and (needed > 0 or any_missing):
                    useful, any_missing = 0, 0
                    for k in range(words):
                        hits = masks[u, target.edge_types[edge], k] & bits[target.indices[edge], k]
                        missing[k] &= ~hits
                        useful, any_missing = useful | hits, any_missing | missing[k]
                    needed -= useful != 0
                    edge += 1
                work += 1 + edge - target.indptr[v]
                if needed > 0 or (any_missing and degree(query.indptr, u) > 0):
                    bits[v, word] &= ~(1 << (u & 63))
                    sets.sizes[u] -= 1
                    changed = True
                    if sets.sizes[u] == 0:
                        return True
        if changed:
            for edge in range(target.indptr[v], target.indptr[v + 1]):
                w = target.indices[edge]
                alive = 0
                for word in range(words):
                    alive |= bits[w, word]
                if alive and not sets.queued[w]:
                    sets.queued[w] = 1
                    sets.queue[(counts[HEAD] + counts[QUEUED]) % capacity] = w
                    counts[QUEUED] += 1
    return True
