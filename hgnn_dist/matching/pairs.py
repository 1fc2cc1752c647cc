"""Queries for neighbourhoods: one that fits, and verified negatives of three kinds."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled
from hgnn_dist.matching.patches import Patches, blank
from hgnn_dist.matching.verify import NO, anchor_misfit, contains

POSITIVE, RANDOM, EDGES_ADDED, WRONG_ANCHOR = range(4)
NEGATIVES = {"random": RANDOM, "edges_added": EDGES_ADDED, "wrong_anchor": WRONG_ANCHOR}
ATTEMPTS = 12


class Pairs(NamedTuple):
    targets: Patches
    queries: Patches
    target_of: np.ndarray  # for each query
    kinds: np.ndarray  # for each query


def pairs_for(targets: Patches, smallest: np.ndarray, seed: int) -> Pairs:
    """Queries of at least `smallest[t]` nodes for each target that is larger than that.

    A negative is left out if no attempt gave one that exact search rules out.
    """
    queries = _draw(targets, smallest, seed)
    drawn = np.flatnonzero(queries.sizes)
    return Pairs(targets, queries.take(drawn), *np.divmod(drawn, 4))


@compiled
def _draw(targets: Patches, smallest: np.ndarray, seed: int) -> Patches:
    # In compiled code this is Numba's own generator, not NumPy's global one.
    np.random.seed(seed)
    count = len(targets.sizes)
    queries = blank(4 * count, targets.labels.shape[1])
    for t in range(count):
        if targets.sizes[t] <= smallest[t]:
            continue
        twins = 1 + np.flatnonzero(targets.labels[t, 1 : targets.sizes[t]] == targets.labels[t, 0])
        for kind in range(4):
            q = 4 * t + kind
            for _ in range(ATTEMPTS):
                # Sizes are drawn alike for every kind, so that size tells nothing.
                size = np.random.randint(smallest[t], targets.sizes[t])
                source, start = t, 0
                if kind == RANDOM:
                    source = np.random.randint(0, count)
                elif kind == WRONG_ANCHOR and len(twins):
                    start = twins[np.random.randint(0, len(twins))]
                if targets.sizes[source] < size:
                    continue
                _grow(targets, source, start, size, queries, q)
                if kind == EDGES_ADDED:
                    _add_edges(queries, q)
                if kind == POSITIVE:
                    break
                hard = kind != WRONG_ANCHOR or anchor_misfit(targets, t, queries, q) == 0
                if hard and contains(targets, t, queries, q) == NO:
                    break
            else:
                queries.sizes[q] = 0
    return queries


@compiled
def _grow(targets: Patches, t: int, start: int, size: int, queries: Patches, q: int) -> None:
    """A connected subgraph grown at random from `start`, half the time with edges dropped."""
    links, available = targets.links[t], targets.sizes[t]
    chosen = np.empty(size, np.int64)
    reached_from = np.full(available, -1)  # a position in `chosen`
    frontier, waiting = np.empty(available, np.int64), 1
    frontier[0], reached_from[start] = start, 0
    dropping = np.random.random() * 0.5 if np.random.random() < 0.5 else 0.0
    queries.sizes[q] = size
    queries.links[q] = 0
    for i in range(size):
        pick = np.random.randint(0, waiting)
        node = chosen[i] = frontier[pick]
        waiting -= 1
        frontier[pick] = frontier[waiting]
        queries.labels[q, i] = targets.labels[t, node]
        for j in range(i):
            if links[node, chosen[j]] and (
                j == reached_from[node] or np.random.random() >= dropping
            ):
                queries.links[q, i, j] = links[node, chosen[j]]
                queries.links[q, j, i] = links[chosen[j], node]
        for other in range(available):
            if links[node, other] and reached_from[other] < 0:
                frontier[waiting], reached_from[other] = other, i
                waiting += 1


@compiled
def _add_edges(queries: Patches, q: int) -> None:
    """Join one to three more pairs, each by a copy of one of the query's own edges."""
    size, links = queries.sizes[q], queries.links[q]
    ends = np.nonzero(links)
    wanted = np.random.randint(1, 4)
    for _ in range(ATTEMPTS):
        i, j = np.random.randint(0, size), np.random.randint(0, size)
        if wanted and i != j and not links[i, j]:
            copied = np.random.randint(0, len(ends[0]))
            a, b = ends[0][copied], ends[1][copied]
            links[i, j], links[j, i] = links[a, b], links[b, a]
            wanted -= 1
