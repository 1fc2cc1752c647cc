"""Numbers as targets, from the user's file to the answers."""

from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
import torch
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.cli.commands import run
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.distributed.group import Group
from hgnn_dist.errors import Stopped
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.node_regression.known import Known, surroundings
from hgnn_dist.training.job import run_job
from tests.samples import assert_same_weights, name, saved, task_of, train, train_on, write_graph

NODES, RNG = 400, np.random.default_rng(0)
GRAPH = nx.random_geometric_graph(NODES, 0.08, seed=0)
FEATURES = RNG.normal(size=(NODES, 3))
# One half is smooth over the graph, and the other is in a node's own features.
VALUES = np.array([3.5 * GRAPH.nodes[node]["pos"][0] for node in GRAPH]) + FEATURES[:, 0]
SPLIT = np.array(["train", "train", "train", "val", "test"] * (NODES // 5))
TASK = {"task": "node_regression", "train.epochs": 15, "train.batch_size": 60, "train.lr": 0.02}
NUMERIC = DataConfig().with_columns(numeric_label=True)


def source(folder, values=VALUES, **columns):
    given = {"features": FEATURES.tolist(), "label": values, "split": SPLIT} | columns
    return write_graph(folder, GRAPH, **{key: it for key, it in given.items() if it is not None})


def fit(folder, values=VALUES, given=(), **columns):
    folder.mkdir(exist_ok=True)
    path = source(folder / "graph", values, **columns)
    metrics = train(folder / "run", {**TASK, "data.path": path, **dict(given)})
    return metrics, answers(folder / "run")


def answers(folder, **options):
    table = hgnn_dist.predict(folder, **options)
    assert table.column_names == ["id", "value"]
    assert table["id"].to_pylist() == [name(node) for node in GRAPH]
    return table["value"].to_numpy()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return folder / "run", *fit(folder)


def test_the_scores_are_those_of_the_answers_and_beat_both_baselines(clean, capsys):
    folder, metrics, predicted = clean
    known, test = SPLIT == "train", np.flatnonzero(SPLIT == "test")
    near = [[VALUES[it] for it in GRAPH[node] if known[it]] for node in test]
    expected = {
        "model": predicted[test],
        "mean": np.full(len(test), VALUES[known].mean()),
        "neighbours_mean": [np.mean(it or VALUES[known]) for it in near],
    }
    found = {"model": metrics["test"], **metrics["baselines"]["test"]}
    for which, guesses in expected.items():
        actual = VALUES[test]
        assert found[which]["r2"] == pytest.approx(r2_score(actual, guesses), abs=1e-5)
        assert found[which]["rmse"] ** 2 == pytest.approx(mean_squared_error(actual, guesses), 1e-5)
        assert found[which]["mae"] == pytest.approx(mean_absolute_error(actual, guesses), 1e-5)
    assert found["model"]["r2"] > 0.9 > 0.6 > found["neighbours_mean"]["r2"] > 0.1
    assert hgnn_dist.evaluate(folder) == {it: metrics[it] for it in ("val", "test")}
    assert hgnn_dist.load(folder).predict(nodes=["n007"])["value"][0].as_py() == pytest.approx(
        predicted[7], abs=1e-5
    )
    assert run(["evaluate", str(folder)]) == 0
    assert "neighbours mean" in capsys.readouterr().out


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (0, 1e-200), (-1e201, 1e200)])
def test_offset_and_unit_change_nothing(clean, tmp_path, offset, unit):
    metrics, predicted = fit(tmp_path, offset + unit * VALUES)
    assert (predicted - offset) / unit == pytest.approx(clean[2], abs=1e-2)
    assert metrics["test"]["rmse"] / unit == pytest.approx(clean[1]["test"]["rmse"], 1e-2)


@pytest.mark.parametrize(("wrong", "every"), [(1e30, NODES), (-9999, 21), (np.nan, 7)])
def test_outliers_and_gaps_cost_little(clean, tmp_path, caplog, wrong, every):
    values = VALUES.copy()
    values[::every] = wrong
    _, predicted = fit(tmp_path, values)
    test = SPLIT == "test"
    assert r2_score(VALUES[test], predicted[test]) > clean[1]["test"]["r2"] - 0.03
    count = (SPLIT[::every] == "train").sum()
    assert (f"as outliers: {count}." in caplog.text) == (not np.isnan(wrong))


def test_a_long_tail_that_neighbours_share_is_no_outlier(tmp_path, caplog):
    peak = np.exp(-40 * np.square([GRAPH.nodes[node]["pos"] for node in GRAPH]).sum(1) ** 1.5)
    metrics, _ = fit(tmp_path, 1e4 * peak + RNG.normal(size=NODES), features=None)
    assert "outliers" not in caplog.text
    # The neighbours' mean explains 0.99 here, so 80 test nodes cannot tell a small gain from none.
    for split, slack in (("val", 1e-6), ("test", 0.005)):
        assert metrics[split]["r2"] > metrics["baselines"][split]["neighbours_mean"]["r2"] - slack


def test_the_averages_around_an_unknown_node_are_those_of_random_walks(tmp_path):
    graph = task_of(TASK | {"data.path": source(tmp_path)}, Group()).graph
    found = surroundings(graph, Known.of(graph)).numpy()
    adjacency, known = nx.to_numpy_array(GRAPH), SPLIT == "train"
    step = adjacency / adjacency.sum(1, keepdims=True).clip(1)
    asked = ~known & (adjacency @ known > 0)
    for reach, lengths in enumerate([[1], [2], [3, 4], range(5, 9), range(9, 17)]):
        walks = sum(np.linalg.matrix_power(step, length) for length in lengths)[asked]
        seen = walks @ known > 0
        expected = (walks @ (known * VALUES))[seen] / (walks @ known)[seen]
        assert found[asked, 0, reach][seen] == pytest.approx(expected, abs=1e-4)
    assert found[:, 1, 0] == pytest.approx(adjacency @ known, abs=1e-4)


def test_no_answer_rests_on_a_held_out_value_or_on_the_nodes_own(clean, tmp_path):
    folder, _, predicted = clean
    held_out = source(tmp_path / "a", np.where(SPLIT == "train", VALUES, 1e6))
    assert np.array_equal(answers(folder, graph=held_out), predicted)
    values = VALUES.copy()
    values[0] += 2
    changed = answers(folder, graph=source(tmp_path / "b", values)) != predicted
    assert not changed[0]
    assert changed[list(GRAPH[0])].all()


def test_test_values_change_neither_the_split_nor_the_training(tmp_path):
    _, before = fit(tmp_path / "a", given={"train.epochs": 2}, split=None)
    store = Store(Path(RunFolder.at(tmp_path / "a/run").data_info().store))
    values = VALUES.copy()
    values[store.source_rows()[store.array(fields.NODES["test"])]] = 7.5
    assert np.array_equal(fit(tmp_path / "b", values, {"train.epochs": 2}, split=None)[1], before)
    assert store.manifest.classes == []


def test_another_graph_has_its_values_used_if_it_has_any(tmp_path, caplog):
    given = {"data.columns.label": "height"}
    metrics, predicted = fit(tmp_path, None, given, height=VALUES)
    copy = source(tmp_path / "copy", None, height=VALUES, other=VALUES)
    assert np.array_equal(answers(tmp_path / "run", graph=copy), predicted)
    assert hgnn_dist.evaluate(tmp_path / "run", graph=copy)["test"] == metrics["test"]
    blind = answers(tmp_path / "run", graph=source(tmp_path / "bare", None, split=None))
    assert r2_score(VALUES, blind) > 0.3  # the features explain a half
    assert "use no labels of this graph" in caplog.text
    assert caplog.text.count("come from the model alone") == 1


@pytest.mark.parametrize("sharded", [False, True])
def test_two_workers_give_the_losses_of_one(ranks, tmp_path, sharded):
    values = np.where(np.arange(NODES) == 1, 1e9, VALUES)
    given = TASK | {"data.path": source(tmp_path / "g", values), "sampler.fanouts": -1}
    one = train(tmp_path / "one", given | {"train.epochs": 4})
    given |= {"train.epochs": 4, "cluster.sharded": sharded}
    two = train_on(ranks, 2, tmp_path / "two", given)
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    assert two["test"] == pytest.approx(one["test"], abs=1e-3)
    for which, scores in one["baselines"]["test"].items():
        assert two["baselines"]["test"][which] == pytest.approx(scores)
    assert two["replica_max_diff"] == 0


def stopped_at_once(job, group, report):
    group.stop.set()
    with pytest.raises(Stopped):
        run_job(job, group, report)
    group.stop.clear()


def test_a_run_that_is_stopped_within_an_epoch_resumes_exactly(ranks, tmp_path):
    given = TASK | {"data.path": source(tmp_path / "g"), "train.epochs": 4, "sampler.fanouts": 2}
    whole = train_on(ranks, 2, tmp_path / "whole", given)
    train_on(ranks, 2, tmp_path / "run", given, stopped_at_once)
    assert saved(tmp_path / "run")["epoch"]["steps"] > 0
    resumed = train_on(ranks, 2, tmp_path / "run", given | {"train.resume": True})
    assert resumed["test"] == whole["test"]
    assert_same_weights(tmp_path / "run", tmp_path / "whole")


@pytest.mark.parametrize("values", [VALUES, (10 * VALUES).astype(int)])
def test_a_store_that_was_partitioned_for_no_task_is_trained_on(tmp_path, values):
    hgnn_dist.partition(source(tmp_path / "g", values), 1, tmp_path / "store")
    assert train(tmp_path / "run", TASK | {"data.path": tmp_path / "store"})["test"]["r2"] > 0.9


def test_values_are_read_from_text_tensors_and_attributes(tmp_path):
    (tmp_path / "edges.csv").write_text("src;dst\n0;1\n")
    (tmp_path / "nodes.csv").write_text("id;label\n0;-1\n1;NA\n2;1.234,5\n3;\n4;0\n")
    expected = [-1, np.nan, 1234.5, np.nan, 0]
    np.testing.assert_array_equal(read_graph(tmp_path, NUMERIC).values, expected)
    graph = nx.path_graph(5)
    nx.set_node_attributes(graph, {0: -1, 2: 1234.5, 3: np.nan, 4: 0.0}, "label")
    np.testing.assert_array_equal(from_object(graph, NUMERIC).values, expected)
    pyg = pytest.importorskip("torch_geometric.data")
    tensors = pyg.Data(
        torch.ones(5, 1), torch.tensor([[0], [1]]), y=torch.tensor(expected)[:, None]
    )
    np.testing.assert_array_equal(from_object(tensors, NUMERIC).values, expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (None, "has no node labels"),
        (["1", "2", "tall", *["3"] * (NODES - 3)], "row 3: label 'tall' is not a finite number"),
        (np.r_[np.inf, VALUES[1:]], "row 1: label inf is not a finite number"),
        (pa.array([[1.0, 2.0]] * NODES), "row 1: label .* has several values"),
        (np.full(NODES, 2.5), "every training node has the label 2.5"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        fit(tmp_path, values)
    assert not (tmp_path / "run").exists()
