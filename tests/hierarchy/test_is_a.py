import itertools

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import f1_score

from hgnn_dist.datasets.readers import read_graph
from hgnn_dist.hierarchy import is_a
from hgnn_dist.hierarchy.structure import Hierarchy
from tests.dags import embedded, random_dag
from tests.samples import slow
from tests.test_manual import blocks


def reachable(hierarchy, pairs):
    closure = nx.transitive_closure_dag(nx.DiGraph(hierarchy.edges.tolist()))
    return np.array([closure.has_edge(*pair) for pair in pairs.tolist()])


def all_pairs(hierarchy):
    return np.array(list(itertools.product(range(hierarchy.num_nodes), repeat=2)))


@pytest.fixture(scope="module")
def dag():
    hierarchy = random_dag(600, 0.3, roots=3)
    points = embedded(hierarchy)
    return hierarchy, points, is_a.fit(points, hierarchy, 0)


def test_ancestors_are_found_in_trees_whose_roots_are_far_from_their_centroids():
    # Each of two trees has a stem of six edges, which the construction turns away from the origin.
    tree = np.r_[np.c_[1:7, :6], random_dag(50, 0).edges + 6]
    hierarchy = Hierarchy.of(np.r_[tree, tree + 56], 113)
    points, pairs = embedded(hierarchy), all_pairs(hierarchy)
    said = is_a.probability(points, pairs, is_a.fit(points, hierarchy, 0))
    assert f1_score(reachable(hierarchy, pairs), said > 0.5) > 0.98
    assert not said[pairs[:, 0] == pairs[:, 1]].any()


def test_probabilities_are_calibrated_and_f1_is_true(dag):
    hierarchy, points, fitted = dag
    pairs, under = is_a.draw_pairs(hierarchy, 0, "test")
    assert np.array_equal(under, reachable(hierarchy, pairs))
    assert not np.array_equal(pairs[:99], is_a.draw_pairs(hierarchy, 0, "train")[0][:99])
    said = is_a.probability(points, pairs, fitted)
    for low in (0, 0.25, 0.5, 0.75):
        chosen = (said >= low) & (said < low + 0.25)
        assert under[chosen].mean() == pytest.approx(said[chosen].mean(), abs=0.06)
    f1 = is_a.held_back_f1(points, hierarchy, fitted, 0, "test")
    assert f1 == pytest.approx(f1_score(under, said > 0.5))
    assert f1 > 0.75


def test_the_manuals_function_gives_the_same_probabilities(dag, tmp_path):
    (example,), names, tree = blocks("docs/is-a.md", "python"), {}, random_dag(40, 0)
    exec(example, names)
    far = embedded(tree)
    for hierarchy, points, fitted in (dag, (tree, far, is_a.fit(far, tree, 0))):
        pairs = all_pairs(hierarchy)[:10_000]
        np.savez(tmp_path / "is_a.npz", **fitted._asdict())
        with np.load(tmp_path / "is_a.npz") as stored:
            said = names["is_a"](*points.tangents()[pairs.T], **stored)
        np.testing.assert_allclose(said, is_a.probability(points, pairs, fitted), atol=1e-6)


@pytest.mark.parametrize("trees", [1, is_a.ROOTS + 5])
def test_the_stored_arrays_have_fixed_shapes_and_hold_the_largest_trees_root(trees):
    edges = np.c_[np.arange(trees + 1) + trees, np.arange(trees + 1).clip(max=trees - 1)]
    hierarchy = Hierarchy.of(edges, 2 * trees + 1)
    points = embedded(hierarchy)
    fitted = is_a.fit(points, hierarchy, 0)
    for array, blank in zip(fitted, is_a.IsA.blank(8), strict=True):
        assert (array.shape, array.dtype) == (blank.shape, np.float64)
    np.testing.assert_array_equal(fitted.roots[0], points.tangents()[trees - 1])


@slow
def test_the_noun_closure_is_answered_from_coordinates(dataset):
    folder = dataset("wordnet_closure")
    graph = read_graph(folder)
    hierarchy = Hierarchy.of(graph.arcs.ends, graph.num_nodes)
    points = embedded(hierarchy, 10)
    true, false = (
        np.loadtxt(folder / f"noun_closure.tsv.{it}.gz", np.int64) for it in ("test", "test_neg")
    )
    said = is_a.probability(points, np.r_[true, false][:, ::-1], is_a.fit(points, hierarchy, 0))
    assert f1_score(np.arange(len(said)) < len(true), said > 0.5) > 0.96
