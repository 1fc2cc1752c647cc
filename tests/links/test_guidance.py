"""What link prediction says, suggests and refuses."""

import logging
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.cli.commands import run
from hgnn_dist.config.unused_keys import unused_keys
from hgnn_dist.datasets.source import Source
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.store import fields
from hgnn_dist.tasks.links.task import LinkPrediction
from tests.links import graphs
from tests.links.test_ranking_runs import shipped
from tests.samples import config_of, train

TASK, LINKS = LinkPrediction(), {"task": "link_prediction"}


def opened(given):
    config = config_of(given)
    return config, store_for(Source(config.data), 1)


def source(kind, folder):
    edges, nodes = graphs.towns()
    tables = {
        "knowledge_graph": (graphs.families(),),
        "recommend": (graphs.shoppers(),),
        "wordnet_lp": (edges, nodes),
        "links": (edges,),
    }
    return graphs.write(folder / kind, *tables[kind])


def scores(own, **others):
    val = {name: {"mrr": mrr} for name, mrr in others.items()}
    return {"val": {"mrr": own}, "baselines": {"val": val}}


@pytest.mark.parametrize("name", ["knowledge_graph", "recommend", "wordnet_lp", "links"])
def test_a_graph_is_pointed_to_its_config_in_which_every_key_has_an_effect(tmp_path, name):
    path = source(name, tmp_path)
    assert hgnn_dist.inspect(path)["command"] == f"hgnn-dist train {name} data.path={path}"
    advice = TASK.advice(*opened(LINKS | {"data.path": path}), scores(0.1, popularity=0.2))
    assert "baseline popularity beats" in advice
    assert f"the config {name}," in advice
    assert unused_keys(config_of(shipped(name, path))) == []


def test_advice_names_whatever_beats_the_run_and_is_otherwise_silent(tmp_path):
    given = opened(shipped("links", source("links", tmp_path), **{"train.rerank": True}))
    assert TASK.advice(*given, {"val": {"map": 0.5}}) == ""
    assert TASK.advice(*given, scores(0.3, popularity=0.3, before_reranking=0.31)) == ""
    assert "rerank=false" in TASK.advice(*given, scores(0.3, popularity=0.1, before_reranking=0.4))
    advice = TASK.advice(*given, scores(0.3, popularity=0.5, before_reranking=0.4))
    assert "popularity beats" in advice
    assert "validation edges" in advice


@pytest.mark.parametrize(
    ("name", "batches", "steps"),
    [("knowledge_graph", 4, 400), ("recommend", 20, 160), ("wordnet_lp", 10, 300)],
)
def test_a_small_graph_gets_enough_steps_unless_the_user_says(tmp_path, name, batches, steps):
    given = shipped(name, source(name, tmp_path))
    del given["train.epochs"]
    config, store = opened(given)
    fitted = TASK.resolve_config(config, store).train
    each = -(-store.count(fields.EDGES["train"]) // fitted.batch_size)
    assert batches - 1 <= each <= batches
    assert steps <= each * fitted.epochs < steps + each
    chosen = config_of(given | {"train.epochs": 10, "train.batch_size": 1024})
    kept = TASK.resolve_config(chosen, store).train
    assert (kept.epochs, kept.batch_size) == (10, 1024)


@pytest.mark.parametrize("kind", ["two-sided store", "undirected store", "unoriented file"])
def test_the_suggested_command_runs(tmp_path, kind):
    path = tmp_path / "store"
    if kind == "unoriented file":
        graph = nx.from_pandas_edgelist(graphs.families(), "src", "dst", "label")
        nx.write_graphml(graph, path := tmp_path / "graph.graphml")
    else:
        name = "recommend" if kind == "two-sided store" else "knowledge_graph"
        hgnn_dist.partition(source(name, tmp_path), 1, path)
    words = shlex.split(hgnn_dist.inspect(path)["command"])[1:]
    quick = ["train.epochs=1", "train.rerank=false", "output.pictures=false"]
    assert run([*words, *quick, f"output.dir={tmp_path / 'run'}"]) == 0


def test_a_store_that_a_config_does_not_fit_is_refused_with_the_remedy(tmp_path):
    hgnn_dist.partition(source("links", tmp_path), 1, tmp_path / "store")
    with pytest.raises(InputError, match=r"Set data\.bipartite=auto, or give data\.bipartite=true"):
        opened(shipped("recommend", str(tmp_path / "store")))


def test_notes_on_merged_and_unscored_pairs_are_only_for_a_decoder_without_relations(tmp_path):
    path = source("knowledge_graph", tmp_path)
    plain = " ".join(TASK.notes(*opened(LINKS | {"data.path": path})))
    assert "merged" in plain
    assert "not scored" in plain
    assert TASK.notes(*opened(shipped("knowledge_graph", path))) == [
        "Link prediction uses the source's split of edges."
    ]


def test_triples_of_bare_numbers_are_not_taken_for_weights_in_silence(tmp_path):
    triples = graphs.families().drop(columns="split")
    triples["label"] = triples.label.factorize()[0]
    triples.to_csv(file := tmp_path / "triples.tsv", sep="\t", header=False, index=False)
    given = shipped("knowledge_graph", str(file))
    assert "no edge labels" in TASK.notes(*opened(given))[-1]
    assert TASK.notes(*opened(given | {"data.columns.names": ["src", "label", "dst"]})) == []


def test_a_tree_is_not_sent_to_a_key_that_the_config_refuses(tmp_path, caplog):
    path = graphs.write(tmp_path / "tree", graphs.families().query("label == 'parent'"))
    with caplog.at_level(logging.WARNING):
        TASK.resolve_config(*opened(shipped("knowledge_graph", path)))
    assert "task=hierarchy" in caplog.text


def test_a_table_of_items_alone_is_refused_with_the_remedy(tmp_path):
    path = graphs.write(tmp_path / "shop", graphs.shoppers(), pd.DataFrame({"id": range(80)}))
    with pytest.raises(InputError, match="a row for each user and each item"):
        hgnn_dist.inspect(path)


def test_ids_follow_one_option_and_must_be_of_the_side_that_is_asked_from(tmp_path, capfd):
    edges = graphs.shoppers()
    edges["label"] = np.random.default_rng(0).choice(["buys", "views"], len(edges))
    given = shipped("knowledge_graph", graphs.write(tmp_path / "shop", edges))
    train(folder := tmp_path / "run", given | {"train.epochs": 1})
    asked = ["predict", str(folder), "--relation", "buys", "--top", "1", "--id"]
    capfd.readouterr()
    assert run([*asked, "7", "100", "cluster.device=cpu"]) == 0
    assert [row.split(",")[0] for row in capfd.readouterr().out.split()[1:]] == ["7", "100"]
    assert run([*asked, "100", "--reverse"]) == 2
    assert "'100' is not among the 'item' nodes" in capfd.readouterr().err
