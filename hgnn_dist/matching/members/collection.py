"""A target's member graphs: their names, their index, and a general search of any of them."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.members.kinds import Kinds
from hgnn_dist.matching.members.layout import Layout


class Collection:
    """The M member graphs of a target of N nodes, numbered in the order of their first nodes.

    Args:
        searcher: The general search of the whole target.

    Attributes:
        names: [M] as Python objects, so that a list of thousands is quick to make.
        of_node: [N] the member of each node.
        joined: Whether the target has edges between members. The other attributes leave them out.
        searcher: The general search, for members that prove hard.
        used: Room for a set of any member's nodes.
    """

    def __init__(self, target: LabelledGraph, searcher: Searcher) -> None:
        assert target.graphs is not None
        encoded = target.graphs.dictionary_encode("encode")
        self.names = np.array(encoded.dictionary.to_pylist(), object)
        self.of_node = encoded.indices.to_numpy()
        apart = _apart(target, self.of_node)
        self.joined = apart is not target
        self.searcher = Searcher(apart) if self.joined else searcher
        self.layout = Layout.of(apart.arrays, self.of_node)
        self.kinds = Kinds.of(
            apart.arrays, target.types_in(target), len(target.classes), self.layout
        )
        self.used = np.empty(np.diff(self.layout.first_words).max(), np.int64)
        self._sets = np.empty((0, self.layout.first_words[-1]), np.int64)

    @cached_property
    def positions(self) -> np.ndarray:
        """[N] each node's position in the layout."""
        positions = np.empty_like(self.layout.nodes)
        positions[self.layout.nodes] = np.arange(len(positions))
        return positions

    def sets(self, count: int) -> np.ndarray:
        """Return room for so many bit sets of the collection, which the next call reuses."""
        if count > len(self._sets):
            self._sets = np.empty((count, self._sets.shape[1]), np.int64)
        return self._sets[:count]


def _apart(target: LabelledGraph, member: np.ndarray) -> LabelledGraph:
    """Return the target without its edges between members, which a table of nodes can give it."""
    indptr, indices, edge_types, _, _ = arrays = target.arrays
    inner = member[indices] == member.repeat(np.diff(indptr))
    if inner.all():
        return target
    indptr = np.r_[0, inner.cumsum()][indptr]
    arrays = arrays._replace(indptr=indptr, indices=indices[inner], edge_types=edge_types[inner])
    return replace(target, arrays=arrays)
