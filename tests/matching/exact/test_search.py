import itertools
import math

import igraph
import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist.matching.exact.filtering import Hints
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher
from tests.matching.graphs import all_mappings, labelled, planted, random_graph


class Search:
    def __init__(self, target, induced=False, threads=1):
        target = labelled(target)
        self.searcher, self.patterns = Searcher(target, threads), Patterns(target, induced)

    def slices(self, query, *hints):
        pattern = self.patterns.of(labelled(query))
        return self.searcher.list(pattern, *hints) if pattern else iter(())

    def count(self, query, *hints, steadily=False):
        if not (pattern := self.patterns.of(labelled(query))):
            return 0
        slices = [it[1:] for it in self.searcher.count(pattern, *hints, steadily=steadily)]
        counts, complete = zip(*slices, strict=True)
        assert list(counts) == sorted(counts)
        assert complete.index(True) == len(complete) - 1
        return counts[-1]


def found(search, query, *hints):
    """List the mappings, and check that both ways of counting agree with the list."""
    rows = sorted(tuple(row) for it in search.slices(query, *hints) for row in it.mappings.tolist())
    assert search.count(query, *hints) == search.count(query, *hints, steadily=True) == len(rows)
    return rows


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("labels", "edge_labels", "loops"), [(0, 0, 0), (3, 0, 0), (2, 2, 4)])
def test_every_mapping_agrees_with_networkx(induced, directed, labels, edge_labels, loops):
    outcomes = []
    for seed in range(12):
        shape = directed, labels, edge_labels, loops
        target, other = (random_graph(s, 14, 24 + 10 * directed, *shape) for s in (seed, seed + 99))
        searcher = Search(target, induced)
        for size, source in itertools.product((1, 2, 4, 6), (target, other)):
            query = planted(source, size, seed, drop=0.3 * (seed % 2))
            want = all_mappings(target, query, induced)
            assert found(searcher, query) == want
            outcomes.append(bool(want))
    assert np.mean(outcomes) > 0.3


@pytest.mark.parametrize("induced", [False, True])
def test_counts_on_graphs_with_hubs_agree_with_igraph(induced):
    for seed in range(4):
        target = nx.barabasi_albert_graph(70, 2, seed)
        query = nx.convert_node_labels_to_integers(planted(target, 4, seed))
        big, small = (igraph.Graph(len(g), list(g.edges)) for g in (target, query))
        want = big.get_subisomorphisms_lad(small, induced=induced)
        assert found(Search(target, induced), query) == sorted(map(tuple, want))


@pytest.mark.parametrize("induced", [False, True])
def test_a_query_node_or_edge_without_a_label_takes_any(induced):
    target = random_graph(0, 14, 26, labels=2, edge_labels=2)
    query = planted(target, 4, 0)
    before = len(all_mappings(target, query, induced))
    for data in [*(data for _, data in query.nodes(data=True)), *query.edges.values()][::2]:
        del data["label"]
    want = all_mappings(target, query, induced)
    assert found(Search(target, induced), query) == want
    assert len(want) > before


def test_several_relations_between_one_pair():
    def graph(*arcs):
        return nx.MultiDiGraph([(u, v, {"label": label}) for u, v, label in arcs])

    target = graph((0, 1, "a"), (0, 1, "b"), (1, 0, "c"), (1, 2, "a"))
    plain, induced = Search(target), Search(target, induced=True)
    assert found(plain, graph((0, 1, "a"))) == [(0, 1), (1, 2)]
    assert found(induced, graph((0, 1, "a"))) == [(1, 2)]
    assert found(plain, graph((0, 1, "a"), (0, 1, "b"))) == [(0, 1)]
    assert found(plain, graph((0, 1, "a"), (0, 1, "c"))) == []


def test_more_labels_than_the_signature_has_bits():
    target = random_graph(0, 150, 900, labels=140)
    searcher = Search(target)
    for seed in range(5):
        query = planted(target, 5, seed)
        assert found(searcher, query) == all_mappings(target, query)


@pytest.mark.parametrize("size", [63, 64, 65, 128, 256])
def test_long_queries(size):
    searcher = Search(nx.cycle_graph(300))
    assert len(found(searcher, nx.path_graph(size))) == 600
    assert found(searcher, nx.cycle_graph(size)) == []


def test_a_search_of_many_slices_loses_nothing_and_an_abandoned_one_leaves_nothing():
    searcher = Search(nx.complete_graph(11))
    path = nx.path_graph(7)
    next(it for it in searcher.slices(path) if it.found)
    sizes = [len(it.mappings) for it in searcher.slices(path)]
    assert len(sizes) > 10
    assert sum(sizes) == math.perm(11, 7)


def test_filtering_a_large_target_starts_small_pauses_and_resumes():
    searcher = Search(nx.cycle_graph(30_000))
    counts = [it.found for it in searcher.slices(nx.path_graph(40))]
    assert 2 * 128 in counts  # before the whole target is filtered
    assert counts[-1] == searcher.count(nx.path_graph(40)) == 60_000


def test_ranked_places_change_only_the_order_and_ruled_out_ones_are_skipped():
    target, query = nx.cycle_graph(20), nx.path_graph(3)
    searcher, hints = Search(target), Hints(2, np.array([17, 4]))
    first = next(it for it in searcher.slices(query, hints) if it.found)
    assert first.mappings[:4, 2].tolist() == [17, 17, 4, 4]
    assert found(searcher, query, hints) == all_mappings(target, query)
    assert found(searcher, query, hints._replace(possible=np.arange(20) == 4)) == [
        (2, 3, 4),
        (6, 5, 4),
    ]


def test_the_published_counts_for_hprd(dataset):
    folder = dataset("hprd")
    lines = (folder / "expected_output.res").read_text().split()
    want = {name: int(count) for name, count in (line.split(":") for line in lines)}
    queries = sorted((folder / "query_graph").iterdir())
    answers = hgnn_dist.match(folder / "data_graph/HPRD.graph", queries)
    assert {answer["query"]: answer["count"] for answer in answers} == want
    assert len(want) == 100
    assert all(answer["complete"] for answer in answers)
