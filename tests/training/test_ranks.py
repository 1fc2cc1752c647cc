"""The trainer on several real gloo ranks."""

import networkx as nx
import pytest
import torch

from hgnn_dist.distributed.group import Group
from tests.samples import (
    after_step,
    assert_same_weights,
    run_to_the_end,
    saved,
    train,
    train_on,
    trainer_of,
    write_graph,
)

BOTH_TASKS = pytest.mark.parametrize("task", ["node_classification", "link_prediction"])


@BOTH_TASKS
@pytest.mark.parametrize(("workers", "batch"), [(2, 10**6), (2, 100), (4, 100)])
def test_any_number_of_workers_gives_the_losses_of_one(ranks, tmp_path, task, workers, batch):
    given = {"task": task, "sampler.fanouts": -1, "train.batch_size": batch, "train.epochs": 5}
    one = train(tmp_path / "one", given)
    many = train_on(ranks, workers, tmp_path / "many", given)
    assert many["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    # Rounding can move a K whose gradient is zero by lr * 1e-6 / eps = 1e-4. A full step is 1e-2.
    assert many["curvatures"] == pytest.approx(one["curvatures"], abs=1e-3)
    assert many["val_history"] == pytest.approx(one["val_history"], abs=1e-2)
    assert many["train_loss"][-1] < many["train_loss"][0]
    assert (many["workers"], many["replica_max_diff"]) == (workers, 0)


@BOTH_TASKS
def test_resuming_repeats_an_unbroken_run_bit_for_bit(ranks, tmp_path, task):
    given = {"task": task, "model.dropout": 0.3, "sampler.fanouts": 2}
    whole = train_on(ranks, 2, tmp_path / "whole", {**given, "train.epochs": 4})
    train_on(ranks, 2, tmp_path / "parts", {**given, "train.epochs": 2})
    parts = train_on(ranks, 2, tmp_path / "parts", {**given, "train.epochs": 4, "train.resume": 1})
    assert parts["train_loss"] == whole["train_loss"]
    assert (whole["restarts"], parts["restarts"], parts["replica_max_diff"]) == (0, 1, 0)
    assert_same_weights(tmp_path / "whole", tmp_path / "parts")
    assert saved(tmp_path / "whole")["model"]["encoder.convolutions.0.bias"].abs().max() > 0


def test_a_run_resumes_at_another_worker_count(ranks, tmp_path):
    whole = train(tmp_path / "whole", {"sampler.fanouts": -1, "train.epochs": 4})
    train_on(ranks, 2, tmp_path / "parts", {"sampler.fanouts": -1, "train.epochs": 2})
    parts = train(tmp_path / "parts", {"train.epochs": 4, "train.resume": True})
    assert parts["train_loss"] == pytest.approx(whole["train_loss"], abs=1e-4)


def test_workers_without_training_or_validation_nodes(ranks, tmp_path):
    split = ["train", "train", "val", "test"] + [None] * 36
    write_graph(tmp_path / "g", nx.path_graph(40), label=[0, 1] * 20, split=split)
    given = {"data.path": tmp_path / "g", "train.batch_size": 1}
    one, four = train(tmp_path / "one", given), train_on(ranks, 4, tmp_path / "four", given)
    assert four["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    assert (four["val"], four["test"], four["steps"]) == (one["val"], one["test"], 6)


@pytest.mark.parametrize("given", [{}, {"model.kernels": "reference", "cluster.sharded": True}])
def test_a_worker_with_no_node_at_all(ranks, tmp_path, given):
    write_graph(tmp_path / "g", nx.star_graph(4), label=[0, 1, 0, 1, 0])
    given = given | {"data.path": tmp_path / "g", "data.partitioner": "metis"}
    one, four = train(tmp_path / "one", given), train_on(ranks, 4, tmp_path / "four", given)
    assert four["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)


def with_one_bad_gradient(job, group, report):
    trainer = trainer_of(job, group, report)
    if group.rank == 1:
        trainer.model.head.weight.register_hook(
            lambda grad: grad * torch.nan if trainer.history.steps == 4 else grad
        )
    run_to_the_end(trainer)


def test_all_ranks_skip_a_step_that_one_finds_not_finite(ranks, tmp_path):
    metrics = train_on(ranks, 2, tmp_path, work=with_one_bad_gradient)
    assert (metrics["steps"], metrics["skipped_steps"], metrics["replica_max_diff"]) == (9, 1, 0)
    assert metrics["warnings"] == ["Step 5 was not finite, so all workers skipped it."]
    moments = saved(tmp_path)["moments"]
    assert {state["steps"].item() for state in moments.values()} == {8}
    assert all(state["exp_avg"].isfinite().all() for state in moments.values())


def test_no_batch_is_begun_after_an_error_in_the_background(tmp_path):
    """Its exchanges would not be those that the other workers expect."""
    calls = []

    def failing(steps):
        calls.append(steps)
        raise MemoryError

    def work(job, group, report):
        objective = trainer_of(job, group, report).objective
        objective.batches_per_call, objective._prefetch.depth = 1, 2
        objective.local_batches = failing
        with pytest.raises(MemoryError):
            list(objective.batches(0))

    train_on(lambda _, function, *args: [function(Group(), *args)], 1, tmp_path, work=work)
    assert len(calls) == 1


def with_a_drifting_moment(job, group, report):
    trainer = trainer_of(job, group, report)

    def drift():
        trainer.replica.optimizer.moments["encoder.convolutions.0.bias"]["exp_avg_sq"] += 0.25

    if group.rank == 1:
        after_step(trainer, 3, drift)  # the first epoch's last
    run_to_the_end(trainer)


def test_a_difference_between_replicas_is_measured_and_mended(ranks, tmp_path):
    metrics = train_on(ranks, 2, tmp_path, work=with_a_drifting_moment)
    assert metrics["replica_max_diff"] == pytest.approx(0.25)
    assert len(metrics["warnings"]) == 1
