"""Checking what a model proposes: a whole mapping by looking it up, a place by exact search."""

from collections.abc import Callable

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.filtering import Hints
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.exact.sieve import Target
from hgnn_dist.matching.near.answers import NearAnswer
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, induce

CONFIRMED, UNDECIDED, RULED_OUT = VERDICTS = "confirmed", "undecided", "ruled_out"


def obeys(
    images: np.ndarray, pattern: Pattern, target: Target, compatible: np.ndarray
) -> np.ndarray:
    """Return which of [P, n] mappings have all that the pattern asks for, apart from labels.

    Args:
        images: Distinct target nodes in each row, or -1 for none.
        compatible: [query edge types, target edge types] which may map to which.
    """
    graph, kinds, count = target.arrays, pattern.type_matrix(), images.shape[1]
    fits = (images >= 0) & ((pattern.types == MISSING) | (pattern.types == target.types[images]))
    for u in np.flatnonzero(pattern.roles >= 0).tolist():
        fits[:, u] &= np.isin(images[:, u], pattern.allowed_for(u))  # type: ignore[arg-type]
    nodes, sizes = images.clip(min=0).astype(np.int64), np.full(len(images), count)
    found = induce(EncodedGraph(*graph[:3], graph.labels), nodes, sizes).links
    found[:, range(count), range(count)] = graph.loops[nodes]
    return np.asarray(fits.all(1) & compatible[kinds, found].all((1, 2)))


def offer(near: NearAnswer, images: np.ndarray, pattern: Pattern, target: Target) -> None:
    """Give the search for near matches those of [P, n] alignments that lack nothing but edges."""
    near.offer(images[obeys(images, pattern, target, near.permitted)])


class Verdicts:
    """What is known of the target nodes to which one query node may map.

    Attributes:
        mappings: For each confirmed node, the [n] target nodes of a mapping that proves it.
    """

    def __init__(self, searcher: Searcher, pattern: Pattern, anchor: int) -> None:
        self._searcher, self._pattern, self._anchor = searcher, pattern, anchor
        self.mappings, self._ruled_out = dict[int, np.ndarray](), set[int]()

    def __getitem__(self, node: int) -> str:
        if node in self.mappings:
            return CONFIRMED
        return RULED_OUT if node in self._ruled_out else UNDECIDED

    def confirm(self, mapping: np.ndarray) -> None:
        self.mappings.setdefault(int(mapping[self._anchor]), mapping.copy())

    def rule_out(self, nodes: list[int]) -> None:
        self._ruled_out.update(nodes)

    def search(self, nodes: list[int], must_stop: Callable[[], bool], once: bool = False) -> None:
        """Decide these nodes by exact search, or with `once`, search until one is confirmed."""
        possible = np.zeros(len(self._searcher.filter.target.types), bool)
        while left := [node for node in nodes if self[node] == UNDECIDED]:
            possible[nodes], possible[left] = False, True
            if (found := self._find(possible, must_stop)) is False:
                self.rule_out(left)
            if once or not found:
                return

    def fill(self, count: int, among: np.ndarray | None, must_stop: Callable[[], bool]) -> None:
        """Search anywhere, or `among` an [N] mask, until so many nodes are confirmed."""
        size = len(self._searcher.filter.target.types)
        possible = np.ones(size, bool) if among is None else among.copy()
        while len(self.mappings) < count:
            possible[list(self.mappings)] = False
            if not self._find(possible, must_stop):
                return

    def _find(self, possible: np.ndarray, must_stop: Callable[[], bool]) -> bool | None:
        """Confirm a node of the [N] mask. Return whether there is one, or None if stopped."""
        hints = Hints(self._anchor, possible=possible)
        for progress in self._searcher.count(self._pattern, hints, steadily=True):
            if len(progress.mappings):
                self.confirm(progress.mappings[0])
                return True
            if must_stop():
                return None
        return False
