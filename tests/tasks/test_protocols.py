"""Baselines, pre-training, splits by graph and negatives, through the trainer."""

import json

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from matplotlib.text import Text

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.distributed.group import Group
from hgnn_dist.evaluation import inference
from hgnn_dist.graph import rows
from hgnn_dist.graph.block import Block
from hgnn_dist.nn.encoder import EncoderInputs
from tests.samples import (
    assert_same_weights,
    name,
    saved,
    task_of,
    train,
    train_on,
    write_communities,
    write_graph,
)

LINKS = {"task": "link_prediction"}
EXACT = {"sampler.fanouts": -1, "train.batch_size": 200, "train.epochs": 2}
FOREST = {"data.sir.nodes": 600, "data.sir.trees": 6, "data.split_by": "graph"}
FROZEN = {"train.pretrain_epochs": 2, "train.freeze_encoder": True}
RANKING = {"train.negatives": 4, "train.link_loss": "ranking"}


@pytest.mark.parametrize(
    ("model", "given"),
    [
        ("euclidean", FROZEN),
        ("poincare", LINKS | RANKING | {"model.train_curvature": False}),
        ("euclidean_features", LINKS | {"train.negatives": 3}),
        ("poincare_features", {"model.classifier": "hyperbolic"}),
        ("mlp", LINKS | FOREST),
        ("hnn", {"train.pretrain_epochs": 1}),
        ("gcn", LINKS | {"model.inputs": "table"}),
        ("gat", {"model.heads": 2, "model.skip": True}),
        ("sage", LINKS | FOREST | {"model.inputs": "degree"}),
        ("sgc", LINKS),
        ("hgcn", {"model.classifier": "none"}),
    ],
)
def test_two_sharded_workers_train_each_baseline_as_one_does(ranks, tmp_path, model, given):
    given = EXACT | given | {"model.name": model}
    one = train(tmp_path / "one", given)
    two = train_on(ranks, 2, tmp_path / "two", given | {"cluster.sharded": True})
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    assert one["train_loss"][1] < one["train_loss"][0]
    assert two["val_history"] == pytest.approx(one["val_history"], abs=0.02)
    assert bool(one["curvatures"]) == model.startswith(("h", "poincare"))
    if "model.train_curvature" in given:
        assert one["curvatures"] == [1]
    assert hgnn_dist.evaluate(tmp_path / "two")["test"] == pytest.approx(two["test"], abs=0.02)


@pytest.mark.parametrize("model", ["gcn", "sage"])
def test_chunked_embedding_equals_one_pass_over_the_whole_graph(monkeypatch, model):
    task = task_of(LINKS | {"data.sir.nodes": 600, "model.name": model, "model.dim": 8}, Group())
    encoder, whole = task.model.encoder, Block(*map(torch.tensor, task.store.adjacency("train")))
    monkeypatch.setattr(rows, "CHUNK_VALUES", 40 * 8)
    got = inference.embed(encoder, task.graph, task.objective.inputs).table.take(np.arange(600))
    given = EncoderInputs(torch.tensor(task.store.rows("features")), degrees=whole.indptr.diff())
    torch.testing.assert_close(got, encoder(given, [whole] * 2))


@pytest.mark.parametrize(
    "given",
    [{}, {"model.name": "sgc"}, {"model.name": "gat", "model.heads": 4, "model.skip": True}],
)
def test_without_a_classifier_the_embeddings_are_the_logits(tmp_path, given):
    _, labels = write_communities(tmp_path / "g")
    run, out = tmp_path / "run", tmp_path / "e.parquet"
    common = {"data.path": tmp_path / "g", "model.classifier": "none", "train.epochs": 10}
    common["train.known_labels"] = False  # or the probabilities would not be the model's alone
    assert train(run, common | given | {"train.lr": 0.05})["test"]["f1"] > 0.8
    hgnn_dist.embed(run, out, space=None if given else "tangent")
    logits = torch.tensor(pq.read_table(out)["embedding"].to_pylist())
    assert logits.shape == (len(labels), len(set(labels)))
    predicted = hgnn_dist.predict(run)
    likeliest = logits.softmax(1).amax(1).tolist()
    assert predicted["probability"].to_pylist() == pytest.approx(likeliest, abs=1e-5)
    stamp = json.loads(predicted.schema.metadata[b"hgnn-dist"])
    assert stamp == {"format": "hgnn-dist table of predictions", "version": 1}


def test_a_tree_without_features_can_pretrain_on_its_reconstruction(tmp_path):
    given = {"data.reconstruct": True, "model.name": "poincare"}
    train(tmp_path, FROZEN | given)
    assert "map" in json.loads((tmp_path / "pretraining/metrics.json").read_text())["val"]
    for run, metric, other in ((tmp_path, "F1", "MAP"), (tmp_path / "pretraining", "MAP", "F1")):
        texts = " ".join(it.get_text() for it in hgnn_dist.plot(run, "curves").findobj(Text))
        assert metric in texts
        assert other not in texts


def test_classes_split_by_graph_learn_nothing_of_the_other_graphs(tmp_path, caplog):
    def losses(folder, scaled):
        """Six paths, joined end to end. The features of the graphs in `scaled` are far larger."""
        folder.mkdir()
        rows = [
            f"{at},{at % 2},{at // 10},{(at % 2 + at / 60) * (1000 if at // 10 in scaled else 2)}"
            for at in range(60)
        ]
        (folder / "nodes.csv").write_text("\n".join(["id,label,graph,size", *rows]))
        (folder / "edges.csv").write_text("".join(f"{at},{at + 1}\n" for at in range(59)))
        given = {"data.path": folder, "data.split_by": "graph", "data.columns.features": "size"}
        store = task_of(given, Group()).store
        trained = set(store.source_rows()[store.array("train_nodes")].ravel() // 10)
        return train(folder.with_suffix(".run"), given)["train_loss"], set(range(6)) - trained

    plain, others = losses(tmp_path / "plain", ())
    assert len(others) == 3
    assert losses(tmp_path / "scaled", others)[0] == plain
    assert "Edges that join graphs of different splits, left out" in caplog.text


def test_degrees_count_neither_held_out_nor_excluded_edges():
    given = {"data.sir.nodes": 600, "model.name": "gcn", "model.inputs": "degree"}
    task = task_of(LINKS | EXACT | given, Group())
    batch = next(task.objective.batches(0))
    features, _, degrees = task.objective.inputs.complete(batch.inputs)
    in_degree = batch.blocks[0].indptr.diff().float()
    assert torch.equal(degrees[: len(in_degree)], in_degree)
    torch.testing.assert_close(features[: len(in_degree), 0], (in_degree + 1).log2() / 4)


def test_a_pretrained_flat_classifier_needs_only_its_own_checkpoint(tmp_path):
    _, labels = write_communities(tmp_path / "g")
    given = FROZEN | {"data.path": tmp_path / "g", "model.name": "euclidean", "train.lr": 0.05}
    given |= {"train.pretrain_epochs": 15, "train.pretrain_batch_size": 300, "train.resume": True}
    run, whole = tmp_path / "run", tmp_path / "whole"
    train(run, given)
    links = json.loads((run / "pretraining/metrics.json").read_text())
    assert (links["task"], links["steps"]) == ("link_prediction", 15 * 3)
    assert hgnn_dist.evaluate(run / "pretraining")["test"] == links["test"]
    assert torch.equal(saved(run)["table"]["points"], saved(run / "pretraining")["table"]["best"])
    for key, value in saved(run / "pretraining")["best_model"].items():
        assert torch.equal(saved(run)["model"][key], value)

    (run / "pretraining").rename(tmp_path / "moved")
    assert train(run, given | {"train.epochs": 8})["test"]["f1"] > 0.8
    assert not (run / "pretraining").exists()
    # A run that was stopped in its link phase has that folder and no checkpoint of its own.
    train(whole, given | {"train.pretrain_epochs": 5})
    (whole / "checkpoints").rename(tmp_path / "dropped")
    for record in (whole / "run.json", whole / "pretraining/run.json"):
        record.write_text(record.read_text().replace('epochs": 5', 'epochs": 15'))
    train(whole, given | {"train.epochs": 8})
    assert_same_weights(run, whole)

    predicted = hgnn_dist.predict(run)["label"].to_pylist()
    assert np.mean(np.array(predicted) == labels) > 0.8
    written = hgnn_dist.embed(run, tmp_path / "e.parquet")
    assert (written["space"], written["curvature"]) == ("euclidean", None)
    points = np.array(pq.read_table(tmp_path / "e.parquet")["embedding"].to_pylist())
    pair = hgnn_dist.predict(tmp_path / "moved", pairs=[(name(0), name(7))])
    assert pair["distance"][0].as_py() == pytest.approx(np.linalg.norm(points[0] - points[7]), 1e-5)
    drawn = hgnn_dist.plot(run).axes[0].collections[1].get_offsets()
    spread = np.linalg.svd(points - points.mean(0), compute_uv=False)[:2]
    assert np.linalg.norm(drawn, axis=0) == pytest.approx(spread, rel=1e-4)
    with pytest.raises(InputError, match="Euclidean embeddings"):
        hgnn_dist.embed(run, tmp_path / "p.parquet", space="poincare")


@pytest.mark.parametrize("given", [{}, RANKING | {"train.hard_negatives": 0.5}])
def test_links_split_by_graph_train_on_the_training_graphs_alone(given):
    task = task_of(LINKS | FOREST | given | {"data.stable_split": False}, Group())
    store, tree = task.store, np.array(task.store.nodes()["graph"])
    trees = {
        split: set(tree[store.array(f"{split}_nodes")].flat) for split in ("train", "val", "test")
    }
    assert [len(it) for it in trees.values()] == [4, 1, 1]
    nodes = task.objective.local_batch(
        store.array("train_edges"), 396, np.random.default_rng(0)
    ).examples.nodes
    assert set(tree[nodes].flat) == trees["train"]
    assert (tree[nodes] == tree[nodes[:, :1]]).all()
    messages = store.adjacency("train")
    assert len(messages.indices) == 2 * (4 * 99 + 2 * 84)
    for split in ("val", "test"):
        edges, others = (store.array(f"{split}_{kind}") for kind in ("edges", "non_edges"))
        assert len(edges) == len(others) == 15
        assert set(tree[np.r_[edges, others]].flat) == trees[split]
        assert not messages.contains(edges).any()
        assert not store.adjacency("all").contains(others).any()


def test_the_tissue_graphs_are_predicted_from_degrees(dataset, tmp_path):
    given = {"data.path": dataset("ohmnet_brain"), "data.split_by": "graph", "model.name": "mlp"}
    given |= {"model.inputs": "degree", "train.batch_size": 8192, "train.epochs": 2}
    assert train(tmp_path, LINKS | given)["test"]["auc"] > 0.705  # 0.711 to 0.735 over five seeds


def negatives_drawn(group, given):
    task = task_of(given | {"cluster.sharded": True}, group)
    count = task.store.manifest.sizes["train_edges"]
    nodes, fit = task.objective.local_batch(
        task.graph.local("train_edges"), count, np.random.default_rng(0)
    ).examples
    return task.store.source_rows()[nodes], fit


def test_hard_negatives_are_near_but_unlinked_on_sharded_workers(ranks, tmp_path):
    graph = nx.random_regular_graph(4, 600, seed=0)
    given = LINKS | RANKING | {"data.path": write_graph(tmp_path, graph), "data.reconstruct": True}
    drawn = ranks(2, negatives_drawn, given | {"train.hard_negatives": 1})
    nodes, fit = map(np.concatenate, zip(*drawn, strict=True))
    assert sorted(map(tuple, nodes[:, :2].tolist())) == sorted(graph.to_directed().edges)
    near = dict(nx.all_pairs_shortest_path_length(graph, 3))
    hops = np.array([[near[row[0]].get(node, 4) for node in row[2:]] for row in nodes.tolist()])
    assert np.array_equal(fit, hops > 1)
    # On a tree of degree 4, 3/4 of the walks of two hops end two away, and 9/16 of three, three.
    assert [(hops == 2).mean(), (hops == 3).mean()] == pytest.approx([3 / 8, 9 / 32], abs=0.04)


@pytest.mark.parametrize("loss", ["ranking", "binary"])
def test_the_losses_leave_out_invalid_negatives(loss):
    task = task_of(LINKS | {"data.sir.nodes": 600, "train.link_loss": loss}, Group())
    distances = torch.tensor([[1.0, 1.5, 0.1], [0.3, 0.2, 0.1]], requires_grad=True)
    logits = 2 - distances**2
    got = task.objective.summed_loss(logits, torch.tensor([[True, False], [False, False]]))
    p = logits.sigmoid()
    binary = -(p[:, 0].log().sum() + (1 - p[0, 1]).log() / 2) / 2
    want = binary if loss == "binary" else -(-distances[0, :2]).softmax(0)[0].log()
    slopes = [torch.autograd.grad(it, distances, retain_graph=True) for it in (got, want)]
    torch.testing.assert_close((got, slopes[0]), (want, slopes[1]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model.name": "poincare"}, "Set train.pretrain_epochs"),
        (LINKS | FOREST | {"model.inputs": "table"}, "Set model.inputs=degree"),
        (LINKS | {"data.split_by": "graph"}, "at least 3 graphs"),
        (LINKS | FOREST | {"data.reconstruct": True}, "holds nothing out"),
        ({"model.name": "gat", "model.heads": 3}, "does not divide model.dim=8"),
        ({"model.name": "mlp", "model.skip": True}, "model.skip=true is not for model.name=mlp"),
        (
            {"model.name": "gcn", "model.classifier": "hyperbolic"},
            "model.classifier=hyperbolic is not for",
        ),
        (FROZEN | {"model.classifier": "none"}, "has the last layer give logits"),
        ({"data.reconstruct": True}, "needs task=link_prediction, or train.pretrain_epochs"),
        ({"train.freeze_encoder": True}, "needs train.pretrain_epochs"),
        (LINKS | FROZEN, "is for task=node_classification"),
        (LINKS | {"data.path": "synthetic", "model.name": "poincare_features"}, "needs features"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path / "run", given | {"data.synthetic.graphs": 3})
    assert not (tmp_path / "run").exists()
