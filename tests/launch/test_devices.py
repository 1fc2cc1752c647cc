"""A GPU that is counted, but on which CUDA does not start."""

import warnings

import pytest
import torch

from hgnn_dist import InputError, launch
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.launch import devices
from hgnn_dist.launch.pool import Pool

REASON = "The NVIDIA driver on your system is too old (found version 12020)"


@pytest.fixture
def old_driver(monkeypatch):
    def is_available():
        warnings.warn(f"{REASON}. (Triggered internally at CUDAFunctions.cpp:119.)", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", is_available)


def device_for(**keys):
    seen = []
    with launch.connect(ClusterConfig(**keys)) as workers:
        workers.run(lambda group, send: send(group.device.type), seen.append)
    return seen[0]


def test_cuda_is_refused_with_the_reason(old_driver):
    for ask in (device_for, lambda **keys: Pool().check(ClusterConfig(**keys), None)):
        with pytest.raises(InputError, match=r"too old \(found version 12020\)\. Install"):
            ask(device="cuda")


@pytest.mark.parametrize("workers", [1, "all"])
def test_auto_warns_and_takes_the_cpu(old_driver, caplog, workers):
    assert device_for(workers=workers) == "cpu"
    assert caplog.messages == [f"A GPU cannot be used, so the work is done on the CPU: {REASON}."]


def test_asking_for_every_gpu_on_the_cpu_is_pointed_out(old_driver, caplog):
    assert (device_for(device="cpu"), caplog.messages) == ("cpu", [])
    device_for(device="cpu", workers="all")
    assert "takes no GPU" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_kernel_is_tried_only_on_a_named_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.gpu_fault() is None
    assert devices.gpu_fault(0)


def test_under_torchrun_too(old_driver, monkeypatch):
    ranks = {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1", "LOCAL_WORLD_SIZE": "1"}
    master = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "TORCHELASTIC_RUN_ID": "test"}
    for name, value in (ranks | master).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match="too old"):
        launch.drive(ClusterConfig(device="cuda"), print)
    assert launch.drive(ClusterConfig(), lambda workers: workers.group.device.type) == "cpu"
