import itertools
import math
import random
import time
from collections import Counter
from dataclasses import replace

import igraph
import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from networkx.algorithms import isomorphism

import hgnn_dist
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.members import kinds, search
from hgnn_dist.matching.members.candidates import Candidates
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.members.screen import screen
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.matcher import Matcher, Options
from tests.matching.graphs import labelled, planted, random_graph

# Settings under which small members take the paths that are meant for large ones.
REGIMES = {
    "usual": {},
    "many slices": {"FIRST_SLICE": 1, "SLICE": 1, "SYMMETRY_COST": 0, "CHUNK_VALUES": 60},
    "no screen": {"MAX_READS": 0},
    "all hard": {"GENERAL_COST": 0},
}


@pytest.fixture(params=REGIMES)
def regime(request, monkeypatch):
    for name, value in REGIMES[request.param].items():
        monkeypatch.setattr(search, name, value)


def collection(members):
    """Join graphs into a target whose members' nodes are shuffled together. Ids are "3:17"."""
    nodes = [(i, node) for i, graph in enumerate(members) for node in graph]
    random.Random(0).shuffle(nodes)
    whole = type(members[0])()
    whole.add_nodes_from((f"{i}:{node}", members[i].nodes[node]) for i, node in nodes)
    for i, graph in enumerate(members):
        whole.add_edges_from((f"{i}:{u}", f"{i}:{v}", it) for u, v, it in graph.edges(data=True))
    return replace(labelled(whole), graphs=pa.array([i for i, _ in nodes]))


def fitted(target, query):
    return Fitter(target, False)(from_object(query, allow_no_edges=True))[0]


def by_networkx(members, query, induced):
    def agree(has, needs):
        return all(str(has.get(key)) in str(it).split("|") for key, it in needs.items())

    kind, rows = isomorphism.DiGraphMatcher if query.is_directed() else isomorphism.GraphMatcher, []
    for i, graph in enumerate(members):
        vf2 = kind(graph, query, agree, agree)
        for found in (
            vf2.subgraph_isomorphisms_iter() if induced else vf2.subgraph_monomorphisms_iter()
        ):
            inverse = {u: v for v, u in found.items()}
            rows.append(tuple(f"{i}:{inverse[u]}" for u in query))
    return rows


def member_of(row):
    return int(row[0].partition(":")[0])


def ask(matcher, query, **options):
    """Return the answer and the mappings, after checking that counting agrees with listing."""
    matcher.options, rows = Options(matcher.options.induced, **options), []
    ids = np.array(matcher.target.ids.to_pylist(), object)
    listed = matcher.answer("", query, lambda chunk: rows.extend(map(tuple, ids[chunk].tolist())))
    counted = matcher.answer("", query)
    assert listed["count"] == counted["count"] == len(rows) == len(set(rows))
    assert sorted(listed["graphs"]) == sorted(set(map(member_of, rows)))
    if "limit" not in options:
        assert listed["complete"]
        assert counted["complete"]
        assert counted["graphs"] == listed["graphs"]
    return counted, rows


def check_every_mode(matcher, members, graph):
    want = by_networkx(members, graph, matcher.options.induced)
    query, holders = fitted(matcher.target, graph), set(map(member_of, want))
    answer, rows = ask(matcher, query)
    assert sorted(rows) == sorted(want)
    assert not want or tuple(answer["example"]["target_nodes"]) in want

    _, rows = ask(matcher, query, once_per_graph=True)
    assert set(rows) <= set(want)
    assert sorted(map(member_of, rows)) == sorted(holders)

    answer, rows = ask(matcher, query, limit=5)
    assert set(rows) <= set(want)
    assert len(rows) == min(len(want), 5)
    assert set(answer["graphs"]) <= holders
    assert len(answer["graphs"]) <= len(rows)
    assert len(want) == 5 or answer["complete"] == (len(want) < 5)

    def same(a, b):
        return a == b

    kind = isomorphism.DiGraphMatcher if graph.is_directed() else isomorphism.GraphMatcher
    moves = list(kind(graph, graph, same, same).isomorphisms_iter())
    _, rows = ask(matcher, query, unique=True)
    images = [dict(zip(graph, row, strict=True)) for row in rows]
    copies = [tuple(it[move[u]] for u in graph) for it in images for move in moves]
    assert sorted(copies) == sorted(want)
    return bool(want)


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("shape", [(False, 0, 0, 0), (False, 3, 2, 0), (True, 2, 2, 2)], ids=str)
def test_every_mode_agrees_with_networkx(regime, induced, shape):
    members = [random_graph(seed, 4 + seed, 3 + 2 * seed, *shape) for seed in range(5)]
    matcher, found = Matcher(collection(members), Options(induced)), []
    for seed, size in enumerate([1, 2, 3, 4, 4, 5, 6]):
        source = members[-1 - seed % 3] if seed != 4 else random_graph(99, 9, 20, *shape)
        found.append(check_every_mode(matcher, members, planted(source, size, seed, seed % 2 / 3)))
    for sizes in [(1, 1), (2, 3)]:
        parts = (planted(members[-1], size, seed) for seed, size in enumerate(sizes))
        found.append(check_every_mode(matcher, members, nx.disjoint_union_all(parts)))
    assert sum(found) >= 4


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize(("labels", "max_kinds"), [(4, 1000), (60, 1000), (4, 1)])
def test_wildcards_label_sets_and_types(monkeypatch, induced, labels, max_kinds):
    monkeypatch.setattr(kinds, "MAX_KINDS", max_kinds)
    members, rng = (
        [random_graph(seed, 12, 18, False, labels, 3) for seed in range(8)],
        random.Random(0),
    )
    for graph in members:
        nx.set_node_attributes(graph, {node: rng.choice("xy") for node in graph}, "type")
        del graph.nodes[0]["label"]
    matcher, found = Matcher(collection(members), Options(induced)), []
    for seed in range(16):
        query = planted(members[seed % 8], 3 + seed % 4, seed)
        for data in [*query.nodes.values(), *query.edges.values()]:
            other = f"L{rng.randrange(labels)}" if "type" in data else str(rng.randrange(3))
            if (label := data.pop("label", None)) is not None and rng.random() < 0.7:
                data["label"] = "|".join(sorted({str(label), other}))
            if rng.random() < 0.5:
                data.pop("type", None)
        found.append(check_every_mode(matcher, members, query))
    assert all(found)


def test_rings_and_members_of_several_words_agree_with_igraph(regime):
    sizes = [5, 18, 19, 63, 64, 65, 130]
    members = [nx.random_labeled_tree(size, seed=size) for size in sizes]
    for graph, rng in zip(members, map(random.Random, sizes), strict=True):
        graph.add_edges_from(rng.sample(range(len(graph)), 2) for _ in range(len(graph) // 8))
    members += [nx.cycle_graph(18), nx.cycle_graph(19), nx.ladder_graph(10), nx.grid_graph((4, 4))]
    members = list(map(nx.convert_node_labels_to_integers, members))
    queries = [*map(nx.cycle_graph, (3, 4, 5, 6, 7, 18, 19)), nx.ladder_graph(3), nx.star_graph(4)]
    matcher = Matcher(collection(members), Options())
    for query in [*queries, nx.path_graph(5), planted(members[6], 14, 0)]:
        small, *graphs = map(igraph.Graph.from_networkx, [query, *members])
        want = +Counter({i: it.count_subisomorphisms_vf2(small) for i, it in enumerate(graphs)})
        assert Counter(map(member_of, ask(matcher, labelled(query))[1])) == want


def test_the_screen_rules_out_by_rings_arms_and_numbers_of_nodes():
    def ring(labels):
        graph = nx.cycle_graph(len(labels))
        nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
        return graph

    members = list(map(ring, ["CNCCC", "CMCCC", "CNCCCC", "CNCNC", "COCCC", "NNCCC"]))
    target = collection(members)
    indexed = Collection(target, Searcher(target))
    query = fitted(target, ring(["C", "N|M", "C", "C", "C"]))
    candidates = Candidates.of(indexed.kinds, Patterns(target, False).of(query))
    passed = screen(indexed.layout, indexed.kinds, candidates, candidates.sizes.argsort(), 1000)
    assert sorted(indexed.names[passed.members]) == [0, 1]


def test_counts_beyond_64_bits_are_exact_and_stay_within_members():
    sizes = [3, 14, 14, 60, 90]
    matcher = Matcher(collection(list(map(nx.star_graph, sizes))), Options())
    for leaves, lone in [(12, 0), (11, 1)]:
        query = nx.disjoint_union(nx.star_graph(leaves), nx.empty_graph(lone))
        answer = matcher.answer("", labelled(query))
        assert answer["count"] == sum(math.perm(size, 12) for size in sizes) > 2**64
        assert (sorted(answer["graphs"]), answer["complete"]) == ([1, 2, 3, 4], True)


@pytest.mark.parametrize(("limit", "graphs"), [(1, 1), (6, 1), (7, 2), (24, 4), (25, 4)])
@pytest.mark.parametrize("regime", ["usual", "many slices"], indirect=True)
def test_a_limit_names_only_the_graphs_that_it_reached(regime, limit, graphs):
    triangle = nx.complete_graph(3)
    answer, _ = ask(Matcher(collection([triangle] * 4), Options()), labelled(triangle), limit=limit)
    assert (answer["count"], answer["complete"]) == (min(limit, 24), limit >= 24)
    assert len(answer["graphs"]) == graphs


@pytest.mark.parametrize("once", [False, True])
def test_a_long_search_pauses_often(once):
    target = collection([nx.gnp_random_graph(60, 0.6, seed) for seed in range(40)])
    pattern = Patterns(target, True).of(labelled(nx.gnp_random_graph(16, 0.6, 99)))
    Matcher(target, Options(limit=1)).answer("", labelled(nx.path_graph(2)))  # compiles
    slices = search.MemberSearch(
        Collection(target, Searcher(target)), pattern, search.Goal(once_per_graph=once)
    )
    times = [time.thread_time(), *(time.thread_time() for _ in itertools.islice(slices, 30))]
    assert len(times) > 30
    assert np.diff(times).max() < 0.1


def test_edges_between_members_are_followed_only_by_a_plain_connected_query(tmp_path):
    (folder := tmp_path / "target").mkdir()
    (folder / "nodes.csv").write_text("id,graph\na,m1\nd,m2\nb,m1\ne,m2\nc,m1\nf,m3\n")
    (folder / "edges.csv").write_text("src,dst\na,b\nb,c\nc,d\nd,e\n")
    queries = [nx.path_graph(3), nx.disjoint_union(nx.path_graph(2), nx.empty_graph(1))]

    def found(**options):
        return [(it["count"], it["graphs"]) for it in hgnn_dist.match(folder, queries, **options)]

    assert found() == [(6, ["m1", "m2"]), (4, ["m1"])]
    assert found(once_per_graph=True, out=tmp_path / "out.parquet") == [(1, ["m1"])] * 2
    assert pq.read_table(tmp_path / "out.parquet")["graph"].to_pylist() == ["m1"] * 2


def test_a_collection_without_edges():
    matcher = Matcher(collection([nx.empty_graph(1), nx.empty_graph(3)]), Options())
    assert ask(matcher, labelled(nx.empty_graph(2)))[0]["count"] == 6
    assert ask(matcher, labelled(nx.path_graph(2)))[0]["found"] is False
