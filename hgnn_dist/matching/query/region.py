"""The part of a target that a vote must look at: what surrounds the anchors that labels allow."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.jit import compiled
from hgnn_dist.matching.exact.labelled import GraphArrays

PASSES = 2  # over the target's edges. Labels that take more work than this rule out too little


class Region(NamedTuple):
    """Some of the target's nodes, and the edges among them.

    Attributes:
        anchors: Positions in `nodes` of those that may get a finite vote.
        nodes: [M] target nodes, among them all that are as near to an anchor as any voter is.
        indptr, indices: Their neighbour lists, as positions in `nodes`.
    """

    anchors: np.ndarray
    nodes: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray


def region(target: GraphArrays, labels: np.ndarray, hops: np.ndarray) -> Region:
    """Return the region for voters with these [k] labels, at these rising [k] distances.

    The first voter is the anchor. A label of -1 matches any.
    """
    known, first = np.unique(labels, return_index=True)
    within = np.full(max(target.labels.max(), known[-1], 0) + 2, -1)  # the last is for no label
    within[known[known >= 0]] = hops[first[known >= 0]]
    due = np.bincount(within[within >= 0], minlength=hops[-1] + 1).cumsum()
    starts = np.flatnonzero((target.labels == labels[0]) | (labels[0] == MISSING))
    anchors, nodes = _surround(*target[:2], target.labels, starts, within, due)
    if len(nodes) == len(target.labels):
        return Region(starts, np.arange(len(nodes)), target.indptr, target.indices)
    return Region(np.searchsorted(nodes, anchors), nodes, *_among(*target[:2], nodes))


@compiled
def _surround(
    indptr: np.ndarray,
    indices: np.ndarray,
    labels: np.ndarray,
    starts: np.ndarray,
    within: np.ndarray,
    due: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Search breadth first from each start, until a label fails to turn up in time.

    Args:
        within: For each label, within how many hops it must occur, or -1.
        due: For each number of hops, how many labels must have occurred by then.
    Returns:
        The starts that passed, and the sorted nodes that they reached. All, if that took too long.
    """
    queue, visitor = np.empty(len(labels), np.int32), np.zeros(len(labels), np.int32)
    finder, found = np.zeros(len(within), np.int32), np.zeros(len(due), np.int64)
    passed, reached = np.zeros(len(starts), np.bool_), np.zeros(len(labels), np.bool_)
    work = 0
    for at, start in enumerate(starts):
        if work > PASSES * len(indices):
            return starts, np.arange(len(labels))
        queue[0], visitor[start], head, tail, count = start, at + 1, 0, 1, 0
        found[:] = 0
        for hop in range(len(due)):
            level = tail
            for v in queue[head:level]:
                if within[labels[v]] >= hop and finder[labels[v]] != at + 1:
                    finder[labels[v]] = at + 1
                    found[within[labels[v]]] += 1
            count += found[hop]
            if count < due[hop] or hop == len(due) - 1:
                break
            for v in queue[head:level]:
                work += indptr[v + 1] - indptr[v]
                for x in indices[indptr[v] : indptr[v + 1]]:
                    if visitor[x] != at + 1:
                        queue[tail], visitor[x] = x, at + 1
                        tail += 1
            head = level
        if count == due[hop]:
            passed[at] = True
            for v in queue[:tail]:
                reached[v] = True
    return starts[passed], np.flatnonzero(reached)


@compiled
def _among(
    indptr: np.ndarray, indices: np.ndarray, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the neighbour lists of the subgraph on these nodes."""
    position, arcs = np.zeros(len(indptr), np.int32), 0
    for at, v in enumerate(nodes):
        position[v], arcs = at + 1, arcs + indptr[v + 1] - indptr[v]
    own_indptr, own_indices, count = np.zeros(len(nodes) + 1, np.int64), np.empty(arcs, np.int64), 0
    for at, v in enumerate(nodes):
        for x in indices[indptr[v] : indptr[v + 1]]:
            if position[x]:
                own_indices[count] = position[x] - 1
                count += 1
        own_indptr[at + 1] = count
    return own_indptr, own_indices[:count]
