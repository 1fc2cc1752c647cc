"""The command on a real Ray. Each start costs half a minute, so these tests are few and broad."""

import contextlib
import ipaddress
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch

from hgnn_dist.runs.folder import RunFolder
from tests.samples import (
    SMALL,
    curves,
    saved,
    slow,
    steps_logged,
    train,
    wait_for,
    write_communities,
)

PLUGINS = Path(__file__).parents[1] / "plugins"
EXACT = {"sampler.fanouts": -1, "train.batch_size": 10**6}


def start(folder, overrides, **environment):
    given = {**SMALL, **EXACT, "cluster.workers": 2, "cluster.device": "cpu", **overrides}
    words = [f"{key}={value}" for key, value in given.items()]
    folder.mkdir(exist_ok=True)
    return subprocess.Popen(
        [sys.executable, "-m", "hgnn_dist", "train", "output.dir=run", *words],
        cwd=folder,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    )


def finish(process):
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
        ),
    ],
)
def test_a_local_ray_trains_like_one_worker_stays_private_and_ends(tmp_path, device):
    process = start(tmp_path, {"cluster.device": device})
    children, peers, homes = set(), set(), set()
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(process.pid).children(recursive=True):
                children.add(child)
                peers |= {socket.raddr.ip for socket in child.net_connections() if socket.raddr}
                if child.name() == "raylet":
                    homes.add(child.environ().get("HOME"))
        time.sleep(1)
    status, out, err = finish(process)
    assert status == 0, err
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["train_loss"] == pytest.approx(
        train(tmp_path / "one", EXACT)["train_loss"], abs=1e-4
    )
    assert (metrics["workers"], metrics["replica_max_diff"], metrics["device"]) == (2, 0, device)
    assert metrics["kernels"] == ["numba" if device == "cpu" else "triton"] * 2
    assert len(curves(tmp_path / "run")["seconds/waiting"]) == 3
    assert out.startswith("run  ")
    assert "\x1b" not in out  # Ray colours its notices
    assert "Ray" not in out
    assert "step 3 of 3" in err
    assert peers
    assert all(map(is_loopback, peers))
    assert homes
    assert os.environ["HOME"] not in homes
    alive = psutil.wait_procs(children, timeout=30)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


TWO_NODES = """
import sys
from ray.cluster_utils import Cluster
cluster, node = Cluster(), {"num_cpus": 1, "num_gpus": 0, "object_store_memory": 2**27}
alert = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
cluster.add_node(include_dashboard=False, _system_config=alert, **node)
second = cluster.add_node(**node)
print(cluster.address, second.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


@pytest.fixture(scope="module")
def cluster():
    """The environment that joins a cluster of two nodes, and the second one's raylet."""
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
    with subprocess.Popen(
        [sys.executable, "-c", TWO_NODES],
        env={**os.environ, **token},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        address, raylet = process.stdout.readline().split()
        yield {**token, "RAY_ADDRESS": address}, psutil.Process(int(raylet))


@pytest.fixture
def head(cluster):
    return cluster[0]


@slow
def test_a_cluster_that_is_too_small_is_refused_with_both_numbers(head, tmp_path):
    status, _, err = finish(start(tmp_path, {"cluster.device": "cuda"}, **head))
    assert status == 2, err
    assert "needs 2 GPU(s), but the Ray cluster has 0" in err
    assert not (tmp_path / "run").exists()


def with_plugins(folder):
    """A PYTHONPATH on which a process in `folder` finds `my_package`, by a relative path."""
    paths = [os.path.relpath(PLUGINS, folder), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


@slow
def test_a_users_model_reaches_workers_that_do_not_have_it_on_their_path(head, tmp_path):
    given = {"model.name": "my_package:MyEncoder", "model.pool": "mean"}
    status, _, err = finish(start(tmp_path, given, **head, **with_plugins(tmp_path)))
    assert status == 0, err
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert (metrics["workers"], metrics["replica_max_diff"]) == (2, 0)
    assert any(".message." in name for name in saved(tmp_path / "run")["model"])


@slow
def test_a_sweeps_trials_find_the_data_the_cache_and_the_model_of_its_driver(head, tmp_path):
    (tmp_path / "sets").mkdir()
    write_communities(tmp_path / "sets/mine", 60)
    own = {"HGNN_DIST_DATA": "sets", "HGNN_DIST_CACHE": "cache", **with_plugins(tmp_path)}
    words = "sweep data.path=mine train.epochs=1 model.dim=4 --out sweep --seeds 1"
    words += " --compare model.name=my_package:MyEncoder"
    command = [sys.executable, "-m", "hgnn_dist", *words.split()]
    subprocess.run(command, cwd=tmp_path, env=os.environ | head | own, check=True)
    (record,) = tmp_path.glob("sweep/trials/*/run.json")
    assert json.loads(record.read_text())["data"]["store"].startswith(str(tmp_path / "cache"))


@slow
def test_a_workers_error_is_one_message_and_is_not_retried(head, tmp_path):
    status, out, err = finish(start(tmp_path, {"train.lr": 1e30}, **head))
    assert (status, out) == (1, "")
    assert err.splitlines()[-1].endswith("Try a lower train.lr.")
    assert "Traceback" not in err
    assert json.loads((tmp_path / "run/run.json").read_text())["starts"] == 1


@slow
def test_a_run_outlasts_a_lost_node_and_saves_on_ctrl_c(cluster, tmp_path):
    """The cluster is a node short afterwards, so this test comes last."""
    (head, raylet), run = cluster, tmp_path / "run"
    given = {"task": "link_prediction", "model.inputs": "table", "train.batch_size": 50}
    given |= {"train.patience": 0, "train.table_lr": 0.01, "train.lr": 0.001}
    patient = {"cluster.sharded": True, "cluster.wait_seconds": 0, "train.epochs": 10**6}
    process = start(tmp_path, given | patient, **head)
    numbers = RunFolder.at(run).checkpoints.numbers
    wait_for(lambda: numbers() or process.poll() is not None)
    for member in [raylet, *raylet.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            member.kill()
    wait_for(lambda: RunFolder.at(run).recorded("starts") == 2, seconds=60)
    before = numbers()
    wait_for(lambda: numbers() != before or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    status, out, err = finish(process)
    assert (status, out) == (1, ""), err
    assert "Starting Ray" not in err
    assert "room for 1 of 2 workers" in err
    assert f"Saved at step {saved(run)['history']['steps']}." in err
    assert "train.resume=true" in err
    assert err.endswith("hgnn-dist: interrupted.\n")

    given |= EXACT | {"train.batch_size": 50}
    given["train.epochs"] = len(saved(run)["history"]["train_loss"]) + 1
    broken = train(run, given | {"train.resume": True, "cluster.workers": 1})
    whole = train(tmp_path / "whole", given)
    assert broken["train_loss"] == pytest.approx(whole["train_loss"], abs=1e-3)
    assert broken["restarts"] == 2
    assert steps_logged(run) == steps_logged(tmp_path / "whole")
