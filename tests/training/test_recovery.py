"""Kills, signals, damage and full disks, on real processes and files."""

import json
import pathlib
import pickle
import random
import resource
import shutil
import signal
import time
from contextlib import nullcontext

import psutil
import pytest
import torch

import hgnn_dist
from hgnn_dist import InputError, TrainingError
from hgnn_dist.config.released import PLAIN_MATCHING
from hgnn_dist.datasets.source import Source
from hgnn_dist.errors import Stopped, WorkersLost
from hgnn_dist.launch.restarts import run_with_restarts
from hgnn_dist.partitioning.cache import store_for
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.training.job import Job, run_job
from tests.ranks import FORK, Ranks
from tests.samples import (
    SMALL,
    after_step,
    assert_same_weights,
    claim,
    config_of,
    saved,
    slow,
    snapshot,
    steps_logged,
    train,
    train_on,
    trainer_of,
    wait_for,
)

RANDOM = {"model.dropout": 0.2, "sampler.fanouts": 2, "train.patience": 0}
TABLE = RANDOM | {"task": "link_prediction", "model.inputs": "table", "cluster.sharded": True}
RESUME = {"train.resume": True}
MATCHING = PLAIN_MATCHING | {
    "task": "subgraph_matching",
    "data.path": "synthetic",
    "data.synthetic.graphs": 20,
    "matching.steps_per_epoch": 12,
    "matching.eval_pairs": 60,
    "train.batch_size": 8,
    "train.epochs": 2,
}


def quietly(group, job):
    run_job(job, group, lambda news: None)


@pytest.mark.parametrize(("kills", "least_torn"), [(8, 1), pytest.param(20, 3, marks=slow)])
def test_kills_at_random_moments_change_nothing(ranks, tmp_path, kills, least_torn):
    given = TABLE | RESUME | {"train.epochs": 12, "train.batch_size": 32}
    whole = train_on(ranks, 2, tmp_path / "whole", given)
    config = config_of(SMALL | given | {"train.checkpoint_seconds": 0})
    run, store = RunFolder.at(tmp_path / "run"), store_for(Source(config.data), 2)
    files, rng, torn = tmp_path / "run/checkpoints", random.Random(0), 0
    for kill in range(kills):
        with claim(run, config, store):
            before, pool = run.checkpoints.numbers(), Ranks(2, tmp_path / f"rendezvous{kill}")
            pool.start(quietly, Job(config, store.path, run, run.begin()))
            wait_for(lambda: run.checkpoints.numbers() != before)  # noqa: B023
            time.sleep(rng.random() * 0.05)
            if kill % 2:
                wait_for(lambda: any(files.glob(".*.partial")), pause=0)
            rng.shuffle(pool.processes)
            pool.close()
            torn += len(list(files.iterdir())) % 3 > 0 or any(files.glob(".*.partial"))
    assert torn >= least_torn
    assert len(saved(tmp_path / "run")["history"]["train_loss"]) < 12

    broken = train_on(ranks, 2, tmp_path / "run", given)
    assert (broken["restarts"], broken["warnings"]) == (kills, [])
    for field in ("train_loss", "val_history", "test", "steps"):
        assert broken[field] == whole[field]
    assert_same_weights(tmp_path / "run", tmp_path / "whole")
    assert steps_logged(tmp_path / "run") == steps_logged(tmp_path / "whole")
    assert len(list(files.iterdir())) == 6  # two checkpoints of three files, and no debris


def stopped_by_the_last_worker(job, group, report):
    trainer = trainer_of(job, group, report)
    if group.rank == group.size - 1:
        after_step(trainer, 6, group.stop.set)
    with pytest.raises(Stopped):
        trainer.fit()
    group.stop.clear()


@pytest.mark.parametrize(("given", "step"), [(TABLE, 7), (MATCHING, 10)])
def test_one_workers_wish_to_stop_saves_within_the_epoch(ranks, tmp_path, given, step):
    whole = train_on(ranks, 2, tmp_path / "whole", given)
    train_on(ranks, 2, tmp_path / "run", given, stopped_by_the_last_worker)
    assert saved(tmp_path / "run")["history"]["steps"] == step
    assert saved(tmp_path / "run")["epoch"]["steps"] > 0
    assert train_on(ranks, 2, tmp_path / "run", given | RESUME)["test"] == whole["test"]
    assert_same_weights(tmp_path / "run", tmp_path / "whole")


LONG = RANDOM | {"train.epochs": 1, "train.batch_size": 1}


def train_until_interrupted(folder):
    with pytest.raises(KeyboardInterrupt):
        train(folder, LONG)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_first_and_a_second_run_is_kept_out(tmp_path, number):
    process = FORK.Process(target=train_until_interrupted, args=(tmp_path,))
    process.start()
    wait_for(lambda: any(tmp_path.glob("tensorboard/*")))
    trainer = psutil.Process(process.pid)
    trainer.suspend()
    with pytest.raises(InputError, match="is in use by a run that is still going"):
        train(tmp_path, LONG | RESUME)
    trainer.send_signal(number)
    trainer.resume()
    process.join()
    assert process.exitcode == 0
    assert 0 < saved(tmp_path)["epoch"]["steps"] < 360


def outlives_its_driver(job, group, report):
    if group.rank == 0:
        job.run.begin()
    with pytest.raises(TrainingError, match="taken over by another run"):
        run_job(job, group, report)


def test_workers_that_outlive_their_driver_cannot_save(ranks, tmp_path):
    train_on(ranks, 1, tmp_path, work=outlives_its_driver)
    assert not (tmp_path / "checkpoints").exists()


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return pathlib.Path.touch, (self.path,)


def spoil(file, damage):
    data, marker = file.read_bytes(), file.with_name("marker")
    if damage == "missing":
        file.unlink()
    elif damage == "code":
        torch.save(Payload(marker), file)
    else:
        middle = data.index(saved(file.parents[1])["model"]["encoder.input_scale"].numpy().data)
        flipped = data[:middle] + b"\xff" + data[middle + 1 :]
        ways = {"cut": data[:-100], "flipped": flipped, "pickle": pickle.dumps(Payload(marker))}
        file.write_bytes(ways[damage])


@pytest.fixture(scope="module")
def finished(ranks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train_on(ranks, 2, folder, TABLE)
    return folder


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *(("000003.pt", damage) for damage in ("cut", "flipped", "pickle", "code")),
        ("000003.table-1.pt", "code"),
        ("000003.table-0.pt", "missing"),
    ],
)
def test_a_damaged_checkpoint_falls_back_with_a_warning(ranks, finished, tmp_path, name, damage):
    run = shutil.copytree(finished, tmp_path / "run")
    spoil(run / "checkpoints" / name, damage)
    (warning,) = train_on(ranks, 2, run, TABLE | RESUME)["warnings"]
    assert name in warning
    assert warning.endswith("Using the checkpoint before it.")
    assert_same_weights(run, finished)
    assert steps_logged(run) == steps_logged(finished)
    assert RunFolder.at(run).checkpoints.numbers() == [4, 2]
    assert not (run / "checkpoints/marker").exists()


def test_a_run_with_no_whole_checkpoint_or_a_newer_one_is_left_as_it_is(tmp_path):
    train(tmp_path)
    for name in ("000002.pt", "000003.pt"):
        spoil(tmp_path / "checkpoints" / name, "code")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=r"000002\.pt is damaged.*No whole checkpoint is left"):
        train(tmp_path, RESUME)
    assert snapshot(tmp_path) == before
    torch.save({"format": "hgnn-dist checkpoint", "version": 2}, tmp_path / "checkpoints/000003.pt")
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        train(tmp_path, RESUME)


def train_with_little_room(folder, given, room):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    with pytest.raises(TrainingError, match="checkpoints saved so far are intact"):
        train(folder, given)


@pytest.mark.parametrize("room", [10_000, 40_000], ids=["for nothing", "for all but the table"])
def test_a_write_that_finds_no_room_loses_nothing(tmp_path, room):
    run, longer = tmp_path / "run", TABLE | RESUME | {"train.epochs": 4}
    train(tmp_path / "whole", longer)
    train(run, TABLE)
    before = snapshot(run / "checkpoints")
    process = FORK.Process(target=train_with_little_room, args=(run, longer, room))
    process.start()
    process.join()
    assert process.exitcode == 0
    assert snapshot(run / "checkpoints") == before
    hgnn_dist.train(None, {"output.dir": run, **RESUME}, progress=False)
    assert_same_weights(run, tmp_path / "whole")
    assert steps_logged(run) == steps_logged(tmp_path / "whole")
    assert json.loads((run / "metrics.json").read_text())["epochs"] == 4


@pytest.mark.parametrize(
    ("outcomes", "tries", "message"),
    [
        ("lost lost saved lost saved done", 6, None),
        ("lost lost lost done", 3, r"after 2 restart\(s\) that saved nothing"),
        ("lost wrong done", 2, "a mistake"),
    ],
)
def test_only_lost_workers_are_retried_and_not_for_ever(outcomes, tries, message):
    seen = []

    def attempt():
        seen.append(outcomes.split()[len(seen)])
        if seen[-1] != "done":
            raise TrainingError("a mistake") if seen[-1] == "wrong" else WorkersLost("gone")

    with pytest.raises(TrainingError, match=message) if message else nullcontext():
        run_with_restarts(attempt, lambda: seen.count("saved"), 2)
    assert len(seen) == tries
