"""The filters that look at one target node v alone, for all query nodes u at once."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.exact.node_sets import NodeSet, NodeSets
from hgnn_dist.matching.exact.pattern import Pattern, is_allowed
from hgnn_dist.matching.exact.profiles import MAX_LABEL_COUNT, MAX_SIZE, SIZES, Profiles

TRIED = 256  # seeds, to estimate how many pass the sieve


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
        roles, starts, allowed: As in `Pattern`.
    """

    by_label: NodeSets
    by_loops: NodeSets
    by_size: NodeSets
    signature: np.ndarray
    types: np.ndarray
    roles: np.ndarray
    starts: np.ndarray
    allowed: np.ndarray

    @classmethod
    def of(cls, pattern: Pattern, profiles: Profiles, labels: int, dtype: np.dtype) -> "Sieve":
        shapes = labels + 1, pattern.compatible.shape[1], (MAX_SIZE + 1, SIZES)
        by_label, by_loops, by_size = (NodeSets.empty_sets(shape, dtype) for shape in shapes)
        confined = pattern.roles, pattern.starts, pattern.allowed
        sieve = cls(by_label, by_loops, by_size, profiles.signature, pattern.types, *confined)
        _fill(pattern, profiles.sizes, sieve)
        return sieve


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
def passes(target: Target, sieve: Sieve, u: int, v: int) -> bool:
    """Return whether v has the type and the neighbours' labels that u needs, and is allowed."""
    lacking = 0
    for k in range(MAX_LABEL_COUNT):
        lacking |= sieve.signature[u, k] & ~target.profiles.signature[v, k]
    if lacking or 0 <= sieve.types[u] != target.types[v]:
        return False
    return is_allowed(sieve.roles[u], sieve.starts, sieve.allowed, v)


@inlined
def sift(target: Target, sieve: Sieve, v: int) -> NodeSet:
    """Return the query nodes for which v passes the sieve."""
    nodes = sieve.by_label[target.arrays.labels[v]] | sieve.by_label[-1]
    if not nodes:
        return nodes
    nodes &= sieve.by_loops[target.arrays.loops[v]]
    for column in range(SIZES):
        nodes &= sieve.by_size[target.profiles.sizes[v, column], column]
    for u in nodes:
        if not passes(target, sieve, u, v):
            nodes -= u
    return nodes


@lean
def passing_share(target: Target, sieve: Sieve, u: int, nodes: np.ndarray) -> float:
    """Estimate, from a few of `nodes`, the share of them that pass the sieve for u. It is not 0."""
    tried = passed = 1
    for at in range(0, len(nodes), len(nodes) // TRIED + 1):
        tried, passed = tried + 1, passed + (u in sift(target, sieve, nodes[at]))
    return passed / tried
