"""A connected pattern, how it grows, and whether two are the same."""

from typing import NamedTuple

import networkx
import numpy as np

from hgnn_dist.graph.keyed import scramble
from hgnn_dist.jit import compiled
from hgnn_dist.matching.motifs.arms import Target


class Shape(NamedTuple):
    """A pattern of n nodes, each of which but the first is joined to an earlier one.

    Attributes:
        kinds: [n] each node's kind.
        arms: [m, 3] sorted rows of (node, arm, the node at its far end). An arc has a row for
            each end.
    """

    kinds: np.ndarray
    arms: np.ndarray

    @classmethod
    def single(cls, kind: int) -> "Shape":
        return cls(np.array([kind]), np.empty((0, 3), np.int64))

    def grown(self, target: Target, node: int, arm: int, end: int) -> "Shape":
        """Add an arc from `node` to `end`, which is a new node if it is n."""
        kinds = self.kinds
        if end == len(kinds):
            kinds = np.concatenate((kinds, [target.arms[arm].far]))
        added = [(node, arm, end), (end, target.reverse[arm], node)][: 1 + (node != end)]
        rows = np.concatenate((self.arms, added))
        return Shape(kinds, rows[np.lexsort(rows.T[::-1])])

    def as_query(self, target: Target) -> networkx.MultiGraph:
        """Return the pattern with the user's labels and types."""
        graph = networkx.MultiDiGraph() if target.directed else networkx.MultiGraph()
        for node, kind in enumerate(self.kinds.tolist()):
            named = zip(("label", "type"), target.kinds[kind], strict=True)
            graph.add_node(node, **{key: name for key, name in named if name is not None})
        for node, number, end in self.arms.tolist():
            arm = target.arms[number]
            if not arm.incoming and (target.directed or node <= end):
                graph.add_edge(node, end, **({} if arm.label is None else {"label": arm.label}))
        return graph


class Seen:
    """A set of shapes, up to isomorphism."""

    def __init__(self) -> None:
        self._trees, self._others = set[int](), dict[int, list[Shape]]()

    def add(self, shape: Shape) -> bool:
        """Add a shape, and return whether it is new."""
        key = _fingerprint(*shape)
        if len(shape.arms) == 2 * len(shape.kinds) - 2:  # colour refinement tells all trees apart
            new = key not in self._trees
            self._trees.add(key)
            return new
        alike = self._others.setdefault(key, [])
        if any(_isomorphic(shape, other) for other in alike):
            return False
        alike.append(shape)
        return True


def _isomorphic(*shapes: Shape) -> bool:
    graphs = [networkx.DiGraph() for _ in shapes]
    for graph, shape in zip(graphs, shapes, strict=True):
        for node, arm, end in shape.arms.tolist():
            graph.add_edge(node, end)
            graph[node][end][arm] = True
    return bool(networkx.is_isomorphic(*graphs, edge_match=dict.__eq__))


@compiled
def _fingerprint(kinds: np.ndarray, arms: np.ndarray) -> int:
    """Hash the colours that n rounds of Weisfeiler and Leman's refinement give."""
    colours, sums, total = kinds.copy(), kinds.copy(), 0
    for _ in range(len(kinds)):
        for row in range(len(arms)):
            sums[arms[row, 0]] += scramble(colours[arms[row, 2]] + scramble(arms[row, 1]))
        for node in range(len(kinds)):
            colours[node] = sums[node] = scramble(sums[node])
            total += colours[node]
    return total
