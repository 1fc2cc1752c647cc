from pathlib import Path

import pytest
import torch

from hgnn_dist import InputError, launch
from hgnn_dist.config import settings
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.launch import resources
from hgnn_dist.launch.resources import Capacity, Plan, plan

CONFIGS = sorted(Path(__file__).parents[2].glob("configs/*.yaml"))


@pytest.mark.parametrize(
    ("asked", "capacity", "threads", "want"),
    [
        ({"workers": 4}, Capacity(32, 8, True), "", Plan(4, True, 8, 8)),
        ({"workers": 4, "device": "cpu"}, Capacity(32, 2, True), "3", Plan(4, False, 3, 3)),
        ({"workers": 4}, Capacity(2, 0, True), "", Plan(4, False, 1, 1)),
        ({"workers": 2}, Capacity(64, 0, False), "", Plan(2, False, 1, 1)),
        ({"workers": "all"}, Capacity(32, 8, True), "", Plan(8, True, 4, 4)),
        ({"workers": "all"}, Capacity(2, 0, True), "", Plan(1, False, 2, 2)),
        ({"workers": "all"}, Capacity(640, 16, False), "", Plan(16, True, 1, 1)),
        ({"workers": 64}, Capacity(640, 80, False), "", Plan(64, True, 1, 1)),
        ({"workers": 2}, Capacity(4, 2, False), "8", Plan(2, True, 8, 2)),
    ],
)
def test_each_worker_gets_a_gpu_if_there_are_any_and_its_threads(
    monkeypatch, asked, capacity, threads, want
):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert plan(ClusterConfig(**asked), capacity) == want


def test_too_few_gpus_is_an_error_and_not_a_quiet_switch_to_the_cpu():
    with pytest.raises(InputError, match=r"needs 8 GPU\(s\), but the Ray cluster has 4"):
        plan(ClusterConfig(workers=8), Capacity(64, 4, False))


@pytest.mark.parametrize("gpus", [0, 1, 2])
def test_every_shipped_config_fits_a_small_machine(gpus):
    for file in CONFIGS:
        cluster = settings.build(settings.read_file(file)).cluster
        assert plan(cluster, Capacity(2, gpus, True)).workers == cluster.workers


def in_container(monkeypatch, folder, files):
    """Make this a machine of 64 cores, with these files in its cgroup."""
    monkeypatch.setattr("psutil.Process.cpu_affinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(resources, "CGROUP", folder)
    (folder / "cpu").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text + "\n")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "400000 100000"}, 4),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu.max": "9900000 100000"}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "125000", "cpu/cpu.cfs_period_us": "50000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_limits_the_cores(monkeypatch, tmp_path, files, cores):
    in_container(monkeypatch, tmp_path, files)
    assert resources.local_capacity().cpus == cores


@pytest.mark.parametrize(("variable", "threads"), [("", 1), ("2", 2)])
def test_a_lone_worker_keeps_to_the_quota_unless_told(monkeypatch, tmp_path, variable, threads):
    in_container(monkeypatch, tmp_path, {"cpu.max": "100000 100000"})
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    before, seen = torch.get_num_threads(), []
    torch.set_num_threads(2)
    try:
        with launch.connect(ClusterConfig(device="cpu")) as workers:
            workers.run(lambda group, send: send(torch.get_num_threads()), seen.append)
        assert (seen, torch.get_num_threads()) == ([threads], 2)
    finally:
        torch.set_num_threads(before)
