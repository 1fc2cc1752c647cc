"""Ranking a target's places for a query: a shortlist from the index, then alignment."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.jit import compiled
from hgnn_dist.matching.query.aligning import Alignments, Embedded, align

STARTS = 4  # query nodes that each get a shortlist
SHORTLIST = 256
SLACK_WEIGHT = 0.02  # of the distance, since every query fits the densest neighbourhoods
FIRST_WIDTH, FIRST_BUDGET = 4, 1  # of the alignment of the whole shortlist
WIDTH, SPARE = 16, 2  # of that of its best, which are so many times as many as are wanted
ANY = 2**30  # edges


class Ranker:
    """Proposes the mappings of any number of queries into one target."""

    def __init__(self, target: Embedded) -> None:
        self.target = target

    @cached_property
    def _by_label(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.target.graph.labels, kind="stable")
        return order, self.target.graph.labels[order]

    def rank(self, query: Embedded, top: int) -> Alignments:
        """Return mappings of a connected query, best first, of which `top` or so differ in place."""
        starts = list(_starts(query))
        lists = [self.shortlist(query, u, max(SHORTLIST, SPARE * top)) for u in starts]
        first = _joined(
            align(query, self.target, u, places, FIRST_WIDTH, FIRST_BUDGET)
            for u, places in zip(starts, lists, strict=True)
        )
        start_of, places = np.repeat(starts, list(map(len, lists))), np.concatenate(lists)
        ranking = first.ranking()
        whole = (first.unreached + first.missing)[ranking] == 0
        again = ranking[~whole][: SPARE * top]
        parts = [_taken(first, ranking[whole])]
        for u in starts:
            parts.append(align(query, self.target, u, places[again[start_of[again] == u]], WIDTH, ANY))
        return _taken(found := _joined(parts), found.ranking())

    def shortlist(self, query: Embedded, u: int, count: int) -> np.ndarray:
        """Return up to `count` target nodes with u's label, whose embeddings fit its own best."""
        nodes, labels = self._by_label
        if (label := query.graph.labels[u]) != MISSING:
            nodes = nodes[slice(*labels.searchsorted([label, label + 1]))]
        if len(nodes) <= count:
            return nodes
        degree = query.graph.indptr[u + 1] - query.graph.indptr[u]
        scores = _misfits(query.embeddings[u], degree, self.target, nodes)
        return nodes[scores.argpartition(count)[:count]]


def _starts(query: Embedded) -> Iterator[int]:
    """Yield the query nodes that ask most of a place, no two of them adjacent."""
    demands, graph = query.embeddings.sum(1), query.graph
    for _ in range(STARTS):
        if demands[u := int(demands.argmax())] > -np.inf:
            demands[u] = demands[graph.indices[graph.indptr[u] : graph.indptr[u + 1]]] = -np.inf
            yield u


def _joined(parts: Iterator[Alignments] | list[Alignments]) -> Alignments:
    return Alignments(*map(np.concatenate, zip(*parts, strict=True)))


def _taken(alignments: Alignments, rows: np.ndarray) -> Alignments:
    return Alignments(*(array[rows] for array in alignments))


@compiled
def _misfits(embedding: np.ndarray, degree: int, target: Embedded, nodes: np.ndarray) -> np.ndarray:
    """Return one query node's violation at each of the nodes, plus its weighted distance."""
    scores, indptr = np.full(len(nodes), np.inf, np.float32), target.graph.indptr
    for at, v in enumerate(nodes):
        lacking = degree - (indptr[v + 1] - indptr[v])
        if lacking <= FIRST_BUDGET:
            total = np.float32(max(lacking, 0))
            for k in range(len(embedding)):
                gap = embedding[k] - target.embeddings[v, k]
                total += max(gap, np.float32(0)) * gap + np.float32(SLACK_WEIGHT) * abs(gap)
            scores[at] = total
    return scores
