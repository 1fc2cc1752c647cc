"""Points, distances and scores, against arithmetic of 60 digits and scikit-learn."""

import mpmath
import networkx as nx
import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.metrics import average_precision_score

from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.directions import CROWDED, spread
from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar
from hgnn_dist.hierarchy.scores import average_precisions, draw_probes, score
from hgnn_dist.hierarchy.structure import Hierarchy
from tests.dags import embedded
from tests.samples import slow


def tree(count, reach, seed=0):
    """Each node's parent is among the `reach` nodes before it."""
    nodes = np.arange(1, count)
    parents = nodes - 1 - np.random.default_rng(seed).integers(np.minimum(nodes, reach))
    return Hierarchy.of(np.c_[nodes, parents], count)


def scores(hierarchy, *arguments, **options):
    probes = draw_probes(hierarchy.neighbours, 0)["test"]
    points = construct(hierarchy, *arguments, **options)
    return score(Polar.of(points.tangents(), points.hyperbolic), hierarchy.neighbours, probes)


@mpmath.workdps(60)
def test_distances_far_from_the_origin():
    hierarchy = tree(200, 15)
    points = construct(hierarchy, 5)
    assert 25 < points.radii.max() <= MAX_RADIUS + 1e-9

    def lifted(node):
        direction = mpmath.matrix(points.directions[node].tolist())
        radius = mpmath.mpf(points.radii[node])
        return mpmath.cosh(radius), mpmath.sinh(radius) * direction / mpmath.norm(direction)

    ends = [(*lifted(a), *lifted(b)) for a, b in hierarchy.edges]
    exact = [float(mpmath.acosh(s * t - mpmath.fdot(x, y))) for s, x, t, y in ends]
    assert points.distances(hierarchy.edges) == pytest.approx(exact, abs=1e-2)


@pytest.mark.parametrize("hyperbolic", [True, False])
@pytest.mark.parametrize("dim", [2, 3, 16])
def test_edges_have_the_length_asked_for(dim, hyperbolic):
    forest = Hierarchy.of(np.array(nx.balanced_tree(2, 4).edges)[:, ::-1], 33)  # and two lone nodes
    lengths = construct(forest, dim, hyperbolic, 3.0).distances(forest.edges)
    assert lengths.min() == pytest.approx(3.0)
    assert lengths.max() < (3.8 if dim == 2 else 3.5)


@pytest.mark.parametrize("hyperbolic", [True, False])
def test_average_precision_is_that_of_a_full_ranking(hyperbolic):
    hierarchy, rng = tree(120, 30), np.random.default_rng(0)
    tangents = construct(hierarchy, 3, hyperbolic, 1.0).tangents()
    points = Polar.of(tangents + rng.normal(size=tangents.shape) * 0.05, hyperbolic)
    indptr, indices = hierarchy.neighbours
    expected = []
    for node in range(120):
        others = np.delete(np.arange(120), node)
        linked = np.isin(others, indices[indptr[node] : indptr[node + 1]])
        distances = points.distances(np.c_[np.full(119, node), others])
        expected.append(average_precision_score(linked, -distances))
    assert 0.2 < np.mean(expected) < 0.95
    assert average_precisions(points, hierarchy.neighbours, np.arange(120)) == pytest.approx(
        expected
    )


def test_points_that_coincide_score_badly():
    hierarchy = tree(100, 100)
    found = average_precisions(Polar.of(np.zeros((100, 4))), hierarchy.neighbours, np.arange(100))
    assert found == pytest.approx(np.diff(hierarchy.neighbours.indptr) / 99)


def test_a_tree_fits_hyperbolic_space_and_not_flat_space():
    hierarchy = tree(3000, 3000)
    curved, flat = scores(hierarchy, 4), scores(hierarchy, 4, hyperbolic=False)
    assert curved["map"] > 0.99 > 0.5 > flat["map"]
    assert curved["distortion"] < 0.08 < flat["distortion"]


@pytest.mark.parametrize("dim", [2, 16])
@pytest.mark.parametrize("shape", ["path", "star"])
def test_extreme_shapes(shape, dim):
    nodes = np.arange(1, 10_001)
    hierarchy = Hierarchy.of(np.c_[nodes, (nodes - 1) * (shape == "path")], 10_001)
    assert scores(hierarchy, dim)["map"] > 0.98


def test_a_binary_tree_spreads_over_every_axis_as_its_seed_says():
    hierarchy = Hierarchy.of(np.array(nx.balanced_tree(2, 11).edges)[:, ::-1], 4095)
    first, again, other = (construct(hierarchy, 12, False, seed=it).tangents() for it in (0, 0, 1))
    last_edges = np.subtract(*first[hierarchy.edges[2047:].T])
    spreads = np.linalg.eigvalsh(np.cov(last_edges.T))
    assert spreads.min() > 0.5 * spreads.max()
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("dim", [3, 6])
def test_few_of_many_random_directions_are_nearer_than_stated(dim):
    vectors, chord = spread(10_000, dim)
    nearest = KDTree(vectors).query(vectors, 2)[0][:, 1]
    assert (nearest < chord).mean() == pytest.approx(CROWDED, abs=0.007)


def test_the_probes_hops_are_shortest_paths():
    graph = nx.gnm_random_graph(300, 280, seed=0)  # with cycles, and many components
    neighbours = Hierarchy.of(np.array(graph.edges), 300).neighbours
    _, pairs, hops = draw_probes(neighbours, 0)["val"]
    lengths = dict(nx.all_pairs_shortest_path_length(graph))
    assert hops.tolist() == [lengths[a][b] for a, b in pairs.tolist()]


@slow
def test_nodes_that_crowd_at_the_largest_radius_bring_a_warning():
    # Each of 12 levels has 200 children of one node, which in the plane need edges of length 9.
    nodes = np.arange(1, 2401)
    hierarchy = Hierarchy.of(np.c_[nodes, (nodes - 1) // 200 * 200], 2401)
    for dim, warnings in ((2, 1), (16, 0)):
        news = []
        embedded(hierarchy, dim, report=news.append)
        assert sum("Precision runs out" in it for it in news if isinstance(it, str)) == warnings
