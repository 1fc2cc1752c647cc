"""Pins, conditions and absent edges, in every kind of search."""

import itertools
import math
import os
import tracemalloc
from collections import Counter

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

import hgnn_dist
from hgnn_dist.matching.estimate.estimator import Estimator
from tests.matching.questions import Question, rows, target

SEEDS = range(200 if os.environ.get("HGNN_DIST_SLOW_TESTS") else 25)
KINDS = [{}, {"directed": True, "several": True}, {"directed": True, "members": 3, "nodes": 12}]
TRIANGLE = "(a)--(b)--(c)--(a)"


def ask(opened, question, **options):
    return hgnn_dist.match(opened, pattern=question.text, at=question.at, **options)[0]


@pytest.mark.parametrize("probing", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_random_questions_give_igraphs_mappings(kind, probing, monkeypatch):
    if not probing:
        monkeypatch.setattr("hgnn_dist.matching.query.probe.PINNED_STEPS", 0)
    else:  # every node is a hub
        monkeypatch.setattr("hgnn_dist.matching.query.searches.MOST_PASS", 0)
    graph, found = target(probing, **kind | {"edges": 40}), 0
    opened = hgnn_dist.load_target(graph)
    for seed in SEEDS:
        question, induced = Question.draw(seed, graph), seed % 5 == 0
        expected, orders = question.mappings(graph, induced), question.symmetries()
        assert rows(ask(opened, question, table=True, induced=induced)["table"]) == expected
        assert ask(opened, question, induced=induced)["count"] == len(expected), question.text
        some = ask(opened, question, table=True, induced=induced, limit=3)
        assert len({*rows(some["table"])} & {*expected}) == some["count"] == min(len(expected), 3)
        assert some["complete"] == (len(expected) < 3) or len(expected) == 3
        found += bool(expected)
        if "members" in kind:
            counts = Counter(graph.nodes[it[0]]["graph"] for it in expected)
            answer = ask(opened, question, by_graph=True, induced=induced)
            assert dict(zip(answer["graphs"], answer["counts"], strict=True)) == counts
            assert ask(opened, question, once_per_graph=True, induced=induced)["count"] == len(
                counts
            )
            some = ask(opened, question, graph=["g0", "g2"], induced=induced)
            assert some["count"] == counts["g0"] + counts["g2"]
        if not induced:
            unique = rows(ask(opened, question, unique=True, table=True)["table"])
            assert sorted(tuple(it[u] for u in own) for it in unique for own in orders) == expected
            assert ask(opened, question, unique=True)["count"] == len(unique)
    assert found > len(SEEDS) / 3


@pytest.mark.parametrize(
    ("pattern", "at", "count"),
    [
        (TRIANGLE, {}, math.comb(6, 3)),
        (TRIANGLE, {"a": 0}, math.comb(5, 2)),
        (TRIANGLE, {"a": [0, 1], "b": [1, 0]}, 4),
        (f"{TRIANGLE} WHERE b.id < 4 AND c.id < 4", {"a": 0}, 3),
        (f"{TRIANGLE} WHERE b.id < 4", {"a": 0}, 3 * 4),
        ("(b)--(a)--(c), (a)--(d) WHERE NOT (c)-[:x]-(d)", {"a": 0}, 5 * math.comb(4, 2)),
    ],
)
def test_only_nodes_of_which_the_same_is_asked_are_symmetric(pattern, at, count):
    (answer,) = hgnn_dist.match(nx.complete_graph(6), [pattern], at=at, unique=True)
    assert answer["count"] == count


def test_hard_members_keep_their_conditions_and_their_own_counts():
    graph = nx.disjoint_union_all([nx.complete_graph(it) for it in (14, 3, 12)])
    nx.set_node_attributes(graph, {v: (v >= 14) + (v >= 17) for v in graph}, "graph")
    path = "--".join(f"(v{it})" for it in range(8)) + " WHERE v0.id IN [0, 1, 15, 20]"
    (answer,) = hgnn_dist.match(graph, [path], by_graph=True)
    assert answer["graphs"] == [0, 2]
    assert answer["counts"] == [2 * math.perm(13, 7), math.perm(11, 7)]


@pytest.mark.parametrize("kind", KINDS[:2])
def test_sampling_obeys_them(kind):
    graph = target(2, **kind | {"edges": 45})
    opened = hgnn_dist.load_target(graph)
    assert ask(opened, Question.draw(0, graph), estimate=True)["complete"]
    for seed in SEEDS[::3]:
        question, ticks = Question.draw(seed, graph), itertools.count()
        (query,) = opened.queries([question.text], question.at)
        if not (pattern := opened.searches.patterns[0].of(query.graph)):
            continue
        candidates = opened.searches.searcher.filter
        estimator = Estimator(candidates, 1.0, clock=lambda ticks=ticks: next(ticks) / 500)
        *_, last = estimator.follow(None, pattern)
        estimate = estimator.interval(0, last.complete).estimate
        assert estimate == pytest.approx(len(question.mappings(graph)), rel=0.1), question.text


@pytest.mark.parametrize("kind", KINDS[:2])
def test_near_matches_miss_only_edges(kind):
    graph = target(3, **kind | {"nodes": 9, "edges": 16})
    opened = hgnn_dist.load_target(graph)
    for seed in SEEDS:
        question = Question.draw(seed, graph)
        every = itertools.permutations(graph, len(question.tests))
        fewest = min({question.missing(graph, it) for it in every} - {None}, default=2)
        near = ask(opened, question, missing=1, top=5)["near"]
        assert [len(it["missing"]) for it in near[:1]] == [fewest] * (fewest < 2), question.text
        for place in near:
            assert question.missing(graph, place["target_nodes"]) == len(place["missing"])


def test_a_pinned_question_allocates_nothing_in_proportion_to_the_target():
    def peaks(size):
        ring = np.arange(size)
        edges = pa.table({"src": np.r_[ring, ring], "dst": np.r_[ring + 1, ring + 2] % size})
        opened, found = hgnn_dist.load_target((edges, pa.table({"id": ring, "n": ring % 3}))), []
        for pattern, options in [
            (TRIANGLE, {"table": True, "columns": "n"}),
            (f"{TRIANGLE} WHERE b.n > 0", {"unique": True}),
            (f"{TRIANGLE} WHERE c.n > 0", {"at": {"a": range(70)}, "estimate": True}),
            (TRIANGLE, {"missing": 1, "top": 3}),
        ]:
            hgnn_dist.match(opened, [pattern], **{"at": {"a": 5}} | options)
            tracemalloc.start()
            hgnn_dist.match(
                opened, [f"{pattern} ".replace("> 0", ">= 1")], **{"at": {"a": 90}} | options
            )
            found.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        return np.array(found)

    assert (peaks(100_000) - peaks(5_000) < 30_000).all()


def test_the_first_mapping_at_a_hub_copies_no_neighbours():
    leaves = np.arange(1, 20_001)
    nodes = pa.table({"id": np.r_[0, leaves], "label": np.r_[0, leaves > 19_000]})
    opened = hgnn_dist.load_target((pa.table({"src": 0 * leaves, "dst": leaves}), nodes))
    nx.set_node_attributes(star := nx.star_graph(63), dict.fromkeys(range(1, 64), 1), "label")
    hgnn_dist.match(opened, [star], limit=1)
    tracemalloc.start()
    (answer,) = hgnn_dist.match(opened, [star], limit=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32 * len(leaves)  # one pass over the degrees takes 24 bytes a node
    assert (answer["count"], answer["complete"]) == (1, False)
    assert answer["example"]["target_nodes"][0] == 0
    assert len({*answer["example"]["target_nodes"]}) == 64
    assert hgnn_dist.match(opened, [star])[0]["count"] == math.perm(1000, 63)
