import geoopt
import numpy as np
import pytest
import torch

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.distributed.group import Group
from hgnn_dist.distributed.progress import Progress
from hgnn_dist.errors import Stopped
from hgnn_dist.hierarchy import embedding, loss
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


def stages_of(hierarchy, *arguments):
    """Return the points, and the stages whose progress was reported."""
    news = []
    points = embedded(hierarchy, *arguments, report=news.append)
    return points, {it.stage for it in news if isinstance(it, Progress)}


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
    points = embedded(hierarchy, 10, hyperbolic, report=steps.append)
    assert scores_of(construct(spanning_forest(hierarchy), 10, hyperbolic), hierarchy)["map"] < 0.8
    scores = scores_of(points, hierarchy)
    assert scores["map"] > 0.95
    assert scores["distortion"] < 0.25
    refining = [(it.step, it.steps) for it in steps if it.stage == "refining"]
    assert (refining[0], refining[-1]) == ((0, STEPS), (STEPS, STEPS))


@pytest.mark.parametrize("second_parents", [0, 0.01])
def test_good_constructions_are_not_refined(second_parents):
    assert stages_of(random_dag(400, second_parents))[1] == {"constructing"}


def test_a_forest_is_refined_unless_it_is_too_large(monkeypatch):
    tree = random_dag(400, 0)
    refined = embedded(tree, 4, False)
    monkeypatch.setattr(embedding, "LARGEST_REFINED_FOREST", 399)
    constructed, stages = stages_of(tree, 4, False)
    assert stages == {"constructing"}
    assert scores_of(refined, tree)["map"] > scores_of(constructed, tree)["map"] + 0.1
    assert "refining" in stages_of(random_dag(400, 0.01), 4, False)[1]


def test_a_refinement_that_scores_worse_is_dropped():
    hierarchy = random_dag(1500, 0.05)
    points, stages = stages_of(hierarchy, 2)
    assert "refining" in stages
    refined = refine(
        construct(spanning_forest(hierarchy), 2, True, 0.6), hierarchy, Group(), 0, [].append
    )
    assert scores_of(points, hierarchy)["map"] > scores_of(refined, hierarchy)["map"] + 0.1


def stop_once_refining(group, hierarchy):
    """Only rank 0 hears of the request. Return the error's text, and the progress reported."""
    news = []

    def report(progress):
        news.append(progress)
        if progress.stage == "refining":
            group.stop.set()

    with pytest.raises(Stopped) as caught:
        embedded(hierarchy, group=group, report=report)
    group.stop.clear()
    return str(caught.value), news


def test_all_workers_stop_when_one_is_asked_to(ranks):
    (first, news), (second, silence) = ranks(2, stop_once_refining, random_dag(201, 0.5))
    assert first == second
    assert "Stopped refining" in first
    assert (news[-1].step, silence) == (0, [])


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
        points = refine(start, hierarchy, Group(), 0, [].append)
        assert np.isfinite(points.tangents()).all()
        assert not hyperbolic or points.radii.max() <= MAX_RADIUS


@slow
def test_the_gene_ontology_is_embedded_faithfully(dataset):
    graph = read_graph(dataset("gene_ontology"))
    hierarchy = Hierarchy.of(graph.arcs.ends, graph.num_nodes)
    points = embed(hierarchy, 16, True, draw_probes(hierarchy.neighbours, 0)["val"])
    assert scores_of(points, hierarchy)["map"] > 0.95
