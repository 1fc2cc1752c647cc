"""Answers that rest on the training labels, and on no others."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import hgnn_dist
from hgnn_dist.config.released import PLAIN_CLASSES
from hgnn_dist.config.settings import as_dict
from hgnn_dist.distributed.group import Group
from hgnn_dist.errors import Stopped
from hgnn_dist.graph import rows
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.tasks.classes import evaluator
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.mix import surroundings
from hgnn_dist.tasks.classes.mix_fit import RIDGE, regress
from tests.samples import (
    after_step,
    assert_same_weights,
    name,
    run_to_the_end,
    saved,
    slow,
    task_of,
    train,
    train_on,
    trainer_of,
    write_graph,
)
from tests.tasks.classes.graphs import NODES, QUICK, SPLIT, probabilities, write

IS_TRAIN = np.array(SPLIT) == "train"


@pytest.mark.parametrize("kind", ["alike", "unlike", "several"])
def test_known_labels_beat_the_model_alone(trained, kind):
    run, metrics, *_ = trained(kind)
    rivals = {name: it["f1"] for name, it in metrics["baselines"]["test"].items()}
    assert metrics["test"]["f1"] > rivals["model_alone"] + 0.1
    assert metrics["test"]["f1"] > rivals["majority"] + 0.1
    again = hgnn_dist.evaluate(run, baselines=True)
    assert again == {key: metrics[key] for key in again}


@slow
@pytest.mark.parametrize("data", ["cora", "pubmed", "airport", "node2vec_ppi", "wordnet"])
def test_the_defaults_beat_label_propagation(dataset, tmp_path, data):
    given = {"data.path": dataset(data), "output.dir": tmp_path, "output.pictures": False}
    metrics = hgnn_dist.train(None, given, progress=False)
    assert metrics["test"]["f1"] > metrics["baselines"]["test"]["label_propagation"]["f1"]


def test_training_is_that_of_the_papers_protocol(trained, tmp_path):
    run, metrics, *_ = trained("alike")
    plain = train(tmp_path, QUICK | PLAIN_CLASSES | {"data.path": run.parent / "g"})
    assert plain["train_loss"] == metrics["train_loss"]
    assert plain["test"] == metrics["baselines"]["test"]["model_alone"]
    assert "model_alone" not in plain["baselines"]["test"]


def test_validation_declines_labels_that_say_nothing(tmp_path, caplog):
    rng = np.random.default_rng(0)
    classes, graph = rng.integers(3, size=NODES), nx.gnm_random_graph(NODES, 2 * NODES, seed=0)
    features = (rng.normal(size=(NODES, 3)) + 2 * np.eye(3)[classes]).tolist()
    write_graph(tmp_path / "g", graph, features=features, label=classes)
    given = {"data.path": tmp_path / "g", "model.name": "mlp", "train.known_labels": True}
    metrics = train(tmp_path / "run", given | {"train.epochs": 12, "train.lr": 0.05})
    assert "model_alone" not in metrics["baselines"]["val"]
    assert metrics["val"]["f1"] == max(metrics["val_history"]) > 0.8
    hgnn_dist.predict(tmp_path / "run", graph=write_graph(tmp_path / "h", graph, features=features))
    assert "model alone" not in caplog.text


@pytest.mark.parametrize("kind", ["alike", "several"])
def test_only_the_training_labels_of_other_nodes_change_an_answer(trained, kind, tmp_path):
    run, _, graph, labels = trained(kind)
    before, new = probabilities(run), ["c", "z"] if kind == "several" else "z"
    held_out = [it if known else new for it, known in zip(labels, IS_TRAIN, strict=True)]
    write(tmp_path / "held_out", kind, held_out)
    assert (probabilities(run, graph=tmp_path / "held_out") == before).all()

    node = next(it for it in graph if IS_TRAIN[it] and graph.degree[it] > 3 and "a" in labels[it])
    write(tmp_path / "one", kind, [*labels[:node], new, *labels[node + 1 :]])
    moved = abs(probabilities(run, graph=tmp_path / "one") - before).max(1)
    assert moved[node] < 1e-6 < 1e-3 < moved[list(graph[node])].max()
    assert not np.delete(moved, list(nx.ego_graph(graph, node, 2))).any()


def test_another_graph_gives_its_labels_by_the_runs_names_or_none(tmp_path, caplog):
    columns = {"data.columns.label": "kind", "data.columns.split": "fold"}
    _, labels = write(tmp_path / "g", "alike", columns=("kind", "fold"))
    metrics = train(tmp_path / "run", QUICK | columns | {"data.path": tmp_path / "g"})
    write(tmp_path / "bare", "alike", columns=())
    for graph, want in (
        ("g", metrics["test"]),
        ("bare", metrics["baselines"]["test"]["model_alone"]),
    ):
        found = hgnn_dist.predict(tmp_path / "run", graph=tmp_path / graph)["label"].to_numpy()
        assert (found == labels)[3::5].mean() == want["accuracy"]
        assert caplog.text.count("come from the model alone") == (graph == "bare")
    hgnn_dist.load(tmp_path / "run", graph=tmp_path / "bare").predict([name(0)])
    assert caplog.text.count("come from the model alone") == 2


def test_a_label_in_its_other_unicode_form_is_the_same_class(tmp_path):
    _, labels = write(tmp_path / "plain", "alike")
    for form, accent in (("composed", "\xe9"), ("apart", "e\u0301")):
        write(tmp_path / form, "alike", [accent + label for label in labels])
    for own, other in (("composed", "apart"), ("apart", "composed")):
        run = tmp_path / f"run-{own}"
        metrics = train(run, QUICK | {"data.path": tmp_path / own})
        assert hgnn_dist.evaluate(run, graph=tmp_path / other)["test"] == metrics["test"]


def test_a_new_node_gets_the_answer_that_it_has_in_the_whole_graph(trained, tmp_path):
    run, _, graph, labels = trained("alike")
    features = pq.read_table(run.parent / "g/nodes.parquet")["features"].to_pylist()
    larger, row = nx.compose(graph, nx.Graph([(NODES, it) for it in (0, 1, 2)])), [0.0] * 4
    columns = {"features": [*features, row], "label": [*labels, None], "split": [*SPLIT, None]}
    write_graph(tmp_path, larger, **columns)
    edges = pa.table({"src": [name(NODES)] * 3, "dst": list(map(name, range(3)))})
    new = edges, pa.table({"id": [name(NODES)], "features": [row]})
    found = hgnn_dist.load(run).predict(new=new, top=4).sort_by("label")["probability"]
    assert found.to_pylist() == pytest.approx(probabilities(run, graph=tmp_path)[-1], abs=1e-5)


def test_a_run_with_a_further_class_starts_from_one_with_a_mix(trained, tmp_path):
    run, _, _, labels = trained("alike")
    write(tmp_path / "g", "alike", ["aa"] * 10 + labels[10:])
    given = {"data.path": tmp_path / "g", "train.init_from": run, "train.epochs": 1}
    metrics = train(tmp_path / "run", given)
    assert metrics["test"]["f1"] > metrics["baselines"]["test"]["model_alone"]["f1"] + 0.1


def test_the_surroundings_are_those_of_the_dense_equations(trained, monkeypatch):
    run, _, graph, labels = trained("alike")
    task = task_of({"data.path": run.parent / "g"}, Group(), parts=2)
    order = task.store.source_rows()
    logits = np.random.default_rng(0).normal(size=(NODES, 4)).astype(np.float32)
    known = np.c_[np.array(labels)[:, None] == list("abcd"), np.ones(NODES)] * IS_TRAIN[:, None]
    known, edges = known[order], nx.to_numpy_array(graph, order)
    degrees = edges.sum(1, keepdims=True).clip(1)
    step = edges / degrees
    monkeypatch.setattr(rows, "CHUNK_VALUES", 2000)  # so that there are several pieces
    asked = np.r_[NODES - 1 : 0 : -3, 5, 5]
    found = surroundings(Labels(task.context), logits.__getitem__, asked)
    want = {
        "logits": logits,
        "near": step @ known,
        "quiet": step @ (known / degrees**0.5),
        "far": step @ step * (1 - np.eye(NODES)) @ known,
        "guessed": step @ (softmax(logits, 1) * (1 - known[:, -1:])),
    }
    for field, values in want.items():
        np.testing.assert_allclose(getattr(found, field), values[asked], atol=1e-12)


@pytest.mark.parametrize("several", [False, True])
def test_the_fit_is_a_logistic_regression_that_knows_its_held_out_loss(several):
    rng = np.random.default_rng(0)
    gates, clues = rng.normal(size=(200, 2)), rng.normal(size=(200, 3, 1 if several else 2))
    inputs = np.einsum("ng,nkc->ngkc", gates, clues).reshape(200, 6, -1)
    inputs = inputs[..., 0] if several else inputs[..., 0] - inputs[..., 1]
    wanted = inputs[:, 0] + rng.logistic(size=200) > 0
    truth = wanted[:, None] if several else np.c_[wanted, ~wanted]
    fit = regress(gates, clues, truth, several)
    peer = LogisticRegression(C=1 / RIDGE, fit_intercept=False, tol=1e-8).fit(inputs, wanted)
    np.testing.assert_allclose(fit.weights.ravel(), peer.coef_[0], atol=1e-3)

    def loss(node):
        rest = (np.delete(it, node, 0) for it in (gates, clues, truth))
        logit = inputs[node] @ regress(*rest, several).weights.ravel()
        return np.logaddexp(0, -logit if wanted[node] else logit)

    assert fit.held_out.sum() == pytest.approx(sum(map(loss, range(200))), abs=1.5)  # of about 6


def settings_of(run):
    """With the defaults that its graph chose, which `train_on` would not."""
    return as_dict(RunFolder.at(run).saved_config())


@pytest.mark.parametrize(("kind", "sharded"), [("rare", False), ("rare", True), ("several", True)])
def test_two_workers_give_the_losses_and_scores_of_one(trained, ranks, tmp_path, kind, sharded):
    run, one, *_ = trained(kind)
    given = settings_of(run) | {"cluster.sharded": sharded}
    two = train_on(ranks, 2, tmp_path, given)
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    assert two["test"] == pytest.approx(one["test"], abs=1e-3)
    assert "model_alone" in two["baselines"]["test"]
    for rival, scores in one["baselines"]["test"].items():
        assert two["baselines"]["test"][rival] == pytest.approx(scores, abs=1e-3)
    np.testing.assert_allclose(probabilities(tmp_path), probabilities(run), atol=1e-3)


def stopping_within_an_epoch(job, group, report):
    trainer = trainer_of(job, group, report)
    after_step(trainer, 4, group.stop.set)
    with pytest.raises(Stopped):
        run_to_the_end(trainer)


def test_a_run_resumes_within_an_epoch_and_within_the_last_fit(trained, tmp_path, monkeypatch):
    run, whole, *_ = trained("rare")
    given = settings_of(run) | {"train.resume": True}
    train_on(
        lambda _, call, *args: [call(Group(), *args)], 1, tmp_path, given, stopping_within_an_epoch
    )
    with monkeypatch.context() as patch:
        patch.setattr(evaluator, "mixed", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train(tmp_path, given)
    assert hgnn_dist.evaluate(tmp_path)["test"] == whole["baselines"]["test"]["model_alone"]
    for _ in range(2):  # the second time, the run has finished
        resumed = train(tmp_path, given)
        assert all(resumed[key] == whole[key] for key in ("train_loss", "val", "test", "classes"))
        assert_same_weights(tmp_path, run)


def test_too_many_classes_leave_out_the_affinity_and_then_the_mix(trained, tmp_path, monkeypatch):
    given = QUICK | {"data.path": trained("alike")[0].parent / "g", "train.epochs": 1}
    monkeypatch.setattr("hgnn_dist.tasks.classes.state.MOST_IN_AFFINITY", 3)
    assert train(tmp_path / "some", given)["test"]["f1"] > 0.75
    assert "mix.affinity" not in saved(tmp_path / "some")["best_model"]
    monkeypatch.setattr("hgnn_dist.tasks.node_classification.MOST_MIXED", 3)
    assert "model_alone" not in train(tmp_path / "none", given)["baselines"]["test"]


def test_a_warm_start_chooses_anew_what_the_user_did_not_set(trained, tmp_path):
    def metric(name, start, kind, **more):
        given = {"data.path": trained(kind)[0].parent / "g", "train.init_from": start}
        train(tmp_path / name, given | {"train.epochs": 1} | more)
        return RunFolder.at(tmp_path / name).recorded("metric")

    assert metric("a", trained("rare")[0], "even") == "f1"
    assert metric("b", tmp_path / "a", "rare") == "ap"
    assert metric("c", tmp_path / "a", "rare", **{"train.metric": "ap"}) == "ap"
    assert metric("d", tmp_path / "c", "even") == "ap"
