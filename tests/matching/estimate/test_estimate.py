import itertools
import math
import threading

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.matching.estimate import guide, sampler
from hgnn_dist.matching.estimate.estimator import Estimator
from hgnn_dist.matching.estimate.interval import Interval
from hgnn_dist.matching.estimate.order import Order
from hgnn_dist.matching.estimate.rough import rough_space
from hgnn_dist.matching.exact.filtering import NO_HINTS, Filter, Hints
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.query.matcher import Matcher, Options
from tests.matching.graphs import all_mappings, labelled, planted, random_graph

AMPLE, SCANT = 1e9, 0  # work: every extension is kept, or the fewest that a round allows


def finished(pauses):
    try:
        while True:
            next(pauses)
    except StopIteration as end:
        return end.value


def prepared(target, query, induced=False):
    graph = labelled(target)
    return graph, Patterns(graph, induced).of(labelled(query))


def rounds(
    target,
    query,
    work,
    number=1,
    induced=False,
    hints=NO_HINTS,
    members=None,
    guided=1e9,
    rough=False,
):
    """Return the estimates of so many rounds, the last one's example, and the guide's bound."""
    graph, pattern = prepared(target, query, induced)
    plan = pattern and (candidates := Filter(graph)).plan(pattern, hints)
    if plan and not rough:
        space, rules = finished(candidates.space(plan)), plan.rules
    else:
        space, rules = finished(rough_space(candidates.target, plan)) if plan else (None, None)
    if not space:
        return np.zeros(number), None, 0
    rng = np.random.default_rng(0)
    adjacent = nx.to_numpy_array(query.to_undirected(), weight=None) > np.eye(len(query))
    order = Order.of(adjacent, rng.random(len(query)))
    built = finished(guide.build(space, rules, order, guided))
    members = None if members is None else members[space.nodes["number"]]
    source = sampler.Sampler(space, rules, built, members)
    results = [finished(source.round(work, rng)) for _ in range(number)]
    return np.exp([it.log_count for it in results]), results[-1].example, built.choices.prod()


def exact_count(graph, pattern):
    return list(Searcher(graph).count(pattern))[-1].found


def estimated(graph, pattern, pauses=1000, members=None):
    """Sample by a clock that moves only when it is read, so that the result is repeatable."""
    ticks = itertools.count()
    estimator = Estimator(Filter(graph), pauses * 1e-5, 1, members, lambda: next(ticks) * 1e-5)
    *_, last = estimator.follow(None, pattern)
    return estimator.interval(last.found, last.complete)


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("labels", "edge_labels", "loops"), [(0, 0, 0), (2, 2, 4)])
def test_a_round_that_keeps_all_agrees_with_networkx(induced, directed, labels, edge_labels, loops):
    found = 0
    for seed in range(6):
        target = random_graph(seed, 12, 22 + 10 * directed, directed, labels, edge_labels, loops)
        parts = nx.disjoint_union(planted(target, 2, seed), planted(target, 1 + seed % 2, seed + 1))
        for query in (planted(target, 1 + seed, seed, drop=0.3 * (seed % 2)), parts):
            want = all_mappings(target, query, induced)
            for guided, rough in itertools.product((0, 150, 1e9), (False, True)):
                how = {"guided": guided, "rough": rough}  # no step has outlooks, some have, or all
                (count,), example, bound = rounds(target, query, AMPLE, 1, induced, **how)
                assert round(count) == len(want) <= bound
                assert not want or tuple(example) in want
            found += bool(want)
    assert found >= 6


@pytest.mark.parametrize(
    ("query", "induced"),
    [
        (nx.balanced_tree(2, 2), False),
        (nx.ladder_graph(3), False),
        (nx.bull_graph(), True),
        (nx.disjoint_union(nx.cycle_graph(3), nx.path_graph(3)), True),
    ],
)
def test_the_smallest_rounds_are_unbiased(monkeypatch, query, induced):
    monkeypatch.setattr(sampler, "BEST_ROOTS", 8)
    target = nx.powerlaw_cluster_graph(40, 3, 0.5, seed=1)
    truth = exact_count(*prepared(target, query, induced))
    counts = rounds(target, query, SCANT, 500, induced)[0] / truth
    error = counts.std() / math.sqrt(len(counts))
    assert 0.002 < error < 0.09
    assert abs(counts.mean() - 1) < 3.5 * error


def test_intervals_hold_the_exact_count():
    errors, held = [], []
    for seed in range(20):
        target = nx.powerlaw_cluster_graph(150, 3, 0.4, seed=seed)
        graph, pattern = prepared(target, planted(target, 6, seed))
        truth, (estimate, low, high) = exact_count(graph, pattern), estimated(graph, pattern)
        errors.append(abs(math.log(estimate / truth)))
        held.append(low <= truth <= high < 4 * low)
    assert 0 < np.median(errors) < math.log(1.1)
    assert np.mean(held) >= 0.9
    assert estimated(graph, pattern) == (estimate, low, high)


def test_rounds_learn_where_the_cycles_close():
    """Nodes of higher degree, with few cycles, draw the sample away from a small dense spot."""
    decoy = nx.random_regular_graph(12, 2000, seed=0)
    target = nx.disjoint_union(decoy, nx.complete_bipartite_graph(6, 6))
    query = nx.ladder_graph(4)
    counts = rounds(target, query, 2e6, 60)[0] / exact_count(*prepared(target, query))
    assert np.median(abs(counts[30:] - 1)) < 0.3


@pytest.mark.parametrize("rough", [False, True])
def test_only_possible_images_of_the_anchor_count(rough):
    target, query = random_graph(0, 14, 30), nx.path_graph(4)
    possible = np.arange(14) % 3 == 0
    want = sum(possible[it[2]] for it in all_mappings(target, query))
    (count,), *_ = rounds(target, query, AMPLE, hints=Hints(2, possible=possible), rough=rough)
    assert round(count) == want


def test_the_parts_of_a_query_lie_in_one_member_even_if_edges_join_members():
    target, members = random_graph(0, 18, 60), np.arange(18) % 3
    query = nx.disjoint_union(nx.path_graph(2), nx.path_graph(3))
    want = sum(len(all_mappings(target.subgraph(range(k, 18, 3)), query)) for k in range(3))
    assert round(rounds(target, query, AMPLE, members=members)[0][0]) == want > 0
    estimate = estimated(*prepared(target, query), members=members).estimate
    assert estimate == pytest.approx(want, rel=0.2)


def test_a_sampled_mapping_proves_that_there_is_one():
    target, query = random_graph(0, 14, 30), nx.bull_graph()
    graph, pattern = prepared(target, query)
    first = next(
        it for it in Estimator(Filter(graph), 1, clock=lambda: 0).follow(None, pattern) if it.found
    )
    assert (first.found, first.complete) == (1, False)
    assert tuple(first.mappings[0]) in all_mappings(target, query)


def test_a_count_beyond_floats_is_an_integer():
    graph, pattern = prepared(nx.star_graph(300), nx.star_graph(200))
    estimate, low, high = estimated(graph, pattern, pauses=20_000)
    assert 10**400 < low <= math.perm(300, 200) <= high < 2 * low < 2 * estimate


def test_without_a_sampled_mapping_the_interval_reaches_a_proven_bound():
    assert Interval.of([-math.inf] * 20, 7, 1000, 2) == (7, 7, 500)
    assert Interval.of([math.log(400), *[-math.inf] * 19], 1, 1000, 1) == (20, 1, 1000)
    graph, pattern = prepared(nx.complete_bipartite_graph(20, 20), nx.cycle_graph(9))
    assert estimated(graph, pattern) == (0, 0, 40 * 20**8)


def test_no_figure_is_below_what_is_certain():
    estimate, low, high = Interval.of(np.log([90, 100, 110]), 500, 10**6, 1)
    assert estimate == low == 500 < high


def answer(target, query, **options):
    return Matcher(labelled(target), Options(estimate=True, **options)).answer("", labelled(query))


@pytest.mark.parametrize("label", [None, "absent"])
def test_a_search_that_completes_gives_its_count(label):
    query = nx.cycle_graph(3)
    query.add_nodes_from([0] if label else [], label=label)
    result = answer(random_graph(0, 6, 15, labels=1), query, timeout=60, unique=True)
    assert result["complete"]
    assert {result[key] for key in ("count", "estimate", "low", "high")} == {0 if label else 20}


@pytest.mark.parametrize(("threads", "unique"), [(1, False), (2, True)])
def test_a_search_that_cannot_complete_is_estimated_in_time(monkeypatch, threads, unique):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    result = answer(nx.gnp_random_graph(300, 0.5, 0), nx.cycle_graph(12), timeout=1, unique=unique)
    expected = math.perm(300, 12) / 2**12 / (24 if unique else 1)
    assert (result["found"], result["complete"]) == (True, False)
    assert result["seconds"] < 1.5
    assert result["count"] < result["low"] <= result["estimate"] <= result["high"]
    assert result["estimate"] == pytest.approx(expected, rel=0.3)
    assert not any(it.name.startswith("estimate") for it in threading.enumerate())
