"""Two real Ray nodes with a link between them. `make test-nodes` runs these, as root and alone."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.two_nodes import DASHBOARD, HEAD, SECOND, hgnn_dist, obstacle, process_of, two_nodes
from hgnn_dist.runs.folder import RunFolder
from tests.launch.ray_head import autoscaling_config
from tests.samples import assert_same_weights, saved, steps_logged, wait_for, write_communities

ASKED = os.environ.get("HGNN_DIST_NODE_TESTS")
REASON = obstacle() if ASKED else "takes minutes, and needs root; run `make test-nodes`"
pytestmark = pytest.mark.skipif(bool(REASON), reason=str(REASON))

TWO = ["cluster.workers=2", "cluster.device=cpu", "output.pictures=false", "train.patience=0"]
TABLE = ["task=link_prediction", "model.inputs=table", "model.dim=8", "model.dropout=0.1"]
TABLE += ["data.sir.nodes=1500", "cluster.sharded=true", "train.batch_size=64", "train.epochs=8"]
SLOW = 2e6  # bytes a second
PLAIN_GLOO = f"""
import datetime, sys, torch.distributed as dist
wait = datetime.timedelta(seconds=20)
dist.init_process_group("gloo", "tcp://{HEAD}:29500", wait, 2, int(sys.argv[1]))
dist.barrier()
"""


def metrics_of(run):
    return json.loads((run / "metrics.json").read_text())


def train(cluster, name, *words):
    """Train from the head. Return the folder, and the bytes that each node has sent meanwhile."""
    run, before = cluster.shared / name, np.array(cluster.sent())
    done = cluster.head.run(hgnn_dist("train", *TWO, *words, f"output.dir={run}"))
    assert done.returncode == 0, done.stderr
    return run, cluster.sent() - before


@contextmanager
def training(cluster, name, *words):
    """Yield the folder of a run that goes on meanwhile, and its log. It must end well."""
    run, log = cluster.shared / name, cluster.shared / f"{name}.log"
    with log.open("w") as file:
        words = hgnn_dist("train", *TWO, *words, f"output.dir={run}")
        driver = cluster.head.start(words, stdout=file, stderr=file)
    try:
        yield run, log
        assert driver.wait(240) == 0
    finally:
        print(log.read_text())


def wait_for_a_checkpoint(run):
    before = RunFolder.at(run).checkpoints.numbers()
    wait_for(lambda: RunFolder.at(run).checkpoints.numbers() != before, seconds=120)


def actors(host, name):
    found = []
    for process in host.processes():
        with suppress(psutil.Error):
            found += [process] * (name in "".join(process.cmdline()[:1]))
    return found


def assert_as_if_unbroken(run, whole, restarts):
    assert_same_weights(run, whole)
    assert steps_logged(run) == steps_logged(whole)
    assert metrics_of(run)["test"] == metrics_of(whole)["test"]
    assert (metrics_of(run)["workers"], metrics_of(run)["restarts"]) == (2, restarts)


@pytest.fixture(scope="module")
def cluster():
    with two_nodes(start=False) as nodes:
        nodes.start_head(dashboard=True)
        nodes.start_second()
        yield nodes


@pytest.fixture(scope="module")
def whole(cluster):
    return train(cluster, "whole", *TABLE)[0]


@pytest.fixture
def slow_link(cluster):
    cluster.throttle(SLOW)
    yield
    cluster.throttle(None)


def test_gloo_left_to_itself_cannot_connect_these_hosts(cluster):
    """So every run below shows that the workers choose their interface."""
    with (log := cluster.shared / "gloo.log").open("a") as file:
        ranks = [
            host.start([sys.executable, "-c", PLAIN_GLOO, rank], stderr=file)
            for rank, host in enumerate([cluster.head, cluster.second])
        ]
    wait_for(lambda: any(it.poll() is not None for it in ranks), 0.1)
    for rank in ranks:
        with suppress(psutil.NoSuchProcess):
            process_of(rank).kill()
        assert rank.wait() != 0
    assert re.search(r"127\.0\.1\.1.*Connection refused", log.read_text())


def test_a_job_from_outside_sums_its_gradients_over_the_link(cluster):
    run, before = cluster.shared / "job", np.array(cluster.sent())
    words = ["data.sir.nodes=600", "model.dim=256", "train.batch_size=4", "train.epochs=1"]
    words = ["train", *TWO, *words, "model.kernels=reference", f"output.dir={run}"]
    done = cluster.client.run(hgnn_dist("submit", "--address", DASHBOARD, "--no-install", *words))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 on cpu, largest replica difference 0" in done.stdout
    gradients = metrics_of(run)["steps"] * sum(it.nbytes for it in saved(run)["model"].values())
    assert (cluster.sent() - before) / gradients == pytest.approx([1.15, 1.15], abs=0.15)


def test_doctor_measures_a_slow_link_and_names_the_host_without_the_cache(cluster, slow_link):
    words = hgnn_dist("doctor", *TWO, f"output.dir={cluster.shared}/runs")
    done = cluster.head.run(words, {"HGNN_DIST_CACHE": f"{cluster.local}/cache"})
    assert done.returncode == 1, done.stdout + done.stderr
    assert re.search(r"ok +workers +2 on (head, second|second, head)", done.stdout)
    assert re.search(r"ok +storage +the workers write to \S+/shared/runs\n", done.stdout)
    [failure] = re.findall("FAILED .*", done.stdout)
    assert re.search(r"see \S+/local/cache/stores \(worker \d on second\)", failure)
    speed = re.search(r"warning +all-reduce .* ([\d.]+) MB/s", done.stdout)[1]
    assert float(speed) * 1e6 == pytest.approx(SLOW, rel=0.3)


@pytest.mark.parametrize("key", ["HGNN_DIST_CACHE", "output.dir"])
def test_a_folder_that_is_not_shared_is_refused_before_any_data_is_read(cluster, key):
    folders = dict.fromkeys(["HGNN_DIST_CACHE", "output.dir"], cluster.shared / "unused")
    cache, run = (folders | {key: cluster.local / "own"}).values()
    words = hgnn_dist("train", *TWO, f"output.dir={run}/run")
    done = cluster.head.run(words, {"HGNN_DIST_CACHE": str(cache)})
    assert done.returncode == 2, done.stderr
    assert re.fullmatch(
        rf"hgnn-dist: error: .*/own\S* \(on {SECOND}\). Put {key} .*\n", done.stderr
    )
    written = [*cluster.shared.glob("unused/**/*"), *cluster.head.folder.glob("own/**/*")]
    assert list(filter(Path.is_file, written)) == []


def test_sharded_rows_cross_the_link_and_a_slow_one_only_delays_them(cluster, request):
    features = np.random.default_rng(0).normal(size=(900, 1024)).tolist()
    write_communities(cluster.shared / "wide", 900, features=features)
    words = [f"data.path={cluster.shared}/wide", "model.dim=2", "cluster.sharded=true"]
    words += ["cluster.halo_cache=0", "train.batch_size=64", "train.epochs=3"]
    fast, sent = train(cluster, "fast", *words)
    rows = sum(metrics_of(fast)["bytes_moved"])
    assert rows > 10e6
    assert rows < sent.sum() < 1.5 * rows
    request.getfixturevalue("slow_link")
    slow, _ = train(cluster, "slow", *words)
    assert_same_weights(slow, fast)
    assert metrics_of(slow)["restarts"] == 0
    seconds = [sum(metrics_of(it)["epoch_seconds"]) for it in (fast, slow)]
    assert seconds[0] < 0.7 * rows / 2 / SLOW < seconds[1]


def test_a_killed_node_is_replaced(cluster, whole):
    with training(cluster, "killed", *TABLE) as (run, _):
        wait_for_a_checkpoint(run)
        cluster.second.crash()
        cluster.start_second()
    assert_as_if_unbroken(run, whole, restarts=1)


@pytest.mark.parametrize("when", ["starting", "training"])
def test_a_run_is_tried_again_when_ray_trains_controller_is_killed(cluster, whole, when):
    """Its reservation outlives it, and would keep the next workers waiting for ever."""
    wait_for(lambda: not actors(cluster.head, "RayTrainWorker"))
    with training(cluster, f"uncontrolled-{when}", *TABLE) as (run, _):
        wait_for(lambda: actors(cluster.head, "RayTrainWorker"), 0.05, seconds=120)
        if when == "training":
            wait_for_a_checkpoint(run)
        [controller] = actors(cluster.head, "TrainController")
        controller.kill()
    assert_as_if_unbroken(run, whole, restarts=1)


def test_a_short_silence_of_the_link_is_sat_out_and_a_long_one_loses_the_node(cluster, whole):
    with training(cluster, "silenced", *TABLE) as (run, log):
        wait_for_a_checkpoint(run)
        with cluster.silenced():
            time.sleep(5)
        wait_for_a_checkpoint(run)
        with cluster.silenced():
            wait_for(lambda: "A worker was lost" in log.read_text(), 0.2, seconds=60)
            cluster.second.crash()
        cluster.start_second()
    assert re.search(r"Worker \d has not answered for 35 s", log.read_text())
    assert_as_if_unbroken(run, whole, restarts=1)


def test_a_node_that_stays_silent_is_given_up(cluster, whole):
    """The cluster is a node short afterwards, so this test is the last to run on it."""
    words = [*TABLE, "cluster.wait_seconds=0"]
    with ExitStack() as until_the_end, training(cluster, "alone", *words) as (run, log):
        wait_for_a_checkpoint(run)
        until_the_end.enter_context(cluster.silenced())
    assert "room for 1 of 2 workers" in log.read_text()
    assert (metrics_of(run)["workers"], metrics_of(run)["steps"]) == (1, metrics_of(whole)["steps"])


def test_no_host_has_tried_an_address_outside(cluster):
    for host in (cluster.head, cluster.second, cluster.client):
        assert "default" not in host.run(["ip", "route"]).stdout
        names, counts = Path(f"/proc/{host.pid}/net/snmp").read_text().splitlines()[:2]
        assert dict(zip(names.split(), counts.split(), strict=True))["OutNoRoutes"] == "0"


def test_the_autoscaler_adds_the_second_node_and_replaces_it(whole):
    with two_nodes(start=False) as cluster:
        (cloud := cluster.shared / "cloud").mkdir()
        tags = {"ray-node-type": "head", "ray-user-node-type": "ray.head.default"}
        (cloud / "head.json").write_text(json.dumps(tags))
        options = {"folder": str(cloud), "addresses": {"head": HEAD, "worker": SECOND}}
        config = autoscaling_config("FolderProvider", options, {"CPU": 1}, {"CPU": 1})
        (cluster.shared / "cluster.yaml").write_text(config)
        cluster.start_head(
            f"--autoscaling-config={cluster.shared}/cluster.yaml",
            RAY_enable_autoscaler_v2="1",
            RAY_CLOUD_INSTANCE_ID="head",
            RAY_NODE_TYPE_NAME="ray.head.default",
        )

        def supply():
            wait_for(lambda: len(list(cloud.glob("*.json"))) == 2, seconds=90)
            [host] = [it for it in cloud.glob("*.json") if it.stem != "head"]
            cluster.start_second(RAY_CLOUD_INSTANCE_ID=host.stem, RAY_NODE_TYPE_NAME="host")
            return host

        with training(cluster, "scaled", *TABLE) as (run, log):
            host = supply()
            wait_for_a_checkpoint(run)
            cluster.second.crash()
            host.unlink()
            supply()
        assert "Asking the cluster for 2 worker(s) on CPUs" in log.read_text()
        assert_as_if_unbroken(run, whole, restarts=1)


OWNER = """
import sys
import time
from benchmarks.two_nodes import two_nodes
with two_nodes(start=False) as cluster:
    cluster.second.configure("setsid sleep 600 >/dev/null 2>&1 &")
    print(cluster.shared.parent, flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_no_process_mount_or_link_is_left_behind(killed):
    def surroundings():
        return Path("/proc/self/mounts").read_text(), sorted(psutil.net_if_stats())

    before, pipes = surroundings(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    words, root = [sys.executable, "-c", OWNER], Path(__file__).parents[2]
    with subprocess.Popen(words, cwd=root, text=True, **pipes) as owner:
        folder = Path(owner.stdout.readline().strip())
        started = psutil.Process(owner.pid).children(recursive=True)
        assert "sleep" in [it.name() for it in started]
        assert surroundings() == before
        if killed:
            owner.kill()
    alive = psutil.wait_procs(started, timeout=5)[1]
    assert [it for it in alive if it.status() != psutil.STATUS_ZOMBIE] == []
    assert surroundings() == before
    assert folder.exists() == killed
    if killed:
        shutil.rmtree(folder)
