"""The likeliest parents of an item by untrained similarity, and the signals that describe each."""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.hierarchy.placement.overlap import NUM_OVERLAPS, Overlap
from hgnn_dist.hierarchy.placement.similarity import Items, Similarity, num_measures
from hgnn_dist.hierarchy.structure import Hierarchy, mark_ancestors
from hgnn_dist.jit import compiled

LENGTH = 64
LINKS = 2  # the most parents through which a candidate exchanges messages
# How much each of the similarities counts in the shortlist: a node's own, and its best child's.
WEIGHTS = np.array(
    [[0.8, 1.1, 0, 0.1, 0, 0.1, 0.7, 0, 0], [0.7, 0.6, 0.15, 0.15, 0, 0.5, 0.2, 0.2, 0.05]],
    np.float32,
)
PLAIN_WEIGHTS = np.array([[0.3, 1.0], [0.3, 1.0]], np.float32)
SIZE_WEIGHT = 0.11  # of the logarithm of its number of children
SUMMARIES, SHAPES = 8, 5  # the signals for each measure, and those of the hierarchy alone
CHUNK_VALUES = 1 << 24


def num_signals(has_text: bool) -> int:
    return SHAPES + SUMMARIES * num_measures(has_text) + NUM_OVERLAPS * has_text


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
                    _describe(best, similar, seen, hierarchy.depths, *family, *out)
            if self._overlap and items.words:
                counted = list(map(self._parents, selves[chunk]))
                words = items.words.take(np.arange(start, start + len(counted)))
                signals[..., -NUM_OVERLAPS:] = self._overlap.of(words, part.nodes, counted)
            part.signals[:] = signals
        return lists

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


@compiled
def _summarise(nodes: np.ndarray, similar: np.ndarray, seen: np.ndarray, out: np.ndarray) -> int:
    """Count the nodes seen, and put their two best similarities and the sum in [3, measures]."""
    count = 0
    for node in nodes:
        if seen[node]:
            count += 1
            for k in range(len(similar)):
                value = similar[k, node]
                out[1, k] = max(out[1, k], min(out[0, k], value))
                out[0, k] = max(out[0, k], value)
                out[2, k] += value
    return count


@compiled
def _describe(
    candidates: np.ndarray,
    similar: np.ndarray,
    seen: np.ndarray,
    depths: np.ndarray,
    up: np.ndarray,
    parents: np.ndarray,
    down: np.ndarray,
    children: np.ndarray,
    signals: np.ndarray,
    links: np.ndarray,
) -> None:
    """Fill one item's [C, S] signals and its links, from [measures, N] similarities."""
    # The candidates and then their parents, each once, so that a wide family is summarised once.
    listed, width = list(candidates), len(similar)
    for node in candidates:
        for parent in parents[up[node] : up[node + 1]]:
            if parent not in listed:
                listed.append(parent)
    families, counts = np.zeros((len(listed), 3, width), np.float32), np.zeros(len(listed))
    for slot, node in enumerate(listed):
        own = children[down[node] : down[node + 1]]
        counts[slot] = _summarise(own, similar, seen, families[slot])
    for slot, node in enumerate(candidates):
        out, family, count, linked = signals[slot], families[slot], counts[slot], 0
        out[1], out[2], out[4] = count == 0, math.log1p(count) / 2, math.log1p(depths[node]) / 2
        # By measure: itself; its best, second and mean child; its best sibling, parent and
        # grandparent; and all its children together.
        kin = out[SHAPES : SHAPES + SUMMARIES * width].reshape(SUMMARIES, width)
        for k in range(width):
            kin[0, k], kin[1, k], kin[2, k] = similar[k, node], family[0, k], family[1, k]
            kin[3, k] = family[2, k] / max(count, 1)
            kin[7, k] = math.log1p(max(family[2, k], 0)) / 2
        for parent in parents[up[node] : up[node + 1]]:
            at = listed.index(parent)
            out[3], family = max(out[3], math.log(counts[at]) / 2), families[at]
            for k in range(width):
                kin[4, k] = max(kin[4, k], family[1 if family[0, k] == kin[0, k] else 0, k])
                kin[5, k] = max(kin[5, k], similar[k, parent])
                for above in parents[up[parent] : up[parent + 1]]:
                    kin[6, k] = max(kin[6, k], similar[k, above])
            if at < len(candidates) and linked < LINKS:
                links[slot, linked] = at
                linked += 1
