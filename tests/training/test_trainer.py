"""Whole runs on one worker, through the public function."""

import json
import pathlib
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import torch
from numba.core.dispatcher import Dispatcher

import hgnn_dist
from hgnn_dist import TrainingError
from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.kernels import cpu
from tests.samples import (
    curves,
    saved,
    train,
    train_on,
    write_communities,
    write_graph,
)


def test_classes_are_learned_and_everything_is_reported(tmp_path):
    write_communities(tmp_path / "g")
    run = tmp_path / "run"
    metrics = train(run, {"data.path": tmp_path / "g", "train.epochs": 15, "train.lr": 0.05})
    assert metrics["test"]["f1"] == metrics["test"]["accuracy"] > 0.85  # 0.72 without the graph
    assert len(metrics["train_loss"]) == len(metrics["epoch_seconds"]) == 15
    assert [abs(k - 1) > 0.01 for k in metrics["curvatures"]] == [True, True]
    assert json.loads((run / "metrics.json").read_text())["test"] == metrics["test"]
    assert json.loads((run / "run.json").read_text())["data"]["classes"] == [
        "ash",
        "birch",
        "cedar",
    ]

    logged = curves(run)
    values = {tag: np.array([value for _, value in points]) for tag, points in logged.items()}
    assert [step for step, _ in logged["val/f1"]] == list(range(2, 31, 2))
    assert values["train/loss"] == pytest.approx(metrics["train_loss"])
    assert values["val/f1"] == pytest.approx(metrics["val_history"])
    assert values["curvature/layer_2"][-1] == pytest.approx(metrics["curvatures"][1])
    phases = sum(values[f"seconds/{phase}"] for phase in ("sampling", "compute", "waiting"))
    assert phases == pytest.approx(metrics["epoch_seconds"], rel=1e-5)
    assert values["train/examples_per_second"] * phases == pytest.approx(174, rel=1e-5)
    assert (values["radius/mean"] < values["radius/max"]).all()


def test_links_are_learned_from_an_edge_list_alone(tmp_path):
    nx.write_edgelist(nx.connected_caveman_graph(30, 8), tmp_path / "g.txt", data=False)
    given = {"data.path": tmp_path / "g.txt", "task": "link_prediction", "train.epochs": 8}
    metrics = train(tmp_path / "run", given)
    assert min(metrics["test"]["auc"], metrics["test"]["ap"]) > 0.9


def test_links_of_a_random_graph_cannot_be_predicted(tmp_path):
    """Any leak of held-out edges into the messages would show here."""
    write_graph(tmp_path / "g", nx.gnm_random_graph(1500, 3000, seed=0))
    given = {"data.path": tmp_path / "g", "task": "link_prediction", "train.batch_size": 512}
    assert train(tmp_path / "run", given)["test"]["auc"] == pytest.approx(0.5, abs=0.08)


def test_features_in_the_millions_train_as_well(tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(300) // 150
    features = np.c_[(labels + rng.normal(0, 0.3, 300)) * 1e6, rng.normal(0, 1e9, 300)]
    write_graph(tmp_path / "g", nx.path_graph(300), features=features.tolist(), label=labels)
    metrics = train(tmp_path / "run", {"data.path": tmp_path / "g", "train.epochs": 40})
    assert metrics["test"]["f1"] > 0.9


MATCHING = {"task": "subgraph_matching", "data.path": "synthetic", "data.synthetic.graphs": 20}
MATCHING |= {"matching.steps_per_epoch": 4, "matching.eval_pairs": 60, "train.batch_size": 4}
MATCHING |= {"train.epochs": 1}  # over more steps, Adam magnifies differences in rounding
MATCHING |= {"matching.directed": True}  # several relations, which the fused sum is for
MATCHING |= PLAIN_MATCHING


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"task": "link_prediction", "model.inputs": "table"},
        {"model.name": "gat"},
        {"model.name": "gcn"},
        MATCHING,
        MATCHING | {"model.name": "monotone"},
        MATCHING | {"model.name": "rdgcn"},
    ],
)
def test_the_reference_kernels_train_alike_and_call_no_fused_one(tmp_path, monkeypatch, given):
    fused = train(tmp_path / "fused", given)

    def forbidden(*arguments):
        raise AssertionError("a fused kernel was called")

    for name, module in list(sys.modules.items()):
        if name.startswith("hgnn_dist.kernels"):
            for attribute, value in list(vars(module).items()):
                if isinstance(value, Dispatcher):
                    monkeypatch.setattr(module, attribute, forbidden)
    for name in ("project", "convolve", "squared_distance", "move_points"):
        monkeypatch.setattr(cpu, name, forbidden)
    with pytest.raises(AssertionError, match="a fused kernel was called"):
        train(tmp_path / "guarded", given)
    plain = train(tmp_path / "plain", given | {"model.kernels": "reference"})
    assert fused["train_loss"] == pytest.approx(plain["train_loss"], abs=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("task", ["node_classification", "link_prediction"])
def test_a_gpu_trains_as_the_cpu_does(tmp_path, task):
    on_cpu, on_gpu = (
        train(tmp_path / it, {"task": task, "cluster.device": it}) for it in ("cpu", "cuda")
    )
    assert on_cpu["train_loss"] == pytest.approx(on_gpu["train_loss"], abs=1e-4)


@pytest.mark.parametrize("task", ["node_classification", "link_prediction"])
def test_a_wild_learning_rate_gives_no_nan(tmp_path, task):
    metrics = train(tmp_path, {"task": task, "model.dim": 16, "train.lr": 3, "train.epochs": 10})
    assert metrics["skipped_steps"] == 0
    assert np.isfinite(metrics["train_loss"]).all()
    curvatures = np.array(metrics["curvature_history"])
    assert 0.999e-4 < curvatures.min() <= curvatures.max() < 1.001e4
    raw = [value for name, value in saved(tmp_path)["model"].items() if "raw_curvature" in name]
    assert max(map(abs, raw)) > np.log(1e4)  # so a plain exponential would have left those bounds


def test_a_run_that_diverges_says_so(tmp_path):
    with pytest.raises(TrainingError, match=r"lower train\.lr"):
        train(tmp_path, {"train.lr": 1e30})
    assert not (tmp_path / "metrics.json").exists()


def test_clipping_bounds_the_gradient(tmp_path):
    train(tmp_path, {"train.max_grad_norm": 1e-3, "train.epochs": 1, "train.batch_size": 1000})
    moments = saved(tmp_path)["moments"].values()
    first = torch.cat([state["exp_avg"].flatten() for state in moments])
    assert first.norm() == pytest.approx(0.1 * 1e-3, rel=1e-3)


def test_early_stopping_keeps_and_scores_the_best_epoch(tmp_path):
    given = {"train.lr": 0.1, "train.known_labels": False}  # which are mixed in after the epochs
    stopped = train(tmp_path / "a", given | {"train.epochs": 500, "train.patience": 3})
    best = stopped["best_epoch"]
    assert stopped["epochs"] == best + 3
    assert stopped["val"]["f1"] == max(stopped["val_history"])
    short = train(tmp_path / "b", given | {"train.epochs": best})
    assert short["test"] == stopped["test"]
    kept, last = saved(tmp_path / "a")["best_model"], saved(tmp_path / "b")["model"]
    torch.testing.assert_close(kept, last, rtol=0, atol=0)


def test_the_seed_decides_the_run_and_the_callers_generator_is_untouched(tmp_path):
    state = torch.get_rng_state()
    a, b, c = (train(tmp_path / str(i), {"train.seed": seed}) for i, seed in enumerate((1, 1, 2)))
    assert a["train_loss"] == b["train_loss"] != c["train_loss"]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("name", "auc"), [("disease_lp", 0.97), ("cora_lp", 0.93)])
def test_shipped_link_configs_reach_their_scores(dataset, tmp_path, name, auc):
    dataset(name.replace("cora_lp", "cora"))
    config = pathlib.Path(__file__).parents[2] / "configs" / f"{name}.yaml"
    assert hgnn_dist.train(config, {"output.dir": tmp_path}, progress=False)["test"]["auc"] >= auc


@pytest.mark.parametrize("kernels", ["auto", "reference"])
def test_sparse_features_train_as_dense_ones_do(tmp_path, monkeypatch, kernels):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 40)) * (rng.random((300, 40)) < 0.05)  # some rows are empty
    write_communities(tmp_path / "g", features=rows.tolist())
    losses = []
    for sparse, share in ((True, 0.125), (False, 0)):
        monkeypatch.setattr("hgnn_dist.store.features.SPARSE_BELOW", share)
        store = tmp_path / f"store{share}"
        # METIS cuts differently from call to call, and the cut decides which neighbours are drawn.
        hgnn_dist.partition(tmp_path / "g", 2, store, {"data.partitioner": "stream"})
        assert (store / "part-0001/features_indptr.npy").exists() == sparse
        metrics = train(tmp_path / f"run{share}", {"data.path": store, "model.kernels": kernels})
        losses.append(metrics["train_loss"] + metrics["val_history"])
    assert losses[0] == pytest.approx(losses[1], abs=1e-5)


def test_a_small_graph_gets_enough_steps_unless_told_otherwise(tmp_path):
    given = {"data.sir.nodes": 60, "model.dim": 2, "output.pictures": False, "train.patience": 1}
    given["data.stable_split"] = False  # so exactly 36 nodes train
    for name, more, want in [("a", {}, (9, 100)), ("b", {"train.batch_size": 2}, (2, 23))]:
        hgnn_dist.train(None, given | more | {"output.dir": tmp_path / name}, progress=False)
        used = json.loads((tmp_path / name / "run.json").read_text())["config"]["train"]
        assert (used["batch_size"], used["epochs"]) == want


SECOND_RUN = """
import sys
from numba.core import event
from tests.samples import train
with event.install_recorder("numba:compile") as compiled:
    train(sys.argv[1], {"task": "link_prediction", "model.dim": 33, "sampler.fanouts": 2})
print({each.data["dispatcher"].py_func.__name__ for _, each in compiled.buffer})
print([name for name in ("ray", "triton", "torch._dynamo") if name in sys.modules])
"""


def test_a_second_run_compiles_nothing_and_leaves_slow_imports_out(tmp_path):
    train(tmp_path / "first", {"task": "link_prediction", "sampler.fanouts": 2})
    command = [sys.executable, "-c", SECOND_RUN, tmp_path / "second"]
    assert subprocess.check_output(command, text=True).split() == ["set()", "[]"]


def test_a_model_that_is_a_table_alone_trains(ranks, tmp_path):
    given = {"task": "link_prediction", "model.name": "poincare", "model.train_curvature": False}
    metrics = train_on(ranks, 2, tmp_path / "two", given)
    assert metrics["train_loss"] == pytest.approx(
        train(tmp_path / "one", given)["train_loss"], abs=1e-4
    )
    assert metrics["train_loss"][-1] < metrics["train_loss"][0]
    assert (metrics["curvatures"], metrics["replica_max_diff"]) == ([1], 0)


def test_a_checkpoint_holds_no_views_of_larger_buffers(tmp_path):
    train(tmp_path)
    content = saved(tmp_path)
    for tensors in (content["model"], content["best_model"], *content["moments"].values()):
        assert all(each.untyped_storage().nbytes() == each.nbytes for each in tensors.values())
