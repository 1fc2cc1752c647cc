"""The fixed samples of nodes and shortest paths on which a graph reconstruction is scored."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.store import fields

NUM_QUERIES = 1000  # how many nodes of a split are ranked against all nodes
ORIGINS, PATHS_EACH = 16, 256


def draw_probes(
    adjacency: Adjacency, renumbered: np.ndarray, seed: int
) -> Iterator[tuple[fields.Field, np.ndarray]]:
    """Draw the samples for validation and for test.

    Args:
        adjacency: The graph, in the source's numbering.
        renumbered: [N] the store's number for each node, which the results use.
        seed: The value of `data.split_seed`.

    Yields:
        Each field with its array: [Q] query nodes, and [P, 3] paths as (node, node, hops).
    """
    rng = np.random.default_rng([seed, 4])
    linked = np.flatnonzero(np.diff(adjacency.indptr))
    chosen = rng.choice(linked, min(2 * NUM_QUERIES, len(linked)), replace=False)
    lengths = np.ones(len(adjacency.indices))
    matrix = csr_array((lengths, adjacency.indices, adjacency.indptr), (adjacency.num_nodes,) * 2)
    for split, queries in zip(fields.QUERIES, np.array_split(chosen, 2), strict=True):
        paths = []
        for origin in queries[:ORIGINS]:
            hops = dijkstra(matrix, indices=origin)
            reached = np.flatnonzero(np.isfinite(hops) & (hops > 0))
            ends = rng.choice(reached, min(PATHS_EACH, len(reached)), replace=False)
            paths.append(np.c_[renumbered[[origin] * len(ends)], renumbered[ends], hops[ends]])
        yield fields.QUERIES[split], renumbered[queries]
        yield fields.PATHS[split], np.concatenate(paths)
