"""Embed a hierarchy: construct points for a spanning forest, refine them, and keep the best."""

import math

import numpy as np

from hgnn_dist.distributed.group import Group
from hgnn_dist.distributed.progress import Report, watched
from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar
from hgnn_dist.hierarchy.refinement import refine
from hgnn_dist.hierarchy.scores import Probes, score
from hgnn_dist.hierarchy.structure import Hierarchy

# An edge's length, and the share of the longest path below a node that is kept room for. A low
# share spares the many edges near the root, at the cost of a few deep ones.
SHAPES = ((2.25, 0.5), (2.5, 1.0), (3.5, 0.5))
LONG_SHAPE, FEW_DIMS = (5.0, 0.5), 3  # with few directions, subtrees need longer edges to part
DISTORTION_WEIGHT = 0.25  # against mean average precision, in choosing between embeddings
ENOUGH = 0.98  # a mean average precision that refinement has little hope of beating
LARGEST_REFINED_FOREST = 200_000  # nodes, which take a few minutes on one core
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
    report: Report = lambda message: None,
) -> Polar:
    """Return a point for each node. Every worker of `group` must call this.

    Args:
        hierarchy, dim, hyperbolic: What to embed, and where.
        probes: The validation sample, on which one of several embeddings is chosen.
        group: The workers. By default this process alone.
        seed: Of the construction and the refinement.
        report: Takes the progress, and a warning if precision runs out, on rank 0.

    Raises:
        Stopped: If a worker is asked to stop.
    """
    group, forest = group or Group(), spanning_forest(hierarchy)
    best = _Best(hierarchy, probes)
    for shape in watched("constructing", _shapes(forest, dim, hyperbolic), group, report):
        best.offer(construct(forest, dim, hyperbolic, *shape, seed=seed))
    # Only refinement can embed the edges that the forest lacks, so then it runs at any size.
    may_refine = (
        len(forest.edges) < len(hierarchy.edges) or forest.num_nodes <= LARGEST_REFINED_FOREST
    )
    # Rank 0 decides and starts, since hosts may round differently.
    if may_refine and group.broadcast_object(best.map < ENOUGH):
        start = group.broadcast_object(construct(forest, dim, hyperbolic, START_LENGTH, seed=seed))
        best.offer(refine(start, hierarchy, group, seed, report))
    if (
        hyperbolic
        and group.rank == 0
        and (loss := _loss_of_precision(best.points, hierarchy, best.map))
    ):
        report(
            f"Precision runs out: float64 holds points to a radius of {MAX_RADIUS:g}, so {loss}. "
            "The scores show the cost."
        )
    return best.points


class _Best:
    """Keeps the best of the points that it is offered, and no others, since they may be large."""

    points: Polar
    map: float

    def __init__(self, hierarchy: Hierarchy, probes: Probes) -> None:
        self._sample, self._merit = (hierarchy.neighbours, probes), -math.inf

    def offer(self, points: Polar) -> None:
        scores = score(points, *self._sample)
        if (merit := scores["map"] - DISTORTION_WEIGHT * scores["distortion"]) > self._merit:
            self.points, self.map, self._merit = points, scores["map"], merit


def _shapes(forest: Hierarchy, dim: int, hyperbolic: bool) -> list[tuple[float, float]]:
    """List the values of `length` and `reserve` with which to try `construct`."""
    if not hyperbolic:  # flat space has no scale
        return [SHAPES[0]]
    shapes = [*SHAPES, LONG_SHAPE] if dim <= FEW_DIMS else [*SHAPES]
    if (room := MAX_RADIUS / int(forest.depths.max())) < SHORT_EDGE:
        # All edges short, rather than only the inner ones. A straight path gains its edges' length
        # in radius, and one that turns at every node only about 1.5 times their square.
        shapes += [(room, 1.0), (math.sqrt(room / 2), 0.0)]
    return shapes


def _loss_of_precision(points: Polar, hierarchy: Hierarchy, reached_map: float) -> str:
    """Say what the limit on the radius has cost, or return "" if that is little."""
    depth, at_limit = int(hierarchy.depths.max()), float((points.radii > MAX_RADIUS - 1).mean())
    if at_limit or depth * SHORT_EDGE > MAX_RADIUS:
        short = float((points.distances(hierarchy.edges) < SHORT_EDGE).mean())
        if short > 0.01:
            return (
                f"at a depth of {depth:,}, {short:.0%} of the edges are shorter than {SHORT_EDGE:g}"
            )
    if at_limit > 0.01 and reached_map < ENOUGH:
        return f"{at_limit:.0%} of the nodes crowd there, which a larger model.dim would ease"
    return ""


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
