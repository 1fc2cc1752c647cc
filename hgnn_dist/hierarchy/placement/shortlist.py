"""The likeliest parents of an item by untrained similarity, and the signals that describe each."""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.hierarchy.placement.families import NUM_LIKELIHOODS, Families
from hgnn_dist.hierarchy.placement.kin import LINKS, SHAPES, SUMMARIES, describe
from hgnn_dist.hierarchy.placement.overlap import NUM_OVERLAPS, Overlap
from hgnn_dist.hierarchy.placement.similarity import Items, Similarity, num_measures
from hgnn_dist.hierarchy.placement.words import Words
from hgnn_dist.hierarchy.structure import Hierarchy, mark_ancestors
from hgnn_dist.jit import compiled

LENGTH = 64
# How much each of the similarities counts in the shortlist: a node's own, and its best child's.
WEIGHTS = np.array(
    [[0.8, 1.1, 0, 0.1, 0, 0.1, 0.7, 0, 0], [0.7, 0.6, 0.15, 0.15, 0, 0.5, 0.2, 0.2, 0.05]],
    np.float32,
)
PLAIN_WEIGHTS = np.array([[0.3, 1.0], [0.3, 1.0]], np.float32)
SIZE_WEIGHT = 0.11  # of the logarithm of its number of children
OF_WORDS = NUM_OVERLAPS + NUM_LIKELIHOODS  # the last signals, if there is text
CHUNK_VALUES = 1 << 24


def num_signals(has_text: bool) -> int:
    return SHAPES + SUMMARIES * num_measures(has_text) + OF_WORDS * has_text


class Shortlists(NamedTuple):
    """C candidate parents for each of B items, the most similar first.

    Attributes:
        nodes: [B, C] the candidates, followed by -1 if there are too few.
        signals: [B, C, S] float16 inputs of the ranker. The first is the shortlist's own score.
        links: [B, C, LINKS] the positions in the same list of each one's parents, or -1.
        nearest: [B] the node with the most similar features, or -1.
    """

    nodes: np.ndarray
    signals: np.ndarray
    links: np.ndarray
    nearest: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Shortlists":
        return Shortlists._make(array[rows] for array in self)


class Shortlister:
    """Makes shortlists from those nodes of a hierarchy that the [N] mask `visible` marks."""

    def __init__(self, hierarchy: Hierarchy, nodes: Items, visible: np.ndarray) -> None:
        self._whole, self._nodes, self._visible = hierarchy, nodes, visible
        edges = hierarchy.edges[visible[hierarchy.edges].all(1)]
        self._hierarchy = Hierarchy(edges, hierarchy.num_nodes)
        self._similarity = Similarity(nodes, visible)
        self._overlap = nodes.words and Overlap(nodes.words, self._similarity, edges)
        self._families = nodes.words and Families(self._similarity, edges, visible)

    def for_nodes(self, nodes: np.ndarray, length: int = LENGTH, tell: bool = False) -> Shortlists:
        """Treat each of [B] nodes as a new item. The arguments are those of `for_items`."""
        return self.for_items(self._nodes.take(nodes), nodes, length, tell)

    def for_items(
        self, items: Items, selves: np.ndarray, length: int = LENGTH, tell: bool = False
    ) -> Shortlists:
        """Return the shortlists of B items.

        Args:
            selves: [B] the node that each item is, or -1. It is hidden, with all that is under it.
            length: C, unless the hierarchy has fewer nodes.
            tell: Put a node's own parents on its list, however unlike it they are.
        """
        hierarchy, has_text = self._hierarchy, items.words is not None
        count, shape = hierarchy.num_nodes, (items.size, min(length, hierarchy.num_nodes))
        lists = Shortlists(
            np.full(shape, -1),
            np.zeros((*shape, num_signals(has_text)), np.float16),
            np.full((*shape, LINKS), -1, np.int16),
            np.full(items.size, -1),
        )
        prepared, weights = self._similarity.prepare(items), WEIGHTS if has_text else PLAIN_WEIGHTS
        marks, below = np.full(count, -1), np.empty(count, np.int64)
        step = max(8, CHUNK_VALUES // (count * num_measures(has_text)))
        family = *hierarchy.parents, *hierarchy.children
        for start in range(0, items.size, step):
            chunk = slice(start, start + step)
            similarities, part = self._similarity.rows(prepared, chunk), lists.take(chunk)
            signals = np.zeros(part.signals.shape, np.float32)
            for row, node in enumerate(selves[chunk]):
                seen, similar = self._visible.copy(), np.ascontiguousarray(similarities[:, row])
                if node >= 0:  # with children in the place of parents, this finds descendants
                    under = mark_ancestors(node, start + row, marks, below, *self._whole.children)
                    seen[node] = seen[below[:under]] = False
                if seen.any():
                    part.nearest[row] = np.where(seen, similar[0], -np.inf).argmax()
                    own, as_child = weights @ similar
                    scores = _scores(own, as_child, seen, hierarchy.edges)
                    best = _best(scores, min(shape[1], int(np.count_nonzero(seen))))
                    if tell:
                        best = _including(best, self._parents(node))
                    part.nodes[row, : len(best)], signals[row, : len(best), 0] = best, scores[best]
                    out = signals[row], part.links[row]
                    describe(best, similar, seen, hierarchy.depths, *family, *out)
            part.signals[:] = signals
        if items.words:
            self._compare_words(items.words, selves, lists)
        return lists

    def _compare_words(self, words: Words, selves: np.ndarray, lists: Shortlists) -> None:
        """Fill in the last OF_WORDS signals."""
        assert self._overlap and self._families  # noqa: PT018
        step = max(1, CHUNK_VALUES // math.prod(lists.signals.shape[1:]))
        for start in range(0, len(selves), step):
            rows = np.arange(start, min(start + step, len(selves)))
            some, candidates = words.take(rows), lists.nodes[rows]
            parents = list(map(self._parents, selves[rows]))
            own = np.stack([np.isin(*it) for it in zip(candidates, parents, strict=True)])
            overlaps = self._overlap.of(some, candidates, parents)
            likelihoods = self._families.of(some, candidates, selves[rows], own)
            lists.signals[rows, :, -OF_WORDS:] = np.dstack([overlaps, likelihoods])

    def _parents(self, node: int) -> np.ndarray:
        indptr, parents = self._hierarchy.parents
        return parents[indptr[max(node, 0)] : indptr[node + 1]]  # none for -1


def _including(best: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Replace the last of the `best` nodes by any `wanted` ones that are missing."""
    listed = np.r_[best, np.setdiff1d(wanted, best)]
    return listed[np.sort(np.argsort(~np.isin(listed, wanted), kind="stable")[: len(best)])]


@compiled
def _scores(
    own: np.ndarray, as_child: np.ndarray, seen: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return [N] scores, from each node's similarity, its best child's and its family's size."""
    best, counts = np.float32(0.3) * as_child, np.zeros(len(own), np.int32)  # a leaf has no child
    for i in range(len(edges)):
        child, parent = np.uint64(edges[i, 0]), np.uint64(edges[i, 1])
        if seen[child]:
            best[parent] = max(best[parent], as_child[child])
            counts[parent] += 1
    for node in range(len(own)):
        size = SIZE_WEIGHT * math.log(np.float32(counts[node])) if counts[node] > 1 else 0.0
        best[node] = best[node] + own[node] + size if seen[node] else -np.inf
    return best


@compiled
def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest scores, in order. Of equal ones, the earlier wins."""
    best, least, filled = np.empty(count, np.int64), -np.inf, 0
    for node in range(len(scores)):
        if scores[node] > least:
            at = min(filled, count - 1)
            while at and scores[best[at - 1]] < scores[node]:
                best[at] = best[at - 1]
                at -= 1
            best[at], filled = node, min(filled + 1, count)
            least = scores[best[-1]] if filled == count else least
    return best[:filled]
