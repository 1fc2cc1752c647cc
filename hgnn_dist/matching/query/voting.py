"""Ranking the target's nodes as the image of a query's anchor, by voting on the violations."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.jit import compiled
from hgnn_dist.matching.exact.bfs import bfs
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.query.region import region

HOPS = 4  # query nodes within this distance of the anchor vote
NO_CHOICES = np.empty((0, 2), np.int64)


class Votes(NamedTuple):
    anchor: int
    mean: np.ndarray  # [N] the voters' mean violation; infinite where labels rule the node out

    def best(self, count: int) -> np.ndarray:
        """Return up to `count` target nodes with a finite violation, lowest first."""
        possible = np.flatnonzero(np.isfinite(self.mean))
        return possible[np.argsort(self.mean[possible], kind="stable")[:count]]


@compiled
def _violations(
    query: np.ndarray, label: int, index: np.ndarray, nodes: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Return one query node's violation against `index[nodes]`, or infinity if labels differ."""
    result = np.full(len(labels), np.inf, np.float32)
    for v in range(len(labels)):
        if label == -1 or labels[v] == label:
            total = np.float32(0)
            for k in range(len(query)):
                excess = max(query[k] - index[nodes[v], k], np.float32(0))
                total += excess * excess
            result[v] = total
    return result


@compiled
def _min_over_neighbours(indptr: np.ndarray, indices: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the least of each node's value and its neighbours' values."""
    least = values.copy()
    for v in range(len(values)):
        if values[v] < np.inf:
            for edge in range(indptr[v], indptr[v + 1]):
                least[indices[edge]] = min(least[indices[edge]], values[v])
    return least


def _takes(choices: np.ndarray, node: int, labels: np.ndarray) -> np.ndarray:
    """Return whether a query node may map to target nodes with these [N] labels."""
    own = choices[choices[:, 0] == node, 1]
    return np.isin(labels, own) if len(own) else np.ones(len(labels), bool)


def central_node(query: GraphArrays) -> int:
    """Return the node with the least distance to the farthest, and then to all the others."""
    return int(_remoteness(query.indptr, query.indices).argmin())


@compiled
def _remoteness(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    count = len(indptr) - 1
    remoteness = np.empty(count, np.int64)
    for u in range(count):
        hops = bfs(indptr, indices, u, count, count)[:, 1]
        remoteness[u] = hops[-1] * count * count + hops.sum()
    return remoteness


def vote(
    query: GraphArrays,
    embedded: np.ndarray,
    target: GraphArrays,
    index: np.ndarray,
    types: tuple[np.ndarray, np.ndarray] | None = None,
    choices: np.ndarray = NO_CHOICES,
    anchor: int = -1,
) -> Votes:
    """Score every target node v as the image of the query's anchor.

    Each query node k <= HOPS hops from the anchor votes with its lowest violation among the
    target nodes that have its label and type, and are within k hops of v.

    Args:
        query: Its labels must be numbered as the target's. A label of -1 matches any.
        embedded: [n, D] float32 embeddings of the query's nodes.
        index: [N, D] float32 embeddings of the target's nodes.
        types: The [n] and [N] node types of both, numbered alike. A query's -1 matches any.
        choices: `Pattern.choices`, for the nodes that take several labels.
        anchor: By default the query's most central node.
    """
    tree = bfs(*query[:2], central_node(query) if anchor < 0 else anchor, HOPS, len(query.labels))
    voters, mean = tree[:, :2], np.full(len(target.labels), np.inf, np.float32)
    anchors, nodes, indptr, indices = region(target, query.labels[voters[:, 0]], voters[:, 1])
    labels, total = target.labels[nodes], np.zeros(len(nodes), np.float32)
    for u, hops in voters.tolist():
        violations = _violations(embedded[u], query.labels[u], index, nodes, labels)
        if types and types[0][u] != MISSING:
            violations[types[1][nodes] != types[0][u]] = np.inf
        if query.labels[u] == MISSING:
            violations[~_takes(choices, u, labels)] = np.inf
        for _ in range(hops):
            violations = _min_over_neighbours(indptr, indices, violations)
        total += violations
    mean[nodes[anchors]] = total[anchors] / len(voters)
    return Votes(int(tree[0, 0]), mean)


def alignment_matrix(
    query: np.ndarray,
    query_labels: np.ndarray,
    target: np.ndarray,
    target_labels: np.ndarray,
    types: tuple[np.ndarray, np.ndarray],
    choices: np.ndarray = NO_CHOICES,
) -> np.ndarray:
    """Return the violations between [n, D] query and [m, D] target embeddings, ready for JSON.

    The result is an [n, m] array of Python floats, with None where the labels differ, or the
    [n] and [m] `types`, or where a label is not among a node's `choices`.
    """
    nodes, columns = zip(query, query_labels, strict=True), np.arange(len(target))
    rows = [_violations(row, label, target, columns, target_labels) for row, label in nodes]
    same_type = (types[0][:, None] == MISSING) | (types[0][:, None] == types[1])
    taken = np.array([_takes(choices, node, target_labels) for node in range(len(query))])
    return np.where(np.isfinite(rows) & same_type & taken, rows, np.array(None))
