"""A target and a query as the compiled search sees them, and what one image costs a query node.

Throughout this package, `u` and `w` are query nodes, and `v` and `x` are target nodes.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_sets import NodeSets
from hgnn_dist.matching.exact.pattern import Pattern, is_allowed
from hgnn_dist.matching.exact.profiles import MAX_LABEL_COUNT, Profiles
from hgnn_dist.matching.exact.rules import ADJACENT, Rules
from hgnn_dist.matching.exact.symmetry import ascending, symmetry
from hgnn_dist.matching.near.arcs import ArcTable

FORBIDDEN = 1 << 24  # a cost above every budget


class Target(NamedTuple):
    """A target of N nodes.

    Attributes:
        indptr, indices, edge_types, loops, labels: As in `GraphArrays`.
        types: [N] the type of each node, or MISSING.
        signature: As in `Profiles`.
        members: [N] the number of each node's member graph. A single graph is one member.
        order: [N] the nodes, sorted by member and then by label.
        keys: [N] for each entry of `order`, member * (labels + 1) + label + 1.
    """

    indptr: np.ndarray
    indices: np.ndarray
    edge_types: np.ndarray
    loops: np.ndarray
    labels: np.ndarray
    types: np.ndarray
    signature: np.ndarray
    members: np.ndarray
    order: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, graph: LabelledGraph, profiles: Profiles, members: np.ndarray) -> "Target":
        keys = members * (len(graph.classes) + 1) + graph.arrays.labels + 1
        order, types = np.argsort(keys, kind="stable"), graph.types_in(graph).astype(np.int64)
        return cls(*graph.arrays, types, profiles.signature, members, order, keys[order])


class Query(NamedTuple):
    """A query of n nodes.

    Attributes:
        pairs: As in `Rules`. Its order of images leaves one of the mappings that are symmetric.
        kinds: [n, n] the type of the edge from one node to another, with loops on the diagonal.
        unmet: [query edge types, target edge types] how many arcs of the first the second lacks,
            or FORBIDDEN. Column 0 is for no edge, and so counts all the arcs.
        takes: [n, labels + 1] the labels that each node allows. The last column is for none.
        labels, types, roles, starts, allowed: As in `Pattern`.
        signature: As in `Profiles`.
    """

    pairs: NodeSets
    kinds: np.ndarray
    unmet: np.ndarray
    takes: np.ndarray
    labels: np.ndarray
    types: np.ndarray
    roles: np.ndarray
    starts: np.ndarray
    allowed: np.ndarray
    signature: np.ndarray

    @classmethod
    def of(cls, pattern: Pattern, table: ArcTable, labels: int) -> "Query":
        count = len(pattern.labels)
        rules = Rules.of(pattern._replace(ascending=ascending(symmetry(pattern).orbits)))
        takes = np.ones((count, labels + 1), bool)
        takes[pattern.choices[:, 0]] = False
        takes[tuple(pattern.choices.T)] = True
        unmet = np.where(table.forbidden(pattern.induced), FORBIDDEN, table.unmet)
        signature = Profiles.of(pattern.indptr, pattern.indices, pattern.labels).signature
        nodes = takes, pattern.labels, pattern.types.astype(np.int64)
        confined = pattern.roles, pattern.starts, pattern.allowed
        return cls(rules.pairs, pattern.type_matrix(), unmet, *nodes, *confined, signature)


@inlined
def bisect(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """Return the first position from `start` to `stop` of a sorted array with `value` or more."""
    while start < stop:
        middle = (start + stop) >> 1
        if values[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return start


@inlined
def deficit(target: Target, query: Query, u: int, x: int) -> int:
    """Return how many of u's neighbours can find no image beside x, or FORBIDDEN.

    This is the one test of whether a node may map to another.
    """
    if not query.takes[u, target.labels[x]] or 0 <= query.types[u] != target.types[x]:
        return FORBIDDEN
    if not is_allowed(query.roles[u], query.starts, query.allowed, x):
        return FORBIDDEN
    lacking = 0
    for k in range(MAX_LABEL_COUNT):
        bits = query.signature[u, k] & ~target.signature[x, k]
        while bits:
            bits &= bits - 1
            lacking += 1
    return max(lacking, len(query.pairs[u, ADJACENT]) - target.indptr[x + 1] + target.indptr[x])


@lean
def deficits(target: Target, query: Query, u: int, nodes: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(nodes)):
        out[at] = deficit(target, query, u, nodes[at])
