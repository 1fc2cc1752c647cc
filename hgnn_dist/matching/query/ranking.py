"""Ranking a target's places for a query: a shortlist from the index, and then alignment."""

from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled
from hgnn_dist.matching.exact.filtering import Filter
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.profiles import Profiles
from hgnn_dist.matching.members.bits import popcount
from hgnn_dist.matching.query.aligning import Alignments, Embedded, Sought, align

SLACK_WEIGHT = 0.02  # of the distance, or the densest places would head every list
LACKING_WEIGHT = 4.0  # of each neighbour that a place is sure to lack
SPARE = 2  # so many times as many places as are wanted get a wide beam
ANY = 2**30  # edges


class Effort(NamedTuple):
    """So many query nodes each get so many places, aligned with this width and budget."""

    starts: int
    places: int
    width: int
    budget: int


QUICK, THOROUGH = Effort(4, 256, 4, 1), Effort(8, 1024, 8, 0)


def rank(
    query: Sought, target: Embedded, pattern: Pattern, nodes: Filter, top: int, effort: Effort
) -> Alignments:
    """Return mappings of the query, best first: all exact ones found, and `SPARE * top` others.

    Args:
        pattern: The query's, whose pins say where to start.
        nodes: The target's.
    """
    needs = Profiles.of(pattern.indptr, pattern.indices, pattern.labels).signature
    starts = list(islice(_starts(query, pattern), effort.starts))
    count, lists = max(effort.places, SPARE * top), []
    for u in starts:
        seeds = nodes.seeds(pattern, u)
        scores = _misfits(query, u, needs[u], target, nodes.target.profiles.signature, seeds)
        best = np.flatnonzero(scores < np.inf)
        if len(best) > count:
            best = best[scores[best].argpartition(count)[:count]]
        lists.append(seeds[best])
    first = Alignments.concat(
        align(query, target, u, places, effort.width, effort.budget)
        for u, places in zip(starts, lists, strict=True)
    )
    start_of, places = np.repeat(starts, list(map(len, lists))), np.concatenate(lists)
    ranking = first.ranking()
    exact = (first.unreached + first.missing)[ranking] == 0
    parts, again = [first.take(ranking[exact])], ranking[~exact][: SPARE * top]
    width = wide_beam(len(needs))
    parts += [
        align(query, target, u, places[again[start_of[again] == u]], width, ANY) for u in starts
    ]
    found = Alignments.concat(parts)
    return found.take(found.ranking())


def wide_beam(nodes: int) -> int:
    """Return its width for a query of so many nodes. A small one can afford more."""
    return max(16, min(800 // nodes, 32))


@cache
def compile_ranking() -> None:
    """Compile the ranking, or load it from the cache, by placing a lone node on itself."""
    zeros, none = np.zeros(2, np.int64), np.empty(0, np.int64)
    graph = GraphArrays(zeros, none, none, zeros[1:], zeros[1:])
    query = Sought(graph, np.zeros((1, 1), np.float32), *np.ones((2, 1, 1), bool))
    target, signature = Embedded.of(*query[:2]), Profiles.of(zeros, none, zeros[1:]).signature
    _misfits(query, 0, signature[0], target, signature, zeros[1:])
    align(query, target, 0, zeros[1:], 1, 0)


def _starts(query: Sought, pattern: Pattern) -> Iterator[int]:
    """Yield the query nodes that ask most of a place, no two adjacent, or else the pinned ones."""
    demands, graph = query.embeddings.sum(1), query.graph
    if pattern.confined:
        demands[pattern.roles < 0] = -np.inf
    while demands[u := int(demands.argmax())] > -np.inf:
        demands[u] = demands[graph.indices[graph.indptr[u] : graph.indptr[u + 1]]] = -np.inf
        yield u


@compiled
def _misfits(
    query: Sought, u: int, needs: np.ndarray, target: Embedded, has: np.ndarray, nodes: np.ndarray
) -> np.ndarray:
    """Score each of the target's `nodes` as the image of u. Infinity rules one out.

    Args:
        needs, has: u's row of `Profiles.signature`, and all the target's.
    """
    scores, indptr = np.full(len(nodes), np.inf, np.float32), target.graph.indptr
    degree, own = query.graph.indptr[u + 1] - query.graph.indptr[u], query.embeddings[u]
    for at, v in enumerate(nodes):
        lacking = 0
        for k in range(len(needs)):
            lacking += popcount(needs[k] & ~has[v, k])
        lacking = max(lacking, degree - (indptr[v + 1] - indptr[v]))
        if lacking <= 1 + degree // 4 and query.takes[u, target.graph.labels[v]]:
            total = np.float32(LACKING_WEIGHT * lacking)
            for k in range(len(own)):
                gap = own[k] - target.embeddings[v, k]
                total += max(gap, np.float32(0)) * gap + np.float32(SLACK_WEIGHT) * abs(gap)
            scores[at] = total
    return scores
