"""`train.init_from`: what is carried over by name, on any workers, and what is refused."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.errors import Stopped
from hgnn_dist.runs import checkpoint
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.training.job import run_job
from tests.growing import before_and_new, frames, saved_as, train_on_frames
from tests.samples import assert_same_weights, saved, train, train_on

WHOLE = EDGES, NODES = frames()
BEFORE, NEW = before_and_new(WHOLE, 12)
# The new class sorts first and the rows are turned round, so that no position stays as it was.
GROWN = EDGES[::-1], NODES.assign(label=NODES.label.where(NODES.index < 228, "alder"))[::-1]
STILL = {"train.lr": 1e-12, "train.table_lr": 1e-12, "train.epochs": 1}
TYPED = {"task": "link_prediction", "model.decoder": "relations", "train.link_loss": "softmax"}
TYPED |= {"train.negatives": 8, "data.directed": True, "model.name": "poincare"}


def continued(run, earlier, graph=None, overrides=()):
    given = {"train.init_from": earlier, "output.dir": run, "output.pictures": False}
    return hgnn_dist.train(None, given | dict(overrides), graph=graph, progress=False)


def points(run):
    table = hgnn_dist.load(run).embed(space="tangent").to_pandas()
    return pd.DataFrame(np.stack(table.embedding), table.id)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    train(folder / "run", {"data.path": saved_as(folder / "g", BEFORE), "data.split_seed": 5})
    return folder / "run"


def test_a_run_that_does_not_move_answers_as_the_first_with_its_settings(first, tmp_path):
    continued(tmp_path / "run", first, WHOLE, STILL)
    found = hgnn_dist.load(tmp_path / "run").embed()["embedding"].to_pylist()
    expected = hgnn_dist.load(first, graph=WHOLE).embed()["embedding"].to_pylist()
    assert RunFolder.at(tmp_path / "run").saved_config().data.split_seed == 5
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("classifier", "keys"), [("linear", ["head.weight"]), ("hyperbolic", ["normals", "offsets"])]
)
def test_classes_are_matched_by_name(tmp_path, classifier, keys, caplog):
    train_on_frames(tmp_path / "first", BEFORE, {"model.classifier": classifier})
    continued(tmp_path / "run", tmp_path / "first", GROWN, STILL)
    old, new = (saved(tmp_path / it)["best_model"] for it in ("first", "run"))
    for key in keys:
        torch.testing.assert_close(new[key][1:], old[key])
    assert "lacks: alder" in caplog.text.replace("'", "")
    assert "flatter" not in caplog.text


def test_relations_and_points_are_matched_by_name_without_the_old_store(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    train_on_frames(tmp_path / "first", BEFORE[0], TYPED | {"train.rerank": True})
    before = points(tmp_path / "first")
    shutil.rmtree(tmp_path / "cache")
    more = pd.DataFrame({"src": ["leaf"] * 2, "dst": "n1", "label": "ate", "split": "train"})
    grown = pd.concat([more, EDGES[::-1]])
    continued(tmp_path / "run", tmp_path / "first", grown, STILL | {"train.rerank": False})
    after = points(tmp_path / "run")
    np.testing.assert_allclose(after.loc[before.index], before, atol=1e-5)
    assert (
        np.linalg.norm(after.loc["leaf"] - before.loc["n1"])
        < 0.2
        < np.linalg.norm(before.loc["n1"])
    )
    old, new = (saved(tmp_path / it)["best_model"] for it in ("first", "run"))
    for key in ("moves.angles", "moves.shifts", "moves.raw_curvatures", "log_rates"):
        torch.testing.assert_close(new[key][[0, 1, 4, 5, 6, 7]], old[key])


def test_a_table_without_names_is_matched_through_its_store(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    first, settings = tmp_path / "first", {"task": "link_prediction", "model.name": "poincare"}
    train_on_frames(first, BEFORE[0], settings)
    files = RunFolder.at(first).checkpoints
    shard = files.shard(files.numbers()[0], 0)
    checkpoint.save(
        shard, {key: it for key, it in checkpoint.load(shard).items() if key != "names"}
    )
    continued(tmp_path / "run", first, GROWN[0], STILL)
    before = points(first)
    np.testing.assert_allclose(points(tmp_path / "run").loc[before.index], before, atol=1e-5)
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(InputError, match="only its store"):
        continued(tmp_path / "refused", first, GROWN[0])


def test_a_matching_model_keeps_each_labels_weights(tmp_path, caplog):
    settings = {"task": "subgraph_matching", "matching.steps_per_epoch": 1, "train.epochs": 1}
    settings |= PLAIN_MATCHING
    train_on_frames(
        tmp_path / "first", BEFORE, settings | {"matching.eval_pairs": 6, "train.batch_size": 6}
    )
    grown = GROWN[0].assign(label=GROWN[0].label.where(GROWN[0].index > 9, "ate")), GROWN[1]
    continued(tmp_path / "run", tmp_path / "first", grown, STILL)
    old, new = (saved(tmp_path / it)["best_model"] for it in ("first", "run"))
    labels, gates = "encoder.nodes.inputs.label.weight", "encoder.nodes.gates"
    torch.testing.assert_close(new[labels][1:], old[labels])
    torch.testing.assert_close(new[gates][:, [0, 2, 3]], old[gates])
    assert "may have been trained on what is now held out" in caplog.text


def test_a_frozen_encoder_continues_its_link_phase(tmp_path):
    settings = {"model.name": "poincare", "train.pretrain_epochs": 2, "train.freeze_encoder": True}
    train_on_frames(tmp_path / "first", BEFORE, settings)
    continued(tmp_path / "run", tmp_path / "first", GROWN, STILL)
    before = points(tmp_path / "first")
    np.testing.assert_allclose(points(tmp_path / "run").loc[before.index], before, atol=1e-5)


def test_an_encoder_that_labels_have_tuned_gets_no_second_link_phase(tmp_path):
    train_on_frames(
        tmp_path / "first", BEFORE, {"train.pretrain_epochs": 1, "data.reconstruct": True}
    )
    continued(tmp_path / "run", tmp_path / "first", WHOLE, STILL)
    assert not (tmp_path / "run/pretraining").exists()


def test_another_task_takes_the_encoder(tmp_path):
    train_on_frames(tmp_path / "first", BEFORE, {"task": "link_prediction", "model.name": "sage"})
    continued(tmp_path / "run", tmp_path / "first", WHOLE, STILL | {"task": "node_classification"})
    old, new = (saved(tmp_path / it)["best_model"] for it in ("first", "run"))
    key = "encoder.convolutions.1.weight"
    torch.testing.assert_close(new[key], old[key])


def test_a_regression_keeps_its_head(tmp_path):
    nodes = NODES.assign(label=NODES.index % 3 + np.sin(NODES.index) / 5)
    train_on_frames(tmp_path / "first", (BEFORE[0], nodes[:-12]), {"task": "node_regression"})
    continued(tmp_path / "run", tmp_path / "first", (EDGES, nodes), STILL)
    old, new = (saved(tmp_path / it)["best_model"]["head.weight"] for it in ("first", "run"))
    assert old.any()
    torch.testing.assert_close(new, old)


def test_by_default_it_takes_a_quarter_of_the_steps(tmp_path):
    given = {"output.dir": tmp_path / "first", "model.dim": 8, "output.pictures": False}
    fresh = hgnn_dist.train(None, given | {"train.batch_size": 4}, graph=WHOLE, progress=False)
    assert (
        fresh["steps"] / 6
        < continued(tmp_path / "run", tmp_path / "first", WHOLE)["steps"]
        <= fresh["steps"] / 4
    )


def test_what_the_first_run_was_trained_on_is_counted_if_it_is_now_held_out(
    first, tmp_path, caplog
):
    marked = NODES.assign(split=np.where(NODES.index < 228, "test", ["train", "val"] * 120))
    continued(tmp_path / "run", first, (EDGES, marked), STILL)
    trained = hgnn_dist.partition(BEFORE, 1, tmp_path / "store", {"data.split_seed": 5})
    assert f"trained on {trained['training_nodes'][0]} of the held-out nodes" in caplog.text


def started_from(earlier, job, group, report):
    run_job(job._replace(earlier=RunFolder.at(earlier)), group, report)


def stopped_at_once(earlier, job, group, report):
    group.stop.set()
    try:
        with pytest.raises(Stopped):
            started_from(earlier, job, group, report)
    finally:
        group.stop.clear()


def test_workers_agree_and_a_stopped_run_resumes_without_the_first(ranks, tmp_path):
    first, table = tmp_path / "first", {"model.inputs": "table", "sampler.fanouts": -1}
    train_on(ranks, 2, first, table | {"data.path": saved_as(tmp_path / "g", BEFORE)})
    given = table | {"data.path": saved_as(tmp_path / "grown", GROWN), "train.init_from": first}
    one = train(tmp_path / "one", given)
    sharded = given | {"cluster.sharded": True}
    two = train_on(ranks, 2, tmp_path / "two", sharded, partial(started_from, first))
    assert two["train_loss"] == pytest.approx(one["train_loss"], rel=1e-4)
    train_on(ranks, 1, tmp_path / "stopped", given, partial(stopped_at_once, first))
    for name in ("early", "late"):
        shutil.copytree(tmp_path / "stopped", tmp_path / name)
    shutil.rmtree(tmp_path / "early/checkpoints")  # as if killed before it had saved
    for name in ("early", "late"):
        resume = {"train.resume": True, "output.dir": tmp_path / name}
        assert hgnn_dist.train(None, resume, progress=False)["train_loss"] == one["train_loss"]
        assert_same_weights(tmp_path / name, tmp_path / "one")
        shutil.rmtree(first, ignore_errors=True)


@pytest.mark.parametrize(
    ("overrides", "graph", "message"),
    [
        ({"train.init_from": "absent"}, None, "train.init_from: .*absent is not a run folder"),
        ({"model.dim": 16}, None, "are for model.dim=8, and not for model.dim=16"),
        ({"model.name": "gcn"}, None, "it has model.name=hgcn"),
        ({"task": "hierarchy"}, None, "constructed from its edges"),
        ({"task": "subgraph_matching"}, None, "is none for task=subgraph_matching"),
        ({}, (EDGES, NODES.assign(features=[[1.0, 2.0]] * 240)), "feature|lists of 2"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_folder_is_made(
    first, tmp_path, overrides, graph, message
):
    with pytest.raises(InputError, match=message):
        continued(tmp_path / "run", first, graph, overrides)
    assert not (tmp_path / "run").exists()
