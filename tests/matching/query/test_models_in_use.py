"""Training both encoders, indexing a target, and matching with them."""

import json
import shutil

import networkx as nx
import numpy as np
import pytest
import torch

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.distributed.group import Group
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.matching.pairs.curriculum import STAGES
from hgnn_dist.matching.query import index, places, proposals
from hgnn_dist.matching.query.batch import IndexLocation
from hgnn_dist.matching.query.model import MatchingModel
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.runs import checkpoint
from tests.matching.graphs import all_mappings, labelled, planted, random_graph
from tests.matching.shards.gloo import on_gloo
from tests.samples import (
    curves,
    run_to_the_end,
    saved,
    task_of,
    train,
    train_on,
    trainer_of,
    write_graph,
)

DATA = {
    "task": "subgraph_matching",
    "data.path": "synthetic",
    "data.synthetic.graphs": 40,
    "data.synthetic.nodes": 25,
    "data.synthetic.labels": 4,
    "matching.eval_pairs": 600,
}
TINY = {**DATA, "model.layers": 2, "train.batch_size": 8, "matching.steps_per_epoch": 45}
TINY["train.rerank"] = False


@pytest.fixture(scope="module", params=["neuromatch", "monotone"])
def run(request, tmp_path_factory):
    """At the default model and optimiser settings."""
    folder = tmp_path_factory.mktemp(request.param)
    given = {**DATA, "model.name": request.param, "train.epochs": 2, "output.dir": folder}
    return folder, hgnn_dist.train(None, {**given, "cluster.device": "cpu"}, progress=False)


@pytest.fixture(scope="module")
def target():
    parts = [random_graph(seed, 40, 70) for seed in range(12)]
    graph = nx.disjoint_union_all(parts)
    rng = np.random.default_rng(0)
    for node in graph:
        graph.nodes[node].update(label=int(rng.integers(4)), graph=f"g{node // 40}")
    return graph


def queries_of(target, count=12):
    found = [planted(target.subgraph(range(40 * k, 40 * k + 40)), 12, k) for k in range(count)]
    for query in found:
        for _, data in query.nodes(data=True):
            del data["graph"]
    return found


def test_the_defaults_do_not_collapse_and_beat_counting(run):
    folder, metrics = run
    others = metrics.get("baselines", {}).get("test", {})
    embedded = others.get("before_reranking", metrics["test"])
    assert embedded["auroc"] > metrics["test"]["count_test"] > 0.7
    assert embedded["accuracy"] > 0.65
    if MatchingModel(folder).reranks:
        assert metrics["test"]["auroc"] > 0.99 > embedded["auroc"]
        assert metrics["test"]["auroc"] >= others["untrained_alignment"]["auroc"]
    assert curves(folder)["matching/stage"][-1][1] == len(STAGES) - 1


def test_a_model_ranks_true_places_and_changes_no_exact_answer(run, target):
    queries = queries_of(target)
    absent = nx.complete_graph(5)
    guided = hgnn_dist.match(target, [*queries, absent], model=run[0], alignment=True)
    exact = hgnn_dist.match(target, [*queries, absent])
    for field in ("found", "count", "complete", "basis", "graphs"):
        assert [answer[field] for answer in guided] == [answer[field] for answer in exact]
    assert [answer["count"] for answer in exact[:3]] == [
        len(all_mappings(target, q)) for q in queries[:3]
    ]
    anchors = [[place["anchor"] for place in answer["places"]] for answer in guided[:-1]]
    hits = [answer["query_anchor"] in top for answer, top in zip(guided, anchors, strict=False)]
    assert np.mean(hits) > 0.6  # under 0.1 by chance
    best, matrix = guided[0]["places"][0], guided[0]["alignment"]
    assert best["graph"] == f"g{best['anchor'] // 40}"
    assert matrix["target_nodes"][0] == best["anchor"]
    assert np.array(matrix["violations"]).shape == (12, len(matrix["target_nodes"]))


def assert_true_verdicts(answer, target, query, induced=False):
    column = list(query).index(answer["query_anchor"])
    true = {mapping[column] for mapping in all_mappings(target, query, induced)}
    for place in answer["places"]:
        assert place["verdict"] == ("confirmed" if place["anchor"] in true else "ruled_out")
        assert place["accepted"] == (place["anchor"] in true)


def unnamed(target):
    target = target.copy()
    for _, data in target.nodes(data=True):
        del data["graph"]
    return target


def altered(queries):
    """Every other query loses an edge or gains one, so that it may not occur."""
    for at, query in enumerate(queries):
        if at % 4 == 1:
            query.add_edge(*min(nx.non_edges(query)))
        if at % 4 == 3 and (spare := set(query.edges) - set(nx.bridges(query))):
            query.remove_edge(*min(spare))
    return queries


@pytest.mark.parametrize("induced", [False, True])
def test_each_place_is_confirmed_or_ruled_out_as_networkx_has_it(run, target, induced):
    queries = altered(queries_of(target, 4))
    answers = hgnn_dist.match(target, queries, model=run[0], induced=induced)
    for answer, query in zip(answers, queries, strict=True):
        assert_true_verdicts(answer, target, query, induced)
    verdicts = {place["verdict"] for answer in answers for place in answer["places"]}
    assert verdicts == {"confirmed", "ruled_out"}


def test_a_place_is_confirmed_just_where_the_pins_hold(run, target, monkeypatch):
    monkeypatch.setattr(places, "VERIFY_SECONDS", 60)
    hub = max(target, key=target.degree)
    options = {"pattern": "(a)--(b)--(c)", "at": {"a": [hub]}, "top": 500}
    (answer,) = hgnn_dist.match(target, model=run[0], **options)
    confirmed = {it["anchor"] for it in answer["places"] if it["verdict"] == "confirmed"}
    assert confirmed == {node for node in target[hub] if target.degree[node] > 1}


@pytest.mark.parametrize("run", ["neuromatch"], indirect=True)
def test_alignments_answer_when_the_searches_have_no_time(run, target):
    (query,), target = queries_of(target, 1), unnamed(target)
    (answer,) = hgnn_dist.match(target, [query], model=run[0], missing=1, timeout=1e-9)
    assert (answer["basis"], answer["count"], answer["complete"]) == ("proven", 1, False)
    assert tuple(answer["example"]["target_nodes"]) in all_mappings(target, query)
    query.add_edge(*min(nx.non_edges(query)))
    for model in (run[0], None):  # without a model, counts guide the alignment
        (answer,) = hgnn_dist.match(target, [query], model=model, missing=1, timeout=1e-9)
        assert not answer["near_complete"]
        best = answer["near"][0]
        image = dict(zip(best["query_nodes"], best["target_nodes"], strict=True))
        lacking = [{u, w} for u, w in query.edges if not target.has_edge(image[u], image[w])]
        assert lacking == list(map(set, best["missing"]))
        assert len(lacking) == 1


@pytest.mark.parametrize("run", ["neuromatch"], indirect=True)
def test_a_second_look_in_the_middle_of_a_search_leaves_its_count_alone(run, target, monkeypatch):
    monkeypatch.setattr(proposals, "PATIENCE", -1)
    monkeypatch.setattr(places, "VERIFY_SECONDS", -1)  # so that places are left to search at
    monkeypatch.setattr(places.Places, "_proof", lambda _: None)  # as if the first had failed
    target, queries = unnamed(target), queries_of(target, 6)
    guided, exact = (hgnn_dist.match(target, queries, model=it) for it in (run[0], None))
    assert [it["count"] for it in guided] == [it["count"] for it in exact]


@pytest.mark.parametrize("named", [True, False])
def test_shards_verify_their_own_places(run, target, named, ranks, monkeypatch):
    on_gloo(ranks, monkeypatch)
    target, queries = target if named else unnamed(target), altered(queries_of(target, 3))
    keys = {"cluster.sharded": True, "cluster.workers": 2}
    answers = hgnn_dist.match(target, queries, keys, model=run[0], top=40)
    for answer, query in zip(answers, queries, strict=True):
        assert_true_verdicts(answer, target, query)
        assert answer["count"] == len(all_mappings(target, query))
        assert answer["found"] == any(place["accepted"] for place in answer["places"])
    if named:  # a member's nodes have the same embeddings, whoever holds it
        (whole,) = hgnn_dist.match(target, queries[:1], model=run[0], top=40)
        scores = [
            min(p["score"] for p in it["places"] if p["accepted"]) for it in (whole, answers[0])
        ]
        assert scores[0] == pytest.approx(scores[1], abs=1e-4)


def test_a_model_of_other_labels_is_refused_before_any_indexing(run, target, caplog):
    caplog.set_level("INFO")
    renamed, path = target.copy(), nx.path_graph(2)
    nx.set_node_attributes(renamed, dict.fromkeys(range(300), "zinc"), "label")
    with pytest.raises(InputError, match=r"trained on other labels \(0, 1, 2, 3\) than 62%.*zinc"):
        hgnn_dist.match(renamed, [path], model=run[0])
    assert "Indexing" not in caplog.text
    hgnn_dist.match(renamed.subgraph(range(280, 400)), [path], model=run[0])
    assert "may rank their places poorly" in caplog.text


def test_a_model_rules_out_no_label_of_a_set(run, target):
    queries = queries_of(target, 6)
    for query in queries:
        for node in list(query)[::2]:
            query.nodes[node]["label"] = [(query.nodes[node]["label"] + k) % 4 for k in (0, 1)]
    guided, exact = (hgnn_dist.match(target, queries, model=it) for it in (run[0], None))
    assert all(answer["found"] for answer in exact)
    assert [answer["count"] for answer in guided] == [answer["count"] for answer in exact]


def test_a_model_refuses_a_disconnected_query(run, target):
    with pytest.raises(InputError, match="disconnected, but a model"):
        hgnn_dist.match(target, [nx.empty_graph(2)], model=run[0])


def test_only_an_unsettled_query_is_predicted(run):
    target = nx.bipartite.random_graph(20, 20, 0.8, seed=0)
    queries = [nx.cycle_graph(21), nx.path_graph(3)]  # an odd cycle defeats every filter
    hard, easy = hgnn_dist.match(target, queries, model=run[0], approximate=True, timeout=0.3)
    assert (hard["basis"], hard["complete"], hard["count"]) == ("predicted", False, 0)
    assert hard["found"] == any(place["accepted"] for place in hard["places"])
    assert (easy["basis"], easy["found"]) == ("proven", True)


def test_an_index_is_reused_and_refused_once_target_or_model_changes(run, target, tmp_path, caplog):
    folder, queries = tmp_path / "index", queries_of(target, 1)
    caplog.set_level("INFO")
    for _ in range(2):
        hgnn_dist.match(target, queries, model=run[0], index=folder)
    assert caplog.text.count("Indexing") == 1

    changed = target.copy()
    changed.nodes[0]["label"] += 1
    with pytest.raises(InputError, match="built for another target"):
        hgnn_dist.match(changed, queries, model=run[0], index=folder)
    other = shutil.copytree(run[0], tmp_path / "other")
    newest = StoragePath.of(max(other.glob("checkpoints/*")))
    content = checkpoint.load(newest)
    next(v for k, v in content["best_model"].items() if k.endswith("gates")).mul_(2)
    checkpoint.save(newest, content)
    with pytest.raises(InputError, match="built for another model"):
        hgnn_dist.match(target, queries, model=other, index=folder)
    with pytest.raises(InputError, match="changed meanwhile"):
        IndexLocation(other, folder, json.loads((folder / "index.json").read_text())).open()
    (folder / "embeddings.npy").write_bytes((folder / "embeddings.npy").read_bytes()[:-8])
    with pytest.raises(InputError, match="missing or damaged"):
        hgnn_dist.match(target, queries, model=run[0], index=folder)


IDENTITY = {"target": "t", "model": "m", "directed": False}


def write_index(group, store, run, folder):
    index.write_index(store, run, IDENTITY, folder, group, print)


def test_workers_build_the_index_that_one_pass_gives(run, ranks, tmp_path):
    target = random_graph(0, 200, 210)  # sparse enough that no count of cycles is cut short
    nx.set_node_attributes(target, {node: node % 4 for node in target}, "label")
    store, trained = store_for(source_of(target, DataConfig()), 2), MatchingModel(run[0])
    ranks(2, write_index, store.path, trained.run, tmp_path)
    built = index.open_index(tmp_path, IDENTITY)
    tolerance = 0 if trained.monotone else 1e-4
    np.testing.assert_allclose(built, trained.embed_query(labelled(target)), atol=tolerance)


def test_a_run_of_another_task_is_no_matching_model(tmp_path, target):
    train(tmp_path)
    with pytest.raises(InputError, match="is a run of task=node_classification"):
        hgnn_dist.match(target, queries_of(target, 1), model=tmp_path)


def with_stages_compared(job, group, report):
    trainer = trainer_of(job, group, report)
    run_to_the_end(trainer)
    objective = trainer.objective
    states = group.all_gather_object(objective.state_dict())
    torch.testing.assert_close(*(it.pop("index") for it in states), rtol=0, atol=0)
    assert states[0] == states[1]
    assert sum(group.all_gather_object(objective.local_batch_size)) == job.config.train.batch_size
    owned = objective.store.source_rows()[objective.store.nodes_of(group.rank, 2)]
    assert set(objective.anchors) <= set(owned) & set(objective.source.anchors["train"])


def first_epoch_only(job, group, report):
    trainer = trainer_of(job, group, report)
    trainer.train_epoch()
    trainer.end_epoch()


def test_workers_share_the_curriculum_and_resume_it_exactly(ranks, tmp_path):
    given = {**TINY, "train.epochs": 2}
    whole = train_on(ranks, 2, tmp_path / "whole", given, with_stages_compared)
    train_on(ranks, 2, tmp_path / "parts", given, first_epoch_only)
    parts = train_on(ranks, 2, tmp_path / "parts", {**given, "train.resume": True})
    assert (parts["train_loss"], parts["test"]) == (whole["train_loss"], whole["test"])
    assert whole["replica_max_diff"] == 0
    assert saved(tmp_path / "whole")["task"]["stage"] > 1


def held_out_pairs(group):
    source = task_of(TINY, group).evaluator.source
    graphs = [set(source.graph.graphs.take(nodes).to_pylist()) for nodes in source.anchors.values()]
    assert [len(part) for part in graphs] == [28, 4, 8]
    assert len(set.union(*graphs)) == 40
    return source.held_out("test", 600).queries.links


def test_held_out_pairs_come_from_unseen_graphs_and_do_not_depend_on_workers(ranks):
    assert (ranks(2, held_out_pairs)[1] == held_out_pairs(Group())).all()


def collapsed(job, group, report):
    trainer = trainer_of(job, group, report)
    with torch.no_grad():
        for parameter in trainer.model.parameters():
            parameter.zero_()
    run_to_the_end(trainer)


def test_a_collapse_is_warned_of(ranks, tmp_path):
    given = {**TINY, "matching.curriculum": False, "train.epochs": 1}
    metrics = train_on(ranks, 2, tmp_path, given, collapsed)
    assert metrics["val"]["auroc"] == 0.5
    assert "collapsed" in metrics["warnings"][0]


@pytest.mark.parametrize("name", ["neuromatch", "monotone"])
def test_a_directed_graph_with_edge_labels_trains_and_matches_from_files(tmp_path, name):
    graph = random_graph(0, 300, 600, True, 0, 3)
    for stem, part in (("edges", graph), ("query", planted(graph, 8, 0))):
        rows = [f"{u},{v},{label}" for u, v, label in part.edges(data="label")]
        (tmp_path / f"{stem}.csv").write_text("\n".join(["src,dst,label", *rows]))
    given = {
        **TINY,
        "data.path": tmp_path / "edges.csv",
        "matching.directed": "true",
        "model.dim": 32,
    }
    metrics = train(tmp_path / "run", {**given, "model.name": name, "train.lr": 0.01})
    assert metrics["test"]["auroc_wrong_anchor"] > 0.65
    files = tmp_path / "edges.csv", [tmp_path / "query.csv"]
    (answer,) = hgnn_dist.match(*files, model=tmp_path / "run", directed=True)
    assert answer["count"] == len(all_mappings(graph, planted(graph, 8, 0)))


@pytest.mark.parametrize("graph", [nx.path_graph(4), nx.complete_graph(12)])
def test_a_graph_that_yields_no_pairs_is_refused(tmp_path, graph):
    with pytest.raises(InputError, match="yields no pairs"):
        train(tmp_path / "run", {**TINY, "data.path": write_graph(tmp_path / "g", graph)})
