from collections import Counter

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.matching import cycles, pairs, verify
from hgnn_dist.matching.curriculum import STAGES, UNLIMITED, WINDOW, Curriculum
from hgnn_dist.matching.neighbourhoods import Neighbourhoods
from hgnn_dist.matching.protocol import HeldOut
from hgnn_dist.matching.vocabulary import Vocabulary
from tests.matching.graphs import all_mappings, labelled, random_graph


def source_of(graph, width=10, edge_labels=0):
    target = labelled(graph)
    vocabulary = Vocabulary(
        list(target.classes), list(map(str, range(edge_labels))), target.directed
    )
    return Neighbourhoods(vocabulary.code(target), width)


def as_networkx(patches, b):
    graph = nx.DiGraph()
    for i in range(patches.sizes[b]):
        graph.add_node(i, label=patches.labels[b, i], anchor=i == 0)
    for i, j in zip(*np.nonzero(patches.links[b]), strict=True):
        bits = patches.links[b, i, j]
        graph.add_edge(i, j, **{f"bit{k}": True for k in range(63) if bits >> k & 1})
    return graph


@pytest.mark.parametrize(("directed", "edge_labels"), [(False, 0), (True, 2)])
def test_networkx_confirms_every_positive_and_negative(directed, edge_labels):
    source = source_of(random_graph(0, 60, 130, directed, 2, edge_labels), 10, edge_labels)
    targets = source.grow(np.arange(60), np.full(60, 10), UNLIMITED, 0)
    drawn = pairs.pairs_for(targets, np.full(60, 3), 0)
    assert min(np.bincount(drawn.kinds, minlength=4)) > 20
    for q, (t, kind) in enumerate(zip(drawn.target_of, drawn.kinds, strict=True)):
        target, query = as_networkx(targets, t), as_networkx(drawn.queries, q)
        assert nx.is_weakly_connected(query)
        assert 3 <= len(query) < len(target)
        fits = bool(all_mappings(target, query))
        assert fits == (kind == pairs.POSITIVE)
        assert verify.contains(targets, t, drawn.queries, q) == (verify.YES if fits else verify.NO)
        if kind == pairs.POSITIVE:
            assert verify.count_test(targets, t, drawn.queries, q) == 0
            assert verify.contains(drawn.queries, q, targets, t) == verify.NO  # swapped
        if kind == pairs.WRONG_ANCHOR:
            wanted, present = (Counter(g.nodes[n]["label"] for n in g[0]) for g in (query, target))
            assert wanted <= present
            assert query.nodes[0] == target.nodes[0]


def test_neighbourhoods_are_induced_and_within_their_radius():
    graph = random_graph(1, 80, 160)
    nx.set_node_attributes(graph, {node: node for node in graph}, "label")
    patches = source_of(graph, 12).grow(np.arange(80), np.full(80, 12), 2, 0)
    for anchor in range(80):
        nodes = patches.labels[anchor, : patches.sizes[anchor]].tolist()
        near = nx.ego_graph(graph, anchor, 2)
        assert nodes[0] == anchor
        assert len(set(nodes) & set(near)) == len(nodes) >= min(12, len(near)) - 1
        block = patches.links[anchor, : len(nodes), : len(nodes)]
        assert (block == nx.to_numpy_array(graph, nodes)).all()


def test_the_hard_protocol_is_balanced_in_thirds_and_a_perfect_score_scores_one():
    held = HeldOut(
        source_of(random_graph(0, 300, 600, labels=3), 29),
        np.arange(300),
        600,
        np.random.default_rng(0),
    )
    assert np.bincount(held.kinds).tolist() == [300, 100, 100, 100]
    assert held.queries.sizes.min() == 5
    assert held.targets.sizes.max() == 29
    violations = np.where(held.kinds == pairs.POSITIVE, 0.01, 0.3)
    scores = held.scores(violations, held.fit_threshold(violations))
    assert scores["auroc"] == scores["accuracy"] == 1
    assert scores["count_test_wrong_anchor"] < 0.6 < 0.85 < scores["count_test_random"]


def test_cycle_counts_agree_with_networkx():
    graph = random_graph(0, 40, 55)
    want = np.zeros((40, 4))
    for cycle in nx.simple_cycles(graph, 6):
        want[cycle, len(cycle) - 3] += 1
    assert want.sum(axis=0).min() > 0
    for upper in (False, True):
        assert (cycles.count_cycles(*labelled(graph).arrays[:2], 0, 40, 4, upper) == want).all()


def test_cycle_counts_that_are_cut_short_err_on_the_safe_side():
    arrays = labelled(nx.complete_bipartite_graph(12, 12)).arrays[:2]
    assert cycles.count_cycles(*arrays, 0, 1, 4, False).tolist() == [[0, 255, 0, 0]]
    assert cycles.count_cycles(*arrays, 0, 1, 4, True).tolist() == [[0, 255, 255, 255]]


def test_the_curriculum_waits_for_a_plateau():
    curriculum = Curriculum()
    for step in range(10 * WINDOW):
        curriculum.observe(0.98**step)
    assert STAGES[curriculum.stage] == (1, 1)
    for _ in range(7 * WINDOW):
        curriculum.observe(1.0)
    assert STAGES[curriculum.stage] == (4, 2)
    for _ in range(100 * WINDOW):
        curriculum.observe(1.0)
    assert curriculum.finished
