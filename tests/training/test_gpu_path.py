"""How the trainer runs on a GPU. What does not need one is run on the CPU too."""

import time
from functools import partial

import pytest
import torch

from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.distributed.group import Group
from hgnn_dist.errors import Stopped
from hgnn_dist.sampling.prefetcher import Prefetcher
from hgnn_dist.training.meter import Meter
from tests.samples import (
    assert_same_weights,
    curves,
    run_to_the_end,
    saved,
    train,
    train_on,
    trainer_of,
)

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]


def with_late_results(job, group, report):
    trainer = trainer_of(job, group, report)
    trainer.lag = 1
    run_to_the_end(trainer)


def test_reading_results_late_as_on_a_gpu_changes_nothing(ranks, tmp_path):
    given = {"train.batch_size": 32, "train.checkpoint_seconds": 0}
    prompt = train_on(ranks, 2, tmp_path / "prompt", given)
    late = train_on(ranks, 2, tmp_path / "late", given, with_late_results)
    assert late["train_loss"] == prompt["train_loss"]
    assert_same_weights(tmp_path / "late", tmp_path / "prompt")
    losses = [curves(tmp_path / run)["train/step_loss"] for run in ("late", "prompt")]
    assert losses[0] == losses[1]


@NO_GPU
@pytest.mark.parametrize("task", ["node_classification", "link_prediction"])
def test_a_step_does_not_wait_for_the_gpu(tmp_path, task):
    def strictly(job, group, report):
        trainer = trainer_of(job, group, report)
        trainer.warm_up()
        batch, *_ = trainer.objective.batches(0)
        torch.cuda.set_sync_debug_mode("error")
        try:
            trainer.step(batch, Meter(trainer.objective.graph, []))
        finally:
            torch.cuda.set_sync_debug_mode("default")
        trainer.collect_results(0)
        assert trainer.epoch.loss > 0

    def here(size, function, *arguments):
        return [function(Group(device=torch.device("cuda:0")), *arguments)]

    train_on(here, 1, tmp_path, {"task": task}, strictly)


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_products_stay_near_float32(tmp_path, device):
    given = {"cluster.device": device, "sampler.fanouts": -1}
    full, low = (train(tmp_path / str(on), given | {"model.bfloat16": on}) for on in (False, True))
    assert low["train_loss"] != full["train_loss"]
    assert low["train_loss"] == pytest.approx(full["train_loss"], abs=0.01)


def stopped_with_late_results(job, group, report):
    group.stop.set()
    with pytest.raises(Stopped, match="step 1"):
        with_late_results(job, group, report)
    group.stop.clear()


def test_a_request_to_stop_is_met_even_in_epochs_of_one_step(ranks, tmp_path):
    train_on(ranks, 2, tmp_path, {"train.batch_size": 10**6}, stopped_with_late_results)
    assert saved(tmp_path)["history"]["steps"] == 1


def prefetching(pause, job, group, report):
    """As on a GPU, where a thread makes the batches. `pause` slows that thread down."""
    trainer = trainer_of(job, group, report)
    objective, trainer.lag = trainer.objective, 1
    objective.use_prefetcher(Prefetcher(group.device, True))
    stage_after = objective.curriculum.stage_after

    def slowly(step):
        time.sleep(pause)
        return stage_after(step)

    objective.curriculum.stage_after = slowly
    run_to_the_end(trainer)


def test_prefetched_matching_batches_do_not_depend_on_timing(ranks, tmp_path):
    given = {"task": "subgraph_matching", "data.path": "synthetic", "data.synthetic.graphs": 20}
    given |= {"matching.steps_per_epoch": 60, "matching.eval_pairs": 60, "train.batch_size": 4}
    given |= PLAIN_MATCHING
    quick, slow = (
        train_on(ranks, 2, tmp_path / str(pause), given, partial(prefetching, pause))
        for pause in (0, 0.05)
    )
    assert quick["train_loss"] == slow["train_loss"]
    assert len(saved(tmp_path / "0")["task"]["history"]) > 5  # stages did change meanwhile
