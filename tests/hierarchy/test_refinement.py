import geoopt
import numpy as np
import pytest
import torch

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.distributed.group import Group
from hgnn_dist.hierarchy import loss
from hgnn_dist.hierarchy.construction import construct
from hgnn_dist.hierarchy.embedding import embed, spanning_forest
from hgnn_dist.hierarchy.examples import NEAREST
from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar
from hgnn_dist.hierarchy.refinement import STEPS, refine
from hgnn_dist.hierarchy.scores import draw_probes, score
from hgnn_dist.hierarchy.structure import Hierarchy
from tests.dags import embedded, random_dag
from tests.samples import slow

both_spaces = pytest.mark.parametrize("hyperbolic", [True, False])


def scores_of(points, hierarchy):
    return score(points, hierarchy.neighbours, draw_probes(hierarchy.neighbours, 0)["test"])


@both_spaces
def test_the_gradient_is_that_of_the_stated_loss(hyperbolic):
    # Every ancestor is the only one, and the lists of nearest nodes hold all nodes: no chance.
    count, temperature = NEAREST, 0.5
    edges = [(2, 0), (3, 0), (4, 0), (5, 1), (6, 1)]
    hierarchy = Hierarchy.of(np.array(edges), count)
    points = Polar.of(np.random.default_rng(0).normal(size=(count, 3)) / 2, hyperbolic)
    nearest = np.tile(np.arange(count, dtype=np.int32), (count, 1))
    found, renewed = loss.gradient(points, hierarchy, range(count), nearest, temperature, 1)

    space = geoopt.PoincareBall(torch.tensor(1.0).double()) if hyperbolic else geoopt.Euclidean(1)
    x = torch.tensor(points.coordinates("poincare" if hyperbolic else "tangent")).requires_grad_()
    radii, total = space.dist(x, torch.zeros_like(x)), 0
    for node in range(7):
        linked = [a + b - node for a, b in edges if node in (a, b)]
        others = np.setdiff1d(range(count), [node, *linked])
        near, far = space.dist(x[node], x[linked]), space.dist(x[node], x[others])
        ranking = ((near[:, None] - far) / temperature).exp().sum(1).log1p().sum()
        total += temperature * ranking / len(linked) ** 0.5
        total += loss.SPRING * ((near - 1) ** 2).sum() / 2
        assert renewed[node, : len(others)].tolist() == others[far.argsort()].tolist()
    for child, parent in edges:
        excess = radii[parent] + space.dist(x[child], x[parent]) - radii[child]
        total += loss.DESCENT * torch.nn.functional.huber_loss(excess, 0 * excess.detach())
    total.backward()
    scale = (1 - x.detach().square().sum(1, keepdim=True)) / 2 if hyperbolic else 1
    np.testing.assert_allclose(found, x.grad * scale, atol=2 * loss.NEGLIGIBLE)


@both_spaces
def test_refinement_brings_second_parents_near(hyperbolic):
    hierarchy, steps = random_dag(400, 0.5), []
    points = embedded(hierarchy, 10, hyperbolic, report=lambda *it: steps.append(it))
    assert scores_of(construct(spanning_forest(hierarchy), 10, hyperbolic), hierarchy)["map"] < 0.8
    scores = scores_of(points, hierarchy)
    assert scores["map"] > 0.95
    assert scores["distortion"] < 0.25
    assert steps == [(step + 1, STEPS) for step in range(STEPS)]


@pytest.mark.parametrize(("second_parents", "hyperbolic"), [(0, False), (0.01, True)])
def test_forests_and_good_constructions_are_not_refined(second_parents, hyperbolic):
    hierarchy = random_dag(400, second_parents)
    assert hierarchy.is_forest == (second_parents == 0)
    embedded(hierarchy, 8, hyperbolic, report=lambda *_: pytest.fail("refined"))


def test_a_refinement_that_scores_worse_is_dropped():
    hierarchy, steps = random_dag(1500, 0.05), []
    points = embedded(hierarchy, 2, report=lambda *it: steps.append(it))
    assert steps
    assert np.array_equal(points.radii, embedded(hierarchy, 2, seed=1).radii)


def tangents_on(group, hierarchy, seed):
    return embedded(hierarchy, group=group, seed=seed).tangents()


def test_the_points_depend_on_the_seed_and_not_on_the_workers(ranks):
    hierarchy = random_dag(201, 0.5, roots=3)
    alone = tangents_on(Group(), hierarchy, 3)
    for tangents in ranks(2, tangents_on, hierarchy, 3):
        np.testing.assert_array_equal(tangents, alone)
    assert not np.allclose(tangents_on(Group(), hierarchy, 4), alone)


@both_spaces
def test_deep_crowded_and_coincident_points_stay_finite(hyperbolic):
    chain = Hierarchy.of(np.c_[1:1500, :1499], 1502)
    star = Hierarchy.of(np.array([[1, 0], [2, 0]]), 3)  # its centre has no node to rank behind
    starts = construct(chain, 2, hyperbolic), Polar.of(np.zeros((3, 2)), hyperbolic)
    for start, hierarchy in zip(starts, (chain, star), strict=True):
        points = refine(start, hierarchy, Group(), 0)
        assert np.isfinite(points.tangents()).all()
        assert not hyperbolic or points.radii.max() <= MAX_RADIUS


@slow
def test_the_gene_ontology_is_embedded_faithfully(dataset):
    graph = read_graph(dataset("gene_ontology"))
    hierarchy = Hierarchy.of(graph.arcs.ends, graph.num_nodes)
    points = embed(hierarchy, 16, True, draw_probes(hierarchy.neighbours, 0)["val"])
    assert scores_of(points, hierarchy)["map"] > 0.95
