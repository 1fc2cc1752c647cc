"""First points for a node table, constructed on a spanning forest of any graph."""

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.store.store import Store

RADIUS = 8.0  # a table is float32, and the layers after it need room
EDGE_LENGTH = 2.0


def tree_tangents(
    store: Store, edges: str, dim: int, hyperbolic: bool, seed: int = 0
) -> np.ndarray:
    """Return [N, dim] tangent vectors for the store's nodes, the same for any partitioning.

    Args:
        edges: The edges that carry messages, "all" or "train". No other edge is looked at.
    """
    lists, rows = Ragged(*store.adjacency(edges)), store.source_rows()
    pairs = np.c_[rows[lists.row_ids()], rows[lists.values]]
    neighbours = Adjacency.of(pairs[pairs[:, 0] < pairs[:, 1]], len(rows))
    hubs_first = np.argsort(-np.diff(neighbours.indptr), kind="stable")
    forest = Hierarchy.spanning(neighbours, hubs_first)
    return construct(forest, dim, hyperbolic, EDGE_LENGTH, max_radius=RADIUS, seed=seed).tangents()[
        rows
    ]
