"""The signals and the baselines, against dense matrices, networkx and scikit-learn."""

from collections import defaultdict

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize, scale

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.links import scans
from hgnn_dist.links.baselines import Baselines
from hgnn_dist.links.questions import Queries, draw_questions
from hgnn_dist.links.relations import Relations, local_triples
from hgnn_dist.links.selection import Selector
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.links.signals.walks import HUB, Walk, Walks
from hgnn_dist.store import fields
from tests.links import graphs


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return graphs.view(graphs.write(tmp_path_factory.mktemp("towns"), *graphs.towns()))


def some_pairs(graph):
    """Runs of one first node, single pairs, and a pair that is repeated."""
    pairs = np.random.default_rng(0).integers(graph.num_nodes, size=(3000, 2))
    pairs[:2000, 0] = np.arange(20).repeat(100)
    pairs[-400:] = np.argwhere(graphs.matrix(graph))[0]
    return pairs[pairs[:, 0] != pairs[:, 1]]


def test_walks_are_those_of_the_training_edges(town):
    a, pairs = graphs.matrix(town), some_pairs(town)
    (u, v), signals, degrees = pairs.T, Walks(town).signals(pairs), a.sum(1).clip(1)
    peer = nx.from_numpy_array(a)
    close(signals["adamic_adar"], [it[2] for it in nx.adamic_adar_index(peer, pairs.tolist())])
    close(signals["common"], (a @ a)[u, v])
    close(signals["allocated_walks"], (a / degrees @ a / degrees @ a)[u, v])
    cosines = a @ a / np.sqrt(np.outer(degrees, degrees))
    for end, (near, far) in enumerate([(u, v), (v, u)]):
        close(signals["squared_kinship"][:, end], (a @ cosines**2)[near, far])
        close(signals["closest_kinship"][:, end], (a[near] * cosines[far]).max(1))

    weights = np.zeros_like(a)
    src, dst, _ = town.store.array(fields.ARCS).T
    weights[src, dst] = town.store.array(fields.ARC_VALUES["weights"])
    weights = (weights + weights.T) * a
    w = np.sqrt(weights / weights[a > 0].mean())
    close(signals["weighted_walks"], (w / degrees @ w / degrees @ w)[u, v])

    step = a / np.sqrt(degrees)[:, None]
    expected = ((np.eye(len(a)) + a) @ step + 0.5 * a @ step @ step) / degrees**0.25
    close(Walks(town).scan(np.arange(50), Walk(1, 0.5, 0.5, 0.25)), expected[:50])


def test_a_hub_is_a_common_neighbour_but_no_walk_goes_on_from_it(tmp_path):
    leaves = np.arange(1, 2 * HUB)
    graph = graphs.view(graphs.write(tmp_path, pd.DataFrame({"src": 0, "dst": leaves})))
    walks, hub = Walks(graph), graph.local(fields.DEGREES["train"]).argmax()
    first, second = graph.take(graph.messages, np.array([hub])).values[:2]
    assert walks.signals(np.array([[first, second]]))["common"] == 1
    assert walks.scan(np.array([first]), Walk(1, 1, 1))[0].nonzero()[0].tolist() == [hub]


@pytest.mark.parametrize("sparse", [False, True])
def test_cosines_of_own_and_neighbours_features(tmp_path, sparse):
    edges, nodes = graphs.towns()
    if sparse:
        nodes["features"] = list(np.random.default_rng(0).poisson(0.08, (len(nodes), 60)) * 1.0)
    graph = graphs.view(graphs.write(tmp_path, edges, nodes))
    x = np.stack(nodes["features"])[graph.store.source_rows()]
    own = normalize(x * np.log((len(x) + 1) / ((x > 0).sum(0) + 0.5)) if sparse else scale(x))
    around, pairs = normalize(graphs.matrix(graph) @ own), some_pairs(graph)
    space, (u, v) = Evidence(graph, None).spaces["features"], pairs.T
    signals = space.signals(pairs)
    close(signals["own"], (own @ own.T)[u, v])
    close(signals["across"], np.c_[(own @ around.T)[u, v], (own @ around.T)[v, u]])
    close(signals["around_peak"], (around[u] * around[v]).max(1))
    close(space.scan(u[::99], ["own", "around"], "around"), (own + around)[u[::99]] @ around.T)


def test_text_matches_by_word_and_by_stem_and_may_be_blank(tmp_path):
    text = ["Bees hum", "bees HUM!", "humming", "hummingbirds", "", None]
    edges = pd.DataFrame({"src": range(5), "dst": range(1, 6)})
    graph = graphs.view(graphs.write(tmp_path, edges, pd.DataFrame({"id": range(6), "text": text})))
    nodes = np.argsort(graph.store.source_rows())
    cosines = Evidence(graph, None).spaces["words"].scan(nodes, ["own"], "own")[:, nodes]
    assert cosines[0, 1] == pytest.approx(1)
    assert 0.2 < cosines[2, 3] < 0.9
    assert not cosines[0, 2:].any()
    assert not cosines[4:].any()


def test_rules_have_the_confidences_of_a_plain_count(tmp_path):
    graph = graphs.view(graphs.write(tmp_path, graphs.families()), directed=True)
    relations = Relations(graph.store.manifest.edge_classes, True)
    triples, peer = relations.both_ways(local_triples(graph, relations, 0)), nx.MultiDiGraph()
    peer.add_edges_from((h, t, r, {}) for h, t, r in triples.tolist())
    bodies, outcomes = defaultdict(set), defaultdict(list)
    for head in peer:
        for path in nx.all_simple_edge_paths(peer, head, set(peer) - {head}, 3):
            bodies[head, path[-1][1]].add(tuple(step[2] for step in path))
    for (head, tail), found in bodies.items():
        for relation in {key for _, _, key in peer.out_edges(head, keys=True)}:
            for body in found - {(relation,)}:
                outcomes[relation, body].append(peer.has_edge(head, tail, relation))

    typed, pairs = Evidence(graph, relations).typed, np.array(list(bodies))
    asked = relations.find("grandparent", False)
    signals = typed.signals(pairs, np.full(len(pairs), asked), typed.mine())
    confidence = defaultdict(float, {k: sum(it) / (len(it) + 5) for k, it in outcomes.items()})
    for length in (1, 2, 3):
        found = [[body for body in it if len(body) == length] for it in bodies.values()]
        forward = [sum(confidence[asked, body] for body in it) for it in found]
        backward = [
            max([0, *(confidence[asked ^ 1, tuple(r ^ 1 for r in body[::-1])] for body in it)])
            for it in found
        ]
        close(signals[f"all_forward_{length}"], forward)
        close(signals[f"best_backward_{length}"], backward)
    assert signals["best_forward_2"].max() > 0.8


def ranks_by(graph, scores, questions, allowed=True):
    """The mean rank among ties of each target, among the nodes that its query is not linked to."""
    free = (graphs.matrix(graph, "all") + np.eye(graph.num_nodes) == 0) & allowed
    asked = questions.queries.nodes[questions.targets.row_ids()]
    pairs = zip(asked, questions.targets.values, strict=True)
    return np.array([rankdata(-np.r_[scores[u, v], scores[u, free[u]]])[0] for u, v in pairs])


def test_no_baseline_is_weaker_than_its_plain_form(town):
    a, questions = graphs.matrix(town), draw_questions(town, None, "test", 1000)
    scores = Baselines(Evidence(town, None)).scores(questions, "mrr")
    plain = {
        "popularity": np.tile(a.sum(1), (len(a), 1)),
        "common_neighbours": a / a.sum(1).clip(1) @ a,
        "feature_similarity": cosine_similarity(town.store.rows(fields.FEATURES)),
    }
    expected = {name: (1 / ranks_by(town, it, questions)).mean() for name, it in plain.items()}
    assert scores["popularity"]["mrr"] == pytest.approx(expected["popularity"])
    assert all(expected[name] - 1e-9 <= scores[name]["mrr"] < 0.9 for name in plain)


def test_two_sided_scans_rank_and_choose_only_items(tmp_path):
    graph = graphs.view(graphs.write(tmp_path, graphs.shoppers()))
    a, questions = graphs.matrix(graph), draw_questions(graph, None, "test", 1000)
    is_item = graph.local(fields.NODE_TYPE) == graph.store.manifest.sides[1]
    scores = a @ a @ a + 0.5 * ~is_item

    def scan(queries):
        return scores[queries.nodes].astype(np.float32)

    ahead = scans.count_ahead(graph, scan, questions)
    close(1 + ahead, ranks_by(graph, scores, questions, is_item))

    users, keys = np.flatnonzero(~is_item), graph.local(fields.KEYS)
    known = Ragged(*graph.take(graph.messages, users))
    best = Selector(graph).by_scan(scan, Queries(users, 0 * users), known, 20)
    for user, found in zip(users, best, strict=True):
        order = np.lexsort((keys, -scores[user]))
        order = order[(is_item & (a[user] == 0) & (scores[user] > 0))[order]]
        assert found.tolist() == [*order, *[-1] * 20][:20]
