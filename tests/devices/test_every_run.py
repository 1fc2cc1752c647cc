"""Every task and model trains, scores and answers on another device as it does on the CPU."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist.config import registry
from hgnn_dist.links import indexes
from hgnn_dist.training.job import run_job
from tests.devices.cases import MATCHING, ON_NODES, SOME, graph
from tests.devices.fake import fake_device
from tests.growing import assert_same_answers
from tests.samples import saved, train_on

CPU = {"cluster.device": "cpu"}
# No node has so many neighbours, so every sampler finds the same blocks.
ON_NODES_KEYS = {"sampler.fanouts": 100, "train.batch_size": 512}
# The fake device computes on the CPU, so to save time only these are compared with a run there.
COMPARED = ("classes", "regression", "links", "flat recommendation", "hierarchy", "monotone")
MATCHING_KEYS = {
    "task": "subgraph_matching",
    "data.path": "synthetic",
    "data.synthetic": {"graphs": 10, "nodes": 12, "labels": 2},
    "matching": {"steps_per_epoch": 1, "eval_pairs": 6, "curriculum": False},
    "train.batch_size": 4,
}


def train(folder, keys, source=None):
    small = {"model.dim": 4, "model.layers": 1, "train.epochs": 1, "output.pictures": False}
    given = small | keys | {"output.dir": folder}
    return hgnn_dist.train(None, given, graph=source, progress=False)


def is_compared(name, there):
    return name in COMPARED or there != CPU


def train_there(name, folder, keys, there, source=None):
    trained = train(folder, keys | there, source)
    assert (trained["device"], trained["skipped_steps"]) in (("meta", 0), ("cuda", 0))
    if is_compared(name, there):
        assert hgnn_dist.evaluate(folder, there)["test"] == pytest.approx(trained["test"], abs=1e-4)
    return trained


def assert_same_loss(found, expected):
    assert found["train_loss"] == pytest.approx(expected["train_loss"], rel=1e-3)


def answers(run, keys, questions):
    loaded = hgnn_dist.load(run, keys)
    return [loaded.embed(), *(loaded.predict(**it) for it in questions)]


def test_no_task_or_model_is_left_out():
    runs = [case.keys for case in ON_NODES.values()]
    assert {it.get("model.name", "hgcn") for it in runs} | {*MATCHING} >= {*registry.MODELS}
    tasks = {it.get("task", "node_classification") for it in [*runs, MATCHING_KEYS]}
    assert tasks == {*registry.TASKS}


@pytest.mark.parametrize("name", ON_NODES)
def test_a_run_on_nodes(name, device, tmp_path):
    case, run = ON_NODES[name], tmp_path / "device"
    keys, source = ON_NODES_KEYS | case.keys, graph(case.graph)
    with device(case.resident) as there:
        trained = train_there(name, run, keys, there, source)
        found = answers(run, there, case.questions)
    assert all(map(len, found))
    assert name != "known labels" or "model_alone" in trained["baselines"]["test"]
    if not is_compared(name, there):
        return
    assert_same_loss(trained, train(tmp_path / "host", keys | CPU, source))
    for table, expected in zip(found, answers(run, CPU, case.questions), strict=True):
        assert_same_answers(table, expected, 1e-4)


@pytest.mark.parametrize("name", MATCHING)
def test_a_matching_run(name, device, tmp_path):
    keys, run = MATCHING_KEYS | {"model.name": name}, tmp_path / "device"
    with device() as there:
        trained = train_there(name, run, keys, there)
    if is_compared(name, there):
        assert_same_loss(trained, train(tmp_path / "host", keys | CPU))
    if name not in ("neuromatch", "monotone"):
        return
    if name == "neuromatch":
        assert "before_reranking" in trained["baselines"]["test"]
        assert len(saved(run)["task"]["index"]["embeddings"])  # from which negatives were mined
    target, query = nx.wheel_graph(8), nx.cycle_graph(3)
    for each in (target, query):
        nx.set_node_attributes(each, 0, "label")
    with device() as there:
        [answer] = hgnn_dist.match(target, [query], there, model=run, index=tmp_path / "there")
    hgnn_dist.match(target, [query], model=run, index=tmp_path / "here")
    assert answer["count"] == 7 * 6
    built = (np.load(tmp_path / it / "embeddings.npy") for it in ("there", "here"))
    np.testing.assert_allclose(*built, atol=1e-4)


def test_a_run_is_resumed_continued_and_drawn(device, tmp_path):
    keys = {"model.name": "gcn", "model.dropout": 0.1, "model.inputs": "table"}
    source = graph("classes")
    with device() as there:
        train(tmp_path / "a", keys | there, source)
        more = {"train.resume": True, "train.epochs": 2, "output.pictures": True}
        assert len(train(tmp_path / "a", keys | there | more, source)["train_loss"]) == 2
        assert train(tmp_path / "b", there | {"train.init_from": tmp_path / "a"}, source)["test"]


def test_links_are_found_through_an_index(device, tmp_path, monkeypatch):
    monkeypatch.setattr(indexes.Search, "choose", lambda *_: indexes.Search.TUNED)
    train(tmp_path, ON_NODES["flat knowledge graph"].keys | CPU, graph("classes"))
    with device() as there:
        found = hgnn_dist.predict(tmp_path, there, relation="has", **SOME)
    assert_same_answers(found, hgnn_dist.predict(tmp_path, CPU, relation="has", **SOME), 1e-4)


def on_the_fake_device(job, group, report):
    with fake_device() as device:
        run_job(job, replace(group, device=device), report)


@pytest.mark.parametrize(
    "keys",
    [
        {"model.name": "gcn", "cluster.sharded": True},
        {"model.name": "euclidean", "task": "link_prediction"},
    ],
)
def test_two_workers(ranks, tmp_path, keys):
    keys = keys | {"data.sir.nodes": 100, "train.epochs": 1, "sampler.fanouts": -1}
    trained = train_on(ranks, 2, tmp_path / "device", keys, on_the_fake_device)
    assert_same_loss(trained, train_on(ranks, 2, tmp_path / "host", keys))
    assert trained["replica_max_diff"] == 0
