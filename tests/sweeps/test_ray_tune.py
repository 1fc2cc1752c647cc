"""Sweeps on a real Ray Tune."""

import contextlib
import json
import logging
import os
import shlex
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

import hgnn_dist
from hgnn_dist import launch
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.launch.pool import shared_pool
from tests.samples import SMALL, assert_same_weights, slow, train, wait_for

BASE = {**SMALL, "cluster.device": "cpu"}


def raylets():
    found = set()
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if child.name() == "raylet":
                found.add(child.pid)
    return found


def test_trials_equal_plain_runs_and_a_wider_sweep_adds_to_them_on_the_same_ray(
    tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    train(tmp_path / "plain", {"train.lr": 0.03, "train.seed": 1})

    def sweep(rates, seeds):
        given = {"grid": {"train.lr": rates}, "seeds": seeds, "parallel": 1, "progress": False}
        return hgnn_dist.sweep(None, BASE, out="sweep", **given)

    with shared_pool():
        first, started = sweep([1e30, 0.03], 2), raylets()
        second = sweep([1e30, 0.03, 0.03 + 1e-12], 3)
        assert len(started) == 1
        assert raylets() == started
    assert not sys.modules["ray"].is_initialized()
    assert capfd.readouterr().out == ""
    assert [(it["ran"], it["trials"], it["failed"]) for it in (first, second)] == [
        (3, 3, 1),
        (2, 5, 1),
    ]
    (row,) = second["rows"]
    assert (row["chosen"], row["n"]) == ({"train.lr": 0.03}, 3)
    assert_same_weights(row["runs"][1]["run_dir"], tmp_path / "plain")


@slow
def test_a_process_is_reused_or_replaced_and_an_error_lets_the_other_trials_save(tmp_path):
    def note_process():
        # If this ended sooner, Tune would give its process to the trial that is still starting.
        while not (tmp_path / "started").exists():
            time.sleep(0.1)
        with (tmp_path / "pids").open("a") as file:
            print(os.getpid(), file=file)

    def save_when_interrupted():
        try:
            (tmp_path / "started").touch()
            while True:
                time.sleep(0.1)
        finally:
            time.sleep(1)
            (tmp_path / "saved").touch()

    def refuse():
        while not (tmp_path / "started").exists():
            time.sleep(0.1)
        raise hgnn_dist.InputError("bad input")

    cluster, ended = ClusterConfig(device="cpu"), []
    with shared_pool() as pool:
        trials = [save_when_interrupted, note_process, note_process, partial(os._exit, 1), refuse]
        with pytest.raises(hgnn_dist.InputError, match="bad input"):
            pool.run(cluster, 2, trials, lambda *end: ended.append(end))
    assert ended == [(1, False), (2, False), (3, True)]
    assert (tmp_path / "saved").exists()
    assert len(set((tmp_path / "pids").read_text().split())) == 1


def start(folder, words):
    return subprocess.Popen(
        [sys.executable, "-m", "hgnn_dist", *words],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


@slow
def test_ctrl_c_saves_and_the_printed_command_continues(tmp_path):
    longer = {"train.epochs": 150, "train.patience": 0}
    words = [f"{key}={value}" for key, value in (BASE | longer).items()]
    process = start(tmp_path, ["sweep", *words, "--out", "sweep", "--seeds", "1", "--json"])
    wait_for(lambda: any(tmp_path.glob("sweep/trials/*/checkpoints/*.pt")), 0.05)
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    out, err = process.communicate(timeout=120)
    assert (process.returncode, out, "Traceback" in err) == (1, "", False), err
    assert psutil.wait_procs(children, 30)[1] == []

    command = err.partition("To continue: hgnn-dist ")[2].splitlines()[0]
    out, err = start(tmp_path, shlex.split(command)).communicate(timeout=300)
    (run,) = json.loads(out)["rows"][0]["runs"]
    (metrics,) = tmp_path.glob("sweep/trials/*/metrics.json")
    assert json.loads(metrics.read_text())["restarts"] == 1
    train(tmp_path / "plain", longer)
    assert_same_weights(run["run_dir"], tmp_path / "plain")


@slow
def test_trials_may_have_several_workers(tmp_path):
    given = BASE | {"cluster.workers": 2}
    (row,) = hgnn_dist.sweep(None, given, out=tmp_path, seeds=2, progress=False)["rows"]
    assert row["n"] == 2, row["runs"]
    files = tmp_path.glob("trials/*/metrics.json")
    assert [json.loads(file.read_text())["workers"] for file in files] == [2, 2]


@slow
def test_the_workers_of_a_killed_trial_make_room_for_the_next(tmp_path):
    cluster, ended = ClusterConfig(device="cpu", workers=2), []

    def trial(killed):
        own = os.getpid()

        def work(group, send):
            if killed:
                os.kill(own, signal.SIGKILL)
                time.sleep(60)
            (tmp_path / str(group.rank)).touch()

        with launch.connect(cluster) as workers:
            workers.run(work, print)

    with shared_pool() as pool:
        trials = [partial(trial, True), partial(trial, False)]
        pool.run(cluster, 1, trials, lambda *end: ended.append(end))
    assert ended == [(0, True), (1, False)]
    assert sorted(it.name for it in tmp_path.iterdir()) == ["0", "1"]


@slow
def test_all_workers_may_be_one_and_the_trials_warnings_arrive_once(tmp_path, caplog):
    def warn():
        logging.getLogger("hgnn_dist.kernels.gpu.choice").warning("no Triton")

    given = BASE | {"cluster.workers": "all"}
    with shared_pool() as pool:
        found = hgnn_dist.sweep(None, given, out=tmp_path, seeds=1, parallel=1, progress=False)
        pool.run(ClusterConfig(device="cpu"), 1, [warn, warn], lambda *end: None)
    assert found["rows"][0]["n"] == 1
    assert caplog.messages.count("no Triton") == 1
