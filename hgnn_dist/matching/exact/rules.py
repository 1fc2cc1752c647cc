"""What a pattern asks of each pair of its nodes, as sets of nodes."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import lean
from hgnn_dist.matching.exact.node_sets import NodeSets, dtype_for, nothing
from hgnn_dist.matching.exact.pattern import Pattern

ADJACENT, APART, ABOVE, BELOW, BOUND = range(5)


class Rules(NamedTuple):
    """The constraints between the n nodes of a query.

    Attributes:
        pairs: [n, 5] for each node u, in the column
            ADJACENT: its neighbours;
            APART: the nodes whose image must not be adjacent to u's, or only by certain edges;
            ABOVE, BELOW: those whose image must be a higher, or a lower, target node than u's;
            BOUND: those in any of the last three.
        outward: [n, edge types] the nodes w, ADJACENT or APART, for which a target edge of that
            type may lead from the image of u to that of w.
        inward: [n, edge types] the same for the edge from w to u.
        typed: Whether edge types matter. If not, the last two have the one column 0.
    """

    pairs: NodeSets
    outward: NodeSets
    inward: NodeSets
    typed: bool

    @classmethod
    def of(cls, pattern: Pattern) -> "Rules":
        count = len(pattern.labels)
        typed = _is_typed(pattern.edge_types, pattern.apart, pattern.compatible)
        widths = 5, *[pattern.compatible.shape[1] if typed else 1] * 2
        pairs, outward, inward = (NodeSets.empty_sets((count, n), dtype_for(count)) for n in widths)
        rules = cls(pairs, outward, inward, typed)
        _fill(pattern, rules)
        return rules


@lean
def _is_typed(edge_types: np.ndarray, apart: np.ndarray, compatible: np.ndarray) -> bool:
    for own in edge_types:
        for kind in range(1, compatible.shape[1]):  # type 0 is no edge
            if not compatible[own, kind]:
                return True
    for row in range(len(apart)):
        for kind in range(1, compatible.shape[1]):
            if compatible[apart[row, 2], kind]:
                return True
    return False


@lean
def _fill(pattern: Pattern, rules: Rules) -> None:
    pairs, everyone = rules.pairs, nothing(rules.pairs)
    for u in range(len(pairs)):
        everyone += u
        for arc in range(pattern.indptr[u], pattern.indptr[u + 1]):
            w = pattern.indices[arc]
            pairs[u, ADJACENT] += w
            for kind in range(rules.outward.shape[1]):
                if not rules.typed or pattern.compatible[pattern.edge_types[arc], kind]:
                    rules.outward[u, kind] += w
                    rules.inward[w, kind] += u
    for row in range(len(pattern.apart)):
        u, w = pattern.apart[row, 0], pattern.apart[row, 1]
        pairs[u, APART] += w
        for kind in range(1, rules.outward.shape[1]):
            if pattern.compatible[pattern.apart[row, 2], kind]:
                rules.outward[u, kind] += w
                rules.inward[w, kind] += u
    for row in range(len(pattern.ascending)):
        u, w = pattern.ascending[row, 0], pattern.ascending[row, 1]
        pairs[u, ABOVE] += w
        pairs[w, BELOW] += u
    for u in range(len(pairs)):
        if pattern.induced:
            pairs[u, APART] = everyone - pairs[u, ADJACENT] - u
        pairs[u, BOUND] = pairs[u, APART] | pairs[u, ABOVE] | pairs[u, BELOW]
