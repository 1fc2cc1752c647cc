"""Sharded workers and node tables, on real gloo ranks, against one worker with the whole graph."""

import shutil
from unittest import mock

import numpy as np
import pytest
import torch

import hgnn_dist
from hgnn_dist.distributed.group import Group
from hgnn_dist.sampling.prefetcher import Prefetcher
from hgnn_dist.store.store import part_name
from hgnn_dist.training.job import run_job
from tests.samples import (
    assert_same_weights,
    curves,
    slow,
    train,
    train_on,
    write_communities,
)

EXACT = {"sampler.fanouts": -1, "train.batch_size": 100}
SHARDED = {"cluster.sharded": True}
LINKS = {"task": "link_prediction"}
TABLE = {"model.inputs": "table"}


@pytest.fixture(scope="module")
def sparse_graph(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("sparse")
    rows = rng.normal(size=(300, 40)) * (rng.random((300, 40)) < 0.05)
    write_communities(folder, features=rows.tolist())
    return folder


@pytest.mark.parametrize(
    "given",
    [{}, LINKS, TABLE, LINKS | TABLE | {"train.max_grad_norm": 0.05, "train.schedule": "cosine"}],
    ids=["classes", "links", "table", "clipped table"],
)
@pytest.mark.parametrize("workers", [2, pytest.param(4, marks=slow)])
def test_sharded_and_shared_workers_give_the_losses_of_one(
    ranks, tmp_path, sparse_graph, workers, given
):
    given = EXACT | given | ({"data.path": sparse_graph} if workers == 4 else {})
    one = train(tmp_path / "one", given)
    shared = train_on(ranks, workers, tmp_path / "shared", given)
    sharded = train_on(ranks, workers, tmp_path / "sharded", given | SHARDED)
    assert sharded["train_loss"] == shared["train_loss"]
    assert sharded["val_history"] == shared["val_history"]
    assert sharded["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    assert_same_weights(tmp_path / "sharded", tmp_path / "shared")
    assert_same_weights(tmp_path / "sharded", tmp_path / "one", 2e-3)
    assert sharded["remote_share"] == shared["remote_share"] != one["remote_share"] == [0] * 3
    assert np.greater(sharded["bytes_moved"], shared["bytes_moved"]).all()


def as_on_several_hosts(job, group, report):
    """Rows go by gloo, from a background thread, and a table's rows are sent a step early."""
    with mock.patch("hgnn_dist.distributed.mailboxes.MAX_WORKERS", 1):
        group = Group(group.rank, group.size)
        assert group.graph_channel.remote
        run_job(job, group, report)


@pytest.mark.parametrize("given", [{}, LINKS | TABLE | {"sampler.fanouts": 2}])
def test_the_network_gives_the_weights_of_shared_memory(ranks, tmp_path, given):
    given = given | SHARDED | {"train.batch_size": 24, "train.epochs": 2}
    near = train_on(ranks, 2, tmp_path / "near", given)
    far = train_on(ranks, 2, tmp_path / "far", given, as_on_several_hosts)
    assert (far["train_loss"], far["test"]) == (near["train_loss"], near["test"])
    assert_same_weights(tmp_path / "far", tmp_path / "near")

    logged = {tag: points[-1][1] for tag, points in curves(tmp_path / "far").items()}
    phases = "sampling", "compute", "waiting", "fetching"
    spent = np.array([[logged[f"workers/{phase}/{rank}"] for phase in phases] for rank in range(2)])
    assert spent.sum(1).max() == pytest.approx(far["epoch_seconds"][-1], rel=1e-5)
    assert spent[:, 2:].sum(1).mean() == pytest.approx(logged["seconds/waiting"], rel=1e-5)
    assert (spent[:, 3] > 0).tolist() == ["model.inputs" in given] * 2


def on_own_copy(job, group, report):
    run_job(job._replace(store=job.store.with_name(f"host{group.rank}")), group, report)


@pytest.mark.parametrize("given", [{}, LINKS | TABLE | {"data.reconstruct": True}])
def test_a_sharded_worker_runs_with_the_other_partitions_absent(ranks, tmp_path, given):
    data = {"data.sir.nodes": 3000, "data.reconstruct": "data.reconstruct" in given}
    store = tmp_path / "store"
    hgnn_dist.partition("sir", 4, store, data)
    for rank in range(4):
        others = [part_name(other) for other in range(4) if other != rank]
        shutil.copytree(store, tmp_path / f"host{rank}", ignore=shutil.ignore_patterns(*others))
    given = given | EXACT | {"data.path": store, "train.batch_size": 1000, "train.epochs": 2}
    shared = train_on(ranks, 4, tmp_path / "shared", given)
    sharded = train_on(ranks, 4, tmp_path / "sharded", given | SHARDED, on_own_copy)
    assert (sharded["train_loss"], sharded["test"]) == (shared["train_loss"], shared["test"])
    if "data.reconstruct" not in given:  # whose fixed samples outweigh so small a graph
        assert max(sharded["graph_bytes"]) < 0.4 * min(shared["graph_bytes"])
    with pytest.raises(hgnn_dist.InputError, match=r"part-0001/.* is missing"):
        train(tmp_path / "one", given | {"data.path": tmp_path / "host0"})


def test_the_halo_cache_is_bounded_and_saves_traffic_without_changing_results(ranks, tmp_path):
    write_communities(tmp_path / "g", features=np.random.default_rng(0).random((300, 50)).tolist())
    given = SHARDED | {"data.path": tmp_path / "g", "sampler.fanouts": 3, "model.dropout": 0.2}
    none, some, every = runs = [
        train_on(ranks, 2, tmp_path / str(share), given | {"cluster.halo_cache": share})
        for share in (0, 0.1, 9)
    ]
    assert none["train_loss"] == some["train_loss"] == every["train_loss"]
    assert none["bytes_moved"][0] > some["bytes_moved"][0] > every["bytes_moved"][0]
    assert 0 < some["graph_bytes"][0] - none["graph_bytes"][0] <= 16 * (50 * 4 + 8)
    hits = [curves(tmp_path / name)["graph/halo_hit_share"][0][1] for name in ("0", "0.1", "9")]
    assert 0 == hits[0] < hits[1] < hits[2]
    assert curves(tmp_path / "0")["graph/edge_cut"][0][1] == pytest.approx(runs[0]["edge_cut"])


def test_a_node_table_resumes_at_other_worker_counts(ranks, tmp_path):
    given = EXACT | LINKS | TABLE | {"data.sir.trees": 5, "train.resume": True}
    whole = train(tmp_path / "whole", given | {"train.epochs": 4})
    for epochs, workers in ((1, 4), (2, 2), (3, 4)):
        train_on(ranks, workers, tmp_path / "parts", given | SHARDED | {"train.epochs": epochs})
    parts = train(tmp_path / "parts", given | {"train.epochs": 4})
    assert parts["train_loss"] == pytest.approx(whole["train_loss"], abs=1e-4)
    assert_same_weights(tmp_path / "parts", tmp_path / "whole", 2e-3)


def test_no_batch_is_begun_after_one_that_failed():
    begun = []

    def make(step):
        begun.append(step)
        return 1 / (2 - step)

    with pytest.raises(ZeroDivisionError):
        list(Prefetcher(torch.device("cpu"), waits=True)(make(step) for step in range(9)))
    assert begun == [0, 1, 2]
