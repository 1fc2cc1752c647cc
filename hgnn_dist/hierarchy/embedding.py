"""Embed a hierarchy: construct points for a spanning forest, refine them, and keep the best."""

import numpy as np

from hgnn_dist.distributed.group import Group
from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar
from hgnn_dist.hierarchy.refinement import Report, refine
from hgnn_dist.hierarchy.scores import Probes, score
from hgnn_dist.hierarchy.structure import Hierarchy

# An edge's length, and the share of the longest path below a node that is kept room for. A low
# share spares the many edges near the root, at the cost of a few deep ones.
SHAPES = ((2.25, 0.5), (2.5, 1.0), (3.5, 0.5))
DISTORTION_WEIGHT = 0.25  # against mean average precision, in choosing between embeddings
ENOUGH = 0.98  # a mean average precision that refinement has little hope of beating
# With long edges a second parent is out of reach, and a node that moves strands its subtree.
START_LENGTH = 0.6
SHORT_EDGE = 0.5


def embed(
    hierarchy: Hierarchy,
    dim: int,
    hyperbolic: bool,
    probes: Probes,
    group: Group | None = None,
    seed: int = 0,
    report: Report | None = None,
) -> Polar:
    """Return a point for each node. Every worker of `group` must call this.

    Args:
        hierarchy, dim, hyperbolic: What to embed, and where.
        probes: The validation sample, on which one of several embeddings is chosen.
        group, seed, report: As for `refine`, which runs only if some node has several parents.
    """
    group, forest = group or Group(), spanning_forest(hierarchy)
    shapes = list(SHAPES if hyperbolic else SHAPES[:1])  # flat space has no scale
    if hyperbolic and (depth := int(forest.depths.max())) > 2 * MAX_RADIUS:
        shapes.append((MAX_RADIUS / depth, 1.0))  # all edges short, rather than only the inner ones
    tried = (construct(forest, dim, hyperbolic, length, reserve) for length, reserve in shapes)
    scored = ((points, score(points, hierarchy.neighbours, probes)) for points in tried)
    best, scores = max(scored, key=lambda it: merit(it[1]))
    # Rank 0 decides and starts, since hosts may round differently.
    if len(forest.edges) == len(hierarchy.edges) or group.broadcast_object(scores["map"] >= ENOUGH):
        return best
    start = group.broadcast_object(construct(forest, dim, hyperbolic, START_LENGTH))
    refined = refine(start, hierarchy, group, seed, report)
    return refined if merit(score(refined, hierarchy.neighbours, probes)) > merit(scores) else best


def merit(scores: dict[str, float]) -> float:
    return scores["map"] - DISTORTION_WEIGHT * scores["distortion"]


def precision_note(points: Polar, hierarchy: Hierarchy) -> str:
    """Return a warning if many edges had to be shortened, or else ""."""
    depth = int(hierarchy.depths.max())
    at_limit = depth > 2 * MAX_RADIUS or points.radii.max() > MAX_RADIUS - 1
    if not (points.hyperbolic and at_limit):
        return ""
    short = float((points.distances(hierarchy.edges) < SHORT_EDGE).mean())
    if short <= 0.01:
        return ""
    return (
        f"Precision runs out: float64 holds points to a radius of {MAX_RADIUS:g}, so at a depth of "
        f"{depth:,}, {short:.0%} of the edges are shorter than {SHORT_EDGE:g}. The scores show "
        "the cost."
    )


def spanning_forest(hierarchy: Hierarchy) -> Hierarchy:
    """Keep each node's deepest parent."""
    if hierarchy.looks_upside_down:
        hierarchy = Hierarchy.of(hierarchy.edges[:, ::-1], hierarchy.num_nodes)
    if hierarchy.is_forest:
        return hierarchy
    if len((forest := Hierarchy.spanning(hierarchy.neighbours)).edges) == len(hierarchy.edges):
        return forest  # a tree whose edges lead both ways
    child, parent = hierarchy.edges.T
    edges = hierarchy.edges[np.lexsort((-hierarchy.depths[parent], child))]
    return Hierarchy(edges[np.diff(child, prepend=-1) > 0], hierarchy.num_nodes)
