"""A new task is trained, resumed and asked with no change to the loop or to another task."""

import pyarrow.parquet as pq
import pytest

import hgnn_dist
from hgnn_dist.config import registry
from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.tasks.node_objective import NodeObjective
from hgnn_dist.tasks.subgraph_matching import MatchingObjective
from hgnn_dist.training.job import run_job
from tests.samples import name, train, train_on, write_communities

NEW = {"regression": "tests.tasks.new_tasks:Regression", "degrees": "tests.tasks.new_tasks:Degrees"}


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "TASKS", registry.TASKS | NEW)


def with_the_new_tasks(job, group, report):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "TASKS", registry.TASKS | NEW)
        run_job(job, group, report)


def test_a_task_with_an_objective(ranks, tmp_path):
    write_communities(tmp_path / "g")
    given = {"task": "regression", "data.path": tmp_path / "g", "model.name": "sage"}
    given |= {"train.epochs": 40, "train.lr": 0.03, "cluster.sharded": True}
    metrics = train_on(ranks, 2, tmp_path / "run", given, with_the_new_tasks)
    assert metrics["test"]["r2"] > 0.9
    values = hgnn_dist.predict(tmp_path / "run", nodes=[name(60), name(240)])["value"]
    assert values.to_pylist() == pytest.approx([0.2, 0.8], abs=0.15)


def test_a_construction_with_two_tables(ranks, tmp_path):
    graph, _ = write_communities(tmp_path / "g")
    given = {"task": "degrees", "data.path": tmp_path / "g", "train.resume": True}
    metrics = train_on(ranks, 2, tmp_path / "run", given, with_the_new_tasks)
    assert (metrics["test"], metrics["steps"]) == ({"edges": graph.number_of_edges()}, 0)
    assert train(tmp_path / "run", given)["val_history"] == [graph.number_of_edges()]
    hgnn_dist.embed(tmp_path / "run", tmp_path / "e.parquet")
    rows = pq.read_table(tmp_path / "e.parquet")["embedding"].to_pylist()
    assert rows == [[graph.degree[node], graph.degree[node] ** 2] for node in range(300)]


MATCHING = {"task": "subgraph_matching", "data.path": "synthetic", "data.synthetic.graphs": 20}
MATCHING |= {"matching.steps_per_epoch": 5, "matching.eval_pairs": 60, "train.batch_size": 4}
MATCHING |= PLAIN_MATCHING


@pytest.mark.parametrize("given", [{}, {"task": "link_prediction"}, MATCHING])
def test_answering_builds_no_objective(tmp_path, monkeypatch, given):
    metrics = train(tmp_path / "run", given)
    for objective in (NodeObjective, MatchingObjective):
        monkeypatch.setattr(objective, "__init__", lambda *_: pytest.fail("built for an answer"))
    assert hgnn_dist.evaluate(tmp_path / "run")["test"] == metrics["test"]
    assert hgnn_dist.embed(tmp_path / "run", tmp_path / "e.parquet")["rows"] > 100
