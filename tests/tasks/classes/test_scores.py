"""The scores against scikit-learn's, the thresholds and weights, and the warnings."""

import json
import re

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.class_weight import compute_class_weight
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.cli.commands import run as command
from hgnn_dist.config.released import PLAIN_CLASSES
from hgnn_dist.distributed.group import Group
from hgnn_dist.tasks.classes import tally
from hgnn_dist.tasks.classes.baselines import ROUNDS
from hgnn_dist.tasks.classes.rule import Ranked, Rule
from tests.samples import curves, task_of, train, write_graph
from tests.tasks.classes.graphs import NODES, QUICK, SPLIT, planted, probabilities, write

TEST = slice(3, None, 5)


@pytest.mark.parametrize("kind", ["alike", "rare", "even", "several"])
def test_the_scores_are_those_of_the_predictions(trained, kind):
    run, metrics, _, labels = trained(kind)
    table = hgnn_dist.predict(run, truth=True).to_pandas().groupby("id")
    given = table.true_label.first().map(json.loads if kind == "several" else str)
    assert (table.split.first().tolist(), given.tolist()) == (SPLIT, labels)
    binarizer = MultiLabelBinarizer()
    truth = binarizer.fit_transform(labels)[TEST]
    chosen, chances = binarizer.transform(table.label.agg(list))[TEST], probabilities(run)[TEST]
    precision, recall, f1, sizes = sk.precision_recall_fscore_support(truth, chosen)
    ap = sk.average_precision_score(truth, chances, average=None)
    positive = {"rare": 0, "even": 1}.get(kind)
    assert metrics.get("positive_class") == {"rare": "a", "even": "b"}.get(kind)
    want = {
        "f1": sk.f1_score(truth, chosen, average="micro") if positive is None else f1[positive],
        "accuracy": sk.accuracy_score(truth, chosen),
        "macro_f1": f1.mean(),
        "ap": ap.mean() if positive is None else ap[positive],
    }
    assert metrics["test"] == pytest.approx(want, abs=1e-4)
    report = metrics["classes"]["test"]
    for key, values in {"precision": precision, "recall": recall, "nodes": sizes}.items():
        assert [row[key] for row in report["by_class"]] == pytest.approx(values)
    if kind != "several":
        assert report["confusion"] == (truth.T @ chosen).tolist()
    if kind != "alike":
        above = chances > [row["threshold"] for row in report["by_class"]]
        assert (chosen == above)[above.any(1)].all()


def test_the_baselines_are_the_majority_and_propagated_labels(trained):
    _, metrics, graph, labels = trained("alike")
    truth, known = np.array(labels)[:, None] == list("abcd"), np.array(SPLIT)[:, None] == "train"
    edges, spread = nx.to_numpy_array(graph, range(NODES)), truth * known
    sizes = spread.sum(0)
    for _ in range(ROUNDS):
        spread = np.where(known, truth, edges @ spread / edges.sum(1, keepdims=True).clip(1))
    found = metrics["baselines"]["test"]
    assert found["majority"]["accuracy"] == truth[TEST, sizes.argmax()].mean()
    right = (spread + 1e-9 * sizes).argmax(1) == truth.argmax(1)
    assert found["label_propagation"]["accuracy"] == right[TEST].mean()


def test_average_precision_is_a_lower_bound_where_few_classes_are_kept(trained, monkeypatch):
    run, metrics, *_ = trained("alike")
    monkeypatch.setattr(tally, "MOST_RANKED", 1)
    monkeypatch.setattr(tally, "FEWEST_A_NODE", 2)
    found = hgnn_dist.evaluate(run)["test"]
    assert 0 < metrics["test"]["ap"] - found["ap"] < 0.1
    assert found["macro_f1"] == metrics["test"]["macro_f1"]


def test_a_rare_class_is_found_where_the_papers_protocol_never_predicts_it(
    trained, tmp_path, caplog
):
    run, metrics, *_ = trained("rare")
    assert metrics["test"]["f1"] > 0.5
    assert metrics["baselines"]["val"]["model_alone"]["ap"] == max(metrics["val_history"])
    plain = train(tmp_path, QUICK | PLAIN_CLASSES | {"data.path": run.parent / "g"})
    assert (plain["positive_class"], plain["classes"]["test"]["by_class"][0]["f1"]) == ("b", 0)
    assert plain["test"]["f1"] == plain["baselines"]["test"]["majority"]["f1"] > 0.9
    assert "has collapsed: it gives every validation node the class 'b'" in caplog.text
    assert "of the majority class" in caplog.text or "of label propagation" in caplog.text


@pytest.mark.parametrize(
    ("kind", "setting", "weighted"),
    [
        ("rare", "auto", True),
        ("rare", False, False),
        ("even", "auto", False),
        ("alike", True, True),
    ],
)
def test_class_weights_are_the_balanced_ones(trained, kind, setting, weighted):
    run, _, _, labels = trained(kind)
    task = task_of({"data.path": run.parent / "g", "train.class_weights": setting}, Group())
    known, names = np.array(labels)[np.array(SPLIT) == "train"], np.unique(labels)
    weights = compute_class_weight("balanced" if weighted else None, classes=names, y=known)
    even = torch.zeros(1, len(names))
    losses = [task.objective.summed_loss(even, torch.tensor([at])) for at in range(len(names))]
    assert np.array(losses) == pytest.approx(weights * np.log(len(names)), rel=1e-5)


@pytest.mark.parametrize("each_class", [False, True])
def test_thresholds_come_near_the_best_f1(each_class):
    rng = np.random.default_rng(0)
    truth = rng.random((3000, 2)) < 0.1
    logits = rng.normal([-6, -3], 1, truth.shape) + 2 * truth
    ranked = Ranked(np.tile([0, 1], 3000), logits.ravel(), truth.ravel(), np.zeros(6000, bool))
    rule = Rule(np.zeros(2), True, None).fitted(ranked, truth.sum(0), each_class)
    assert (rule.shifts[0] != rule.shifts[1]) == each_class
    for at in [0, 1] if each_class else [slice(None)]:
        wanted = truth[:, at].ravel()
        precision, recall, _ = sk.precision_recall_curve(wanted, logits[:, at].ravel())
        best = (2 * precision * recall / (precision + recall).clip(1e-9)).max()
        assert sk.f1_score(wanted, (logits + rule.shifts > 0)[:, at].ravel()) > best - 0.01


def test_a_chosen_score_picks_the_epoch_and_tensorboard_has_the_settings(trained, tmp_path):
    given = {"data.path": trained("alike")[0].parent / "g", "train.metric": "macro_f1"}
    metrics = train(tmp_path, QUICK | given | {"train.known_labels": False})
    logged = {tag: [value for _, value in points] for tag, points in curves(tmp_path).items()}
    assert logged["val/macro_f1"] == pytest.approx(metrics["val_history"])
    table = hgnn_dist.predict(tmp_path, top=4, truth=True).to_pandas()
    right = table[(table.split == "val") & (table.label == table.true_label)].probability
    loss = logged["val/loss"][metrics["best_epoch"] - 1]
    assert loss == pytest.approx(-np.log(right).mean(), abs=1e-5)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert b"train.metric=macro_f1" in events.Tensors("settings")[0].tensor_proto.string_val[0]
    assert b"train.lr" in b"".join(events.PluginTagToContent("hparams").values())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"train.metric": "mrr"}, "train.metric=mrr is for links"),
        ({"train.metric": "f1", "task": "link_prediction"}, "is for task=node_classification"),
    ],
)
def test_a_score_of_another_task_is_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, given)


def test_the_commands_print_the_classes(trained, capsys):
    run, metrics, *_ = trained("rare")
    assert command(["evaluate", str(run)]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    (hits, misses), _ = metrics["classes"]["test"]["confusion"]
    assert f"true \\ predicted a b a {hits} {misses} b" in printed
    assert "those of a, from probability" in printed
    assert f"majority 0.0000 {metrics['baselines']['test']['majority']['macro_f1']:.4f}" in printed
    assert command(["predict", str(run), "--id", "n003", "--truth"]) == 0
    assert capsys.readouterr().out.endswith(',"test","a"\n')


def test_a_new_label_counts_as_an_error(trained, tmp_path, caplog):
    run, _, _, labels = trained("alike")
    changed = ["z" if node % 25 == 3 else label for node, label in enumerate(labels)]
    write(tmp_path, "alike", changed)
    scores = hgnn_dist.evaluate(run, graph=tmp_path, baselines=True)
    right = hgnn_dist.predict(run)["label"].to_numpy() == changed
    assert (scores["test"]["f1"], scores["all"]["f1"]) == (right[TEST].mean(), right.mean())
    assert sum(scores["classes"]["test"]["confusion"][-1][:-1]) == NODES // 25
    assert "never saw: 'z'. Their nodes count as errors" in caplog.text


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"label": [0, 1] * 99 + [2, 0], "split": SPLIT[:200]}, r"learned: 2\. .* in test will"),
        ({"label": list(range(200))}, "Most nodes have a label that no other has"),
        ({"label": [0, 1] * 3 + [None] * 194}, "Too few labelled nodes"),
        ({"label": [0] * 195 + [1] * 5}, r"Class 1 has only \d node"),
        ({"label": [f"{it % 50 / 7:.2f}" for it in range(200)]}, "set task=node_regression"),
        ({"label": [0, 1] * 100, "features": [[0.0, 0.0]] * 200}, "features of .* are all zero"),
    ],
)
def test_data_that_makes_a_score_misleading_is_warned_of(tmp_path, caplog, columns, message):
    write_graph(tmp_path / "g", nx.path_graph(200), **columns)
    train(tmp_path / "run", {"data.path": tmp_path / "g", "train.epochs": 1})
    assert re.search(message, caplog.text)


def test_only_a_run_that_was_still_improving_is_told_so(tmp_path, caplog):
    graph, features, classes = planted([0.25] * 4, signal=2)
    write_graph(tmp_path / "g", graph, features=features, label=classes)
    given = {"data.path": tmp_path / "g", "train.resume": True, "sampler.fanouts": -1}
    train(tmp_path / "run", given | {"train.epochs": 3})
    assert "still improving when training ended at epoch 3" in caplog.text
    caplog.clear()
    train(tmp_path / "run", given | {"train.epochs": 20, "train.lr": 0.05})
    assert not re.search(
        "improving|collapsed|never predicted|no better|Too few|no training", caplog.text
    )
