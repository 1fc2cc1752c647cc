"""Motifs, against a full enumeration of subgraphs, networkx's matcher and `match`."""

import itertools
import json
from collections import defaultdict
from pathlib import Path

import networkx as nx
import pytest
from matplotlib.image import imread

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.matching.motifs import miner
from hgnn_dist.matching.motifs.arms import Target
from hgnn_dist.matching.motifs.counting import Counted, Counter
from hgnn_dist.matching.motifs.job import MotifJob
from hgnn_dist.matching.motifs.shape import Seen, Shape
from hgnn_dist.matching.query.target_store import target_store
from tests.matching.graphs import all_mappings, labelled, planted, random_graph


def collection(graphs):
    for number, graph in enumerate(graphs):
        nx.set_node_attributes(graph, f"g{number}", "graph")
    return nx.disjoint_union_all(graphs)


def mine(graph, size, top, timeout=60):
    reports = []
    MotifJob(size, top, timeout).run(labelled(graph), reports.append)
    return reports[-1]


def frequency(graph, mappings):
    if "graph" in graph.nodes[0]:
        return len({graph.nodes[mapping[0]]["graph"] for mapping in mappings})
    return min((len(set(images)) for images in zip(*mappings, strict=True)), default=0)


def canonical(graph, nodes, arcs):
    """Return the least description of a subgraph, and the orders of its nodes that give it."""
    forms = defaultdict(list)
    for order in itertools.permutations(nodes):
        ends = [(order.index(u), order.index(v), str(label)) for u, v, label in arcs]
        ends = ends if graph.is_directed() else [(*sorted(it[:2]), it[2]) for it in ends]
        forms[tuple(graph.nodes[u].get("label") for u in order), tuple(sorted(ends))].append(order)
    return min(forms.items())


def enumerated(graph, size):
    """Return the frequency of every connected pattern, from every subset of the edges."""
    plain, mappings = graph.to_undirected(), defaultdict(list)
    sets = {frozenset([node]) for node in graph}
    for _ in range(1, size):
        sets = {nodes | {new} for nodes in sets for new in nx.node_boundary(plain, nodes)}
    for nodes in sets:
        arcs = list(graph.subgraph(nodes).edges(data="label", default=""))
        for count in range(size - 1, len(arcs) + 1):
            for some in itertools.combinations(arcs, count):
                spanned = nx.Graph([arc[:2] for arc in some])
                if len(spanned) == size and nx.is_connected(spanned):
                    form, orders = canonical(graph, nodes, some)
                    mappings[form] += orders
    return {form: frequency(graph, found) for form, found in mappings.items()}


def with_parallel_edges():
    graph = nx.MultiDiGraph(random_graph(5, 12, 20, True, edge_labels=2, loops=3))
    graph.add_edges_from(list(graph.edges())[::2], label=2)
    return graph


CASES = {
    "plain": (random_graph(0, 11, 17), 4, 99),
    "labels": (random_graph(1, 22, 30, labels=2), 4, 12),
    "five nodes": (random_graph(2, 10, 12, labels=2), 5, 8),
    "directed, loops": (random_graph(3, 13, 20, True, loops=4), 3, 99),
    "parallel edges": (with_parallel_edges(), 3, 25),
    "collection": (collection([random_graph(s, 6, 7, labels=2) for s in range(12)]), 4, 20),
    "edge labels": (collection([random_graph(s, 5, 6, edge_labels=2) for s in range(9)]), 3, 7),
}


@pytest.mark.parametrize("case", CASES)
def test_a_proven_answer_is_that_of_full_enumeration(case):
    graph, size, top = CASES[case]
    found, truth = mine(graph, size, top), enumerated(graph, size)
    assert found.proven
    assert found.frequencies == sorted(truth.values(), reverse=True)[:top]
    forms = [canonical(it, it, list(it.edges(data="label", default="")))[0] for it in found.queries]
    assert len(set(forms)) == len(forms)
    assert [truth[form] for form in forms] == found.frequencies


@pytest.mark.parametrize("several", [False, True])
def test_counts_stay_exact_when_the_search_samples_and_leaves_units_undecided(several, monkeypatch):
    members = [random_graph(seed, 12, 15, labels=2) for seed in range(15)]
    graph = collection(members) if several else nx.disjoint_union_all(members)
    expected = mine(graph, 7, 4)
    monkeypatch.setattr(miner, "SAMPLE", 3)
    monkeypatch.setattr(miner, "BUDGET", 0)
    first, last = mine(graph, 7, 4, timeout=1e-9), mine(graph, 7, 4)
    assert (first.proven, last.proven, expected.proven) == (False, True, True)
    assert last.frequencies == expected.frequencies
    counts = [frequency(graph, all_mappings(graph, nx.Graph(it))) for it in first.queries]
    assert counts == first.frequencies != []


def shape_of(query, target):
    """Return an unlabelled graph as a shape."""
    query = nx.relabel_nodes(query, {u: i for i, u in enumerate(nx.bfs_tree(query, min(query)))})
    shape = Shape.single(0)
    for end, node in sorted(sorted(edge, reverse=True) for edge in query.edges):
        shape = shape.grown(target, node, 0, end)
    return shape


@pytest.mark.parametrize("seed", range(6))
def test_shapes_that_barely_fit_are_counted_exactly(seed):
    graph = nx.disjoint_union_all([random_graph(seed + 9 * n, n, n + 3) for n in (9, 10, 11)])
    query, target = planted(graph, 9, seed, drop=0.7), Target(labelled(graph), 9)
    counted = Counter(target).exact(Counted(shape_of(query, target), 0, 0), 0, lambda: False)
    assert counted.low == counted.high == frequency(graph, all_mappings(graph, query))


def test_a_region_that_is_too_small_is_refuted_without_trying_every_order():
    graph = nx.complete_graph(19)
    nx.set_node_attributes(graph, "a", "label")
    graph.add_node(19, label="b")
    graph.add_edge(0, 19)
    target = Target(labelled(graph), 20)
    path = Counted(shape_of(nx.path_graph(20), target), 0, 0)
    assert Counter(target).exact(path, 0, lambda: False).high == 0


def test_shapes_that_colour_refinement_confuses_are_told_apart():
    target, seen = Target(labelled(nx.path_graph(6)), 6), Seen()
    prism, bipartite = nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)
    graphs = prism, bipartite, nx.complement(nx.cycle_graph(6))
    assert [seen.add(shape_of(it, target)) for it in graphs] == [True, True, False]


def test_a_large_planted_motif_is_found_among_noise():
    motif, members = random_graph(0, 20, 19, labels=6), []
    motif.clear_edges()
    motif.add_edges_from(nx.random_labeled_tree(20, seed=0).edges)
    for seed in range(8):
        members.append(nx.disjoint_union(motif, random_graph(seed + 1, 15, 20, labels=6)))
        members[-1].add_edge(seed, 20)
    found = mine(collection(members), 20, 1)
    assert (found.frequencies, found.proven) == ([8], True)
    assert nx.is_isomorphic(nx.Graph(found.queries[0]), motif, dict.__eq__)


def on_rank(group, store):
    reports = []
    MotifJob(4, 20, 60).work(store, False, group, reports.append)
    return reports


def test_two_workers_prove_the_same_frequencies(ranks):
    graph = CASES["collection"][0]
    expected = mine(graph, 4, 20)
    store, _ = target_store(source_of(graph, DataConfig()), 2)
    reports, silent = ranks(2, on_rank, store.path)
    assert (reports[-1].frequencies, reports[-1].proven, silent) == (expected.frequencies, True, [])


def test_written_motifs_keep_labels_types_and_direction(tmp_path):
    graph = nx.MultiDiGraph()
    for at in range(0, 12, 3):
        graph.add_node(at, label="007", type="$x$")
        graph.add_node(at + 1, label="N|O", type="b")
        graph.add_node(at + 2, label="7", type="b")
        graph.add_edges_from([(at, at + 1), (at + 2, at + 1)], label="é")
        graph.add_edges_from([(at, at + 1), (at + 1, at), (at, at)][: at // 3], label="1.50")
    found = hgnn_dist.motifs(graph, size=3, top=4, out=tmp_path / "new" / "motifs")
    assert [it["frequency"] for it in found] == [4, 3, 3, 2]
    answers = hgnn_dist.match(graph, [it["file"] for it in found])
    assert [it["count"] for it in answers] == [4, 3, 3, 2]
    assert imread(found[0]["picture"]).std() > 0


def test_the_command_agrees_with_match(tmp_path, capsys):
    graph, target = CASES["collection"][0].copy(), str(tmp_path / "target.graphml")
    del graph.nodes[0]["label"]
    nx.write_graphml(graph, target)
    words = ["motifs", target, "--size", "5", "--top", "2", "--out", str(tmp_path / "out")]
    assert run([*words, "--json"]) == 0
    printed = capsys.readouterr()
    found = [json.loads(line) for line in printed.out.splitlines()]
    assert [Path(it["file"]).name for it in found] == ["motif_1.json", "motif_2.json"]
    assert "1 node(s) and 0 edge(s) lack the label" in printed.err
    answers = hgnn_dist.match(target, [it["file"] for it in found], once_per_graph=True)
    assert [it["count"] for it in answers] == [it["frequency"] for it in found]
    assert run(words) == 2
    assert "is not an empty folder" in capsys.readouterr().err


@pytest.mark.parametrize("graph", [nx.path_graph(3), nx.Graph([(0, 1), (2, 3)])])
def test_a_target_without_room_has_no_motifs(graph, tmp_path, caplog):
    assert hgnn_dist.motifs(graph, size=4, out=tmp_path) == []
    assert "only 0 pattern(s) of 4 nodes" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 21}, "--size"),
        ({"size": 1}, "--size"),
        ({"top": 0}, "--top"),
        ({"timeout": float("nan")}, "--timeout"),
        ({"model": "no_such_run"}, "not a run folder"),
        ({"out": Path(__file__) / "out"}, "not a folder"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(options, message, tmp_path):
    with pytest.raises(hgnn_dist.InputError, match=message):
        hgnn_dist.motifs(nx.path_graph(5), **{"size": 3, "out": tmp_path / "out", **options})
    assert not any(tmp_path.iterdir())
