import json
import math
from pathlib import Path

import networkx as nx
import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.matching.exact.labelled import LabelledGraph
from tests.matching import questions
from tests.matching.graphs import all_mappings, planted, random_graph
from tests.matching.shards.gloo import on_gloo

SHARDED = {"cluster.sharded": True, "cluster.workers": 2}


@pytest.fixture(autouse=True)
def workers(ranks, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return on_gloo(ranks, monkeypatch)


def collection(members=12):
    """Members whose names are not in order, and whose nodes alternate in the source."""
    graph = nx.Graph()
    graph.add_nodes_from(range(8 * members))
    for at in range(members):
        member = random_graph(at, 8, 9 + at % 5, labels=2)
        nx.set_node_attributes(member, f"g{7 * at % members}", "graph")
        graph.update(nx.relabel_nodes(member, lambda node, at=at: node * members + at))
    return graph


def bare(query):
    for node in query:
        query.nodes[node].pop("graph", None)
    return query


def rows_of(file, position):
    rows = pq.read_table(file).to_pylist()
    return [row for row in rows if row["query_index"] == position]


def mappings_in(file, position):
    return sorted(tuple(row["target_nodes"]) for row in rows_of(file, position))


def settled(answers):
    return [{k: v for k, v in it.items() if k not in ("seconds", "example")} for it in answers]


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize(
    "target",
    [
        random_graph(1, 90, 150, labels=3),
        random_graph(2, 70, 150, directed=True, labels=2, edge_labels=2, loops=20),
        collection(),
    ],
)
def test_shards_find_each_mapping_that_networkx_does_once(target, induced):
    queries = [bare(planted(target, size, size, 0.4 * (not induced))) for size in (1, 2, 3, 4, 6)]
    listed = hgnn_dist.match(target, queries, SHARDED, induced=induced, out="m.parquet")
    for position, (query, answer) in enumerate(zip(queries, listed, strict=True)):
        expected = all_mappings(target, query, induced)
        assert mappings_in("m.parquet", position) == expected
        assert tuple(answer["example"]["target_nodes"]) in expected
    counted = hgnn_dist.match(target, queries, SHARDED, induced=induced)
    alone = hgnn_dist.match(target, queries, induced=induced)
    assert settled(listed) == settled(counted) == settled(alone)
    assert list(counted[0]) == list(alone[0])


@pytest.mark.parametrize("target", [random_graph(3, 60, 130), collection()])
def test_each_subgraph_once(target):
    queries = [nx.cycle_graph(4), nx.star_graph(3)]
    expected = [len(all_mappings(target, it)) // len(all_mappings(it, it)) for it in queries]
    alone = hgnn_dist.match(target, queries, unique=True, out="alone.parquet")
    assert [it["count"] for it in alone] == expected
    for out in (None, "m.parquet"):
        answers = hgnn_dist.match(target, queries, SHARDED, unique=True, out=out)
        assert settled(answers) == settled(alone)
    assert mappings_in("m.parquet", 1) == mappings_in("alone.parquet", 1)


@pytest.mark.parametrize("target", [random_graph(3, 60, 130), collection()])
def test_a_limit_is_shared(target):
    query = nx.path_graph(3)
    expected = all_mappings(target, query)
    for limit in (1, 2 * len(expected) // 3, len(expected) - 1, len(expected) + 1):
        (answer,) = hgnn_dist.match(target, [query], SHARDED, limit=limit, out=f"{limit}.parquet")
        found = mappings_in(f"{limit}.parquet", 0)
        assert answer["count"] == len(found) == len({*found} & {*expected})
        assert (len(found), answer["complete"]) == (min(limit, len(expected)), limit > len(found))
        assert tuple(answer["example"]["target_nodes"]) in found
        graphs = {row["graph"] for row in rows_of(f"{limit}.parquet", 0)}
        assert set(answer.get("graphs", [None])) == graphs


def test_questions_about_whole_members():
    target, apart = collection(), nx.disjoint_union(nx.cycle_graph(3), nx.path_graph(2))
    for options in ({}, {"once_per_graph": True}, {"by_graph": True}):
        queries = [nx.cycle_graph(3), apart]
        answers = hgnn_dist.match(target, queries, SHARDED, **options)
        assert settled(answers) == settled(hgnn_dist.match(target, queries, **options))
    (some,) = hgnn_dist.match(target, queries[:1], SHARDED, once_per_graph=True, limit=7)
    assert some["count"] == len(some["graphs"]) == 7


def test_mappings_across_joined_members_are_found():
    target = collection()
    target.add_edges_from((node, node + 1) for node in range(11))
    queries = [nx.path_graph(3), nx.cycle_graph(3)]
    answers = hgnn_dist.match(target, queries, SHARDED)
    assert settled(answers) == settled(hgnn_dist.match(target, queries))
    options = {"by_graph": True, "unique": True}
    answers = hgnn_dist.match(target, queries, SHARDED, **options)
    assert settled(answers) == settled(hgnn_dist.match(target, queries, **options))
    with pytest.raises(hgnn_dist.InputError, match="edges join the target's member graphs"):
        hgnn_dist.match(target, queries, SHARDED, once_per_graph=True)


def test_a_store_with_types_is_never_loaded_by_the_driver(monkeypatch, capsys):
    ratings = "".join(f"{n % 17},{n * n % 13}\n" for n in range(60))
    Path("ratings.csv").write_text(f"user,item\n{ratings}")
    Path("shared.csv").write_text("user,item\na,x\nb,x\nb,y\n")
    hgnn_dist.partition("ratings.csv", 3, "store")
    alone = hgnn_dist.match("store", ["shared.csv"], out="alone.parquet")
    monkeypatch.delattr(LabelledGraph, "stored")
    words = ["store", "shared.csv", "--workers", "2", "cluster.sharded=true", "--out", "m.parquet"]
    assert run(["match", *words, "--json"]) == 0
    assert settled([json.loads(capsys.readouterr().out)]) == settled(alone)
    assert sorted(map(str, rows_of("m.parquet", 0))) == sorted(
        map(str, rows_of("alone.parquet", 0))
    )


@pytest.mark.parametrize("sharded", [True, False])
@pytest.mark.parametrize("kind", [{"several": True}, {"directed": True, "members": 4, "nodes": 9}])
def test_workers_get_pins_conditions_and_absent_edges(kind, sharded):
    graph, keys = questions.target(5, edges=40, **kind), SHARDED | {"cluster.sharded": sharded}
    at = {"v1": [*graph][::2]}
    asked = [questions.Question.draw(it, graph, connected=True)._replace(at=at) for it in range(8)]
    texts, options = [it.text for it in asked], {"at": at, "columns": "name", "table": True}
    answers = hgnn_dist.match(graph, texts, keys, out="m.csv", **options)
    for question, answer in zip(asked, answers, strict=True):
        table = answer["table"]
        assert table["v0.name"].to_pylist() == [f"n{it // 10}" for it in table["v0"].to_pylist()]
        ids = table.select([it for it in table.column_names if "." not in it])
        assert questions.rows(ids) == question.mappings(graph)
    assert len(Path("m.csv").read_text().splitlines()) == 1 + sum(it["count"] for it in answers) > 9
    hgnn_dist.match(graph, texts, keys, out="m.parquet", at=at, columns="name")
    listed = pq.read_table("m.parquet").to_pylist()
    assert len(listed) == sum(it["count"] for it in answers)
    assert all(it["target.name"] == [f"n{v // 10}" for v in it["target_nodes"]] for it in listed)
    options = {"at": at, "unique": True}
    options |= {"by_graph": True, "graph": ["g1", "g2"]} if "members" in kind else {}
    texts.append("(v0)--(v1)--(v2)")
    alone = hgnn_dist.match(graph, texts, **options)
    assert settled(hgnn_dist.match(graph, texts, keys, **options)) == settled(alone)


def test_a_halo_above_the_share_is_searched_with_a_warning(caplog):
    (answer,) = hgnn_dist.match(nx.star_graph(30), [nx.path_graph(3)], SHARDED)
    assert answer["count"] == 30 * 29
    assert "exceeds a worker's share of 40%, so a worker held 100%" in caplog.text


def test_estimates_add_up():
    target, query = nx.disjoint_union_all([nx.complete_graph(24)] * 6), nx.cycle_graph(12)
    rough, exact = hgnn_dist.match(
        target, [query, nx.path_graph(2)], SHARDED, estimate=True, timeout=0.2
    )
    assert rough["estimate"] == pytest.approx(6 * math.perm(24, 12), rel=0.2)
    assert rough["count"] <= rough["low"] <= rough["estimate"] <= rough["high"]
    assert [exact[key] for key in ("count", "estimate", "low", "high")] == [6 * 24 * 23] * 4


ENDLESS = nx.disjoint_union_all([nx.gnp_random_graph(40, 0.5, seed=0)] * 6), nx.cycle_graph(20)


def test_a_timeout_ends_every_workers_search():
    (answer,) = hgnn_dist.match(ENDLESS[0], ENDLESS[1:], SHARDED, timeout=0.3)
    assert (answer["found"], answer["complete"]) == (True, False)
    assert 0.3 <= answer["seconds"] < 1


def test_ctrl_c_keeps_what_was_found(workers):
    answers, workers["stop_after"] = [], 0.7
    queries = [nx.path_graph(2), ENDLESS[1], nx.path_graph(2)]
    with pytest.raises(KeyboardInterrupt):
        hgnn_dist.match(ENDLESS[0], queries, SHARDED, out="m.parquet", on_answer=answers.append)
    assert [(it["found"], it["complete"]) for it in answers] == [(True, True), (True, False)]
    assert pq.read_metadata("m.parquet").num_rows == sum(it["count"] for it in answers)


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        (SHARDED, {}, "query_0 is disconnected and the target is one graph"),
        (SHARDED, {"plot": "m.png"}, "--plot cannot be used with cluster.sharded=true"),
        (SHARDED, {"workers": 3}, "cluster.workers=2 contradicts --workers 3"),
        (SHARDED, {"once_per_graph": True}, "the target names no graphs"),
        ({"cluster.workers": "all"}, {}, "Give a number"),
        ({"cluster.halo_cache": 1}, {}, "cluster.halo_cache has no bearing on matching"),
    ],
)
def test_what_cannot_be_sharded_is_refused(keys, options, message):
    with pytest.raises(hgnn_dist.InputError, match=message):
        hgnn_dist.match(nx.path_graph(30), [nx.Graph([(0, 1), (2, 3)])], keys, **options)
