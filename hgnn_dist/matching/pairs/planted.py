"""Queries of the sizes that users ask, cut out of the target, as the index's model sees them."""

import numpy as np

from hgnn_dist.jit import compiled
from hgnn_dist.matching.pairs.growth import UNIFORM, grow
from hgnn_dist.matching.pairs.subgraphs import (
    EncodedGraph,
    SubgraphBatch,
    balls,
    empty_batch,
    induce,
    union,
)

SMALLEST, LARGEST = 8, 100  # nodes of a query
ATTEMPTS = 20  # for each of its nodes


def planted_balls(
    graph: EncodedGraph, anchors: np.ndarray, radius: int, limit: int, rng: np.random.Generator
) -> SubgraphBatch:
    """Cut a random query out of `graph` at each anchor, and return the anchor's ball in that query.

    Args:
        radius, limit: As for `balls`.
    """
    sizes = (SMALLEST * ((LARGEST + 1) / SMALLEST) ** rng.random(len(anchors))).astype(np.int64)
    queries = _planted(graph, anchors, sizes, int(rng.integers(2**31)))
    return balls(union(queries), queries.sizes.cumsum() - queries.sizes, radius, limit)


@compiled
def _planted(
    graph: EncodedGraph, anchors: np.ndarray, limits: np.ndarray, seed: int
) -> SubgraphBatch:
    np.random.seed(seed)
    nodes, sizes = np.zeros((len(anchors), LARGEST), np.int64), np.ones(len(anchors), np.int64)
    for b, row in enumerate(nodes):
        row[0] = anchors[b]
        for _ in range(ATTEMPTS * limits[b]):
            node = row[np.random.randint(0, sizes[b])]
            new = graph.indices[np.random.randint(graph.indptr[node], graph.indptr[node + 1])]
            if sizes[b] < limits[b] and new not in row[: sizes[b]]:
                row[sizes[b]] = new
                sizes[b] += 1
    induced, queries = induce(graph, nodes, sizes), empty_batch(len(anchors), LARGEST)
    for b in range(len(anchors)):
        grow(induced, b, 0, sizes[b], UNIFORM, queries, b)
    return queries
