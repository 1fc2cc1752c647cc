"""Embed a hierarchy: construct several embeddings of a spanning forest, and keep the best."""

import numpy as np

from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.polar import Polar
from hgnn_dist.hierarchy.scores import Probes, score
from hgnn_dist.hierarchy.structure import Hierarchy

# An edge's length, and the share of the longest path below a node that is kept room for. A low
# share spares the many edges near the root, at the cost of a few deep ones.
SHAPES = ((2.25, 0.5), (2.5, 1.0), (3.5, 0.5))
DISTORTION_WEIGHT = 0.25  # against mean average precision, in choosing between embeddings


def embed(hierarchy: Hierarchy, dim: int, hyperbolic: bool, probes: Probes) -> Polar:
    """Return a point for each node, as chosen on the validation sample `probes`."""
    forest = spanning_forest(hierarchy)
    shapes = SHAPES if hyperbolic else SHAPES[:1]  # flat space has no scale
    tried = (construct(forest, dim, hyperbolic, length, reserve) for length, reserve in shapes)
    return max(tried, key=lambda points: merit(score(points, hierarchy.neighbours, probes)))


def merit(scores: dict[str, float]) -> float:
    return scores["map"] - DISTORTION_WEIGHT * scores["distortion"]


def spanning_forest(hierarchy: Hierarchy) -> Hierarchy:
    """Keep each node's deepest parent."""
    if hierarchy.looks_upside_down:
        hierarchy = Hierarchy.of(hierarchy.edges[:, ::-1], hierarchy.num_nodes)
    if hierarchy.is_forest:
        return hierarchy
    child, parent = hierarchy.edges.T
    edges = hierarchy.edges[np.lexsort((-hierarchy.depths[parent], child))]
    return Hierarchy(edges[np.diff(child, prepend=-1) > 0], hierarchy.num_nodes)
