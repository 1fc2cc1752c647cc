"""Partitioning by buckets on a real Ray."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from hgnn_dist.partitioning.buckets import build
from hgnn_dist.store.store import Store
from tests.launch.ray_head import free_ports, running_head
from tests.partitioning.parquet_graphs import BUCKET, NODES, arcs, stored, write
from tests.samples import slow, wait_for

pytestmark = slow

COMMAND = f"""
import sys
from hgnn_dist.cli.commands import run
from hgnn_dist.partitioning.buckets import build

build.BUCKET = {BUCKET}
sys.exit(run(sys.argv[1:]))
"""


@pytest.fixture
def source(tmp_path):
    nodes = {"id": range(NODES), "label": [it % 3 for it in range(NODES)]}
    return write(tmp_path / "g", dict(zip(("src", "dst"), arcs().T, strict=True)), nodes)


def start(*words, env=None):
    words = [*map(str, words), "data.partitioner=buckets", "cluster.workers=2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([sys.executable, "-c", COMMAND, *words], env=env, **pipes)


def kill_a_task(driver):
    for process in driver.children(recursive=True):
        with suppress(psutil.Error):
            if "".join(process.cmdline()).startswith("ray::run"):
                process.kill()
                return True
    return False


def test_a_run_survives_a_lost_task_and_gets_the_store_of_one_process(
    tmp_path, source, monkeypatch
):
    given = f"data.path={source}", f"output.dir={tmp_path / 'run'}", "cluster.device=cpu"
    driver = start("train", *given, "train.epochs=1", "output.pictures=false")
    wait_for(lambda: kill_a_task(driver))
    _, err = driver.communicate(timeout=300)
    assert (driver.returncode, err.count("Starting Ray")) == (0, 1), err
    monkeypatch.setattr(build, "BUCKET", BUCKET)
    on_ray = Store(Path(json.loads((tmp_path / "run/run.json").read_text())["data"]["store"]))
    assert on_ray.manifest == stored(source, tmp_path / "here", parts=2).manifest


def test_sigterm_leaves_no_file(tmp_path, source):
    driver = start("partition", source, "--parts", 2, "--out", tmp_path / "store")
    wait_for(lambda: sum(len(list(it.iterdir())) for it in tmp_path.glob(".store.*/scratch")) > 20)
    driver.send_signal(signal.SIGTERM)
    out, err = driver.communicate(timeout=60)
    assert (driver.returncode, out, err.splitlines()[-1]) == (1, "", "hgnn-dist: interrupted.")
    assert list(tmp_path.iterdir()) == [source]


def test_a_tasks_error_is_one_message(tmp_path):
    source = write(tmp_path / "g", {"src": [1, 2, 3], "dst": [2, 3, 4]}, {"id": [1, 2, 3]})
    driver = start("partition", source, "--parts", 2, "--out", tmp_path / "store")
    _, err = driver.communicate(timeout=300)
    assert (driver.returncode, "Traceback" in err) == (2, False)
    assert "edges.parquet, row 3: dst 4 is not a node of nodes.parquet" in err
    assert list(tmp_path.iterdir()) == [source]


def test_a_submitted_job_partitions_on_its_cluster(tmp_path, source):
    token, (port, dashboard, agent) = secrets.token_hex(16), free_ports(3)
    ports = f"--port {port} --dashboard-port {dashboard} --dashboard-agent-listen-port {agent}"
    submit = ["submit", "--address", f"http://127.0.0.1:{dashboard}", "--no-install", "--"]
    with running_head(f"--num-cpus 2 {ports}", {"RAY_AUTH_TOKEN": token, "PYTHONPATH": ""}):
        words = "partition", source, "--parts", 2, "--out", tmp_path / "store"
        driver = start(*submit, *words, env=os.environ | {"RAY_AUTH_TOKEN": token})
        out, err = driver.communicate(timeout=300)
    assert (driver.returncode, "Starting Ray" in out + err) == (0, False), out + err
    assert Store(tmp_path / "store").manifest == stored(source, tmp_path / "here", parts=2).manifest
