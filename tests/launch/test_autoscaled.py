"""A head without CPUs, whose autoscaler can add one host with two GPUs that torch cannot use."""

import logging
import os
import secrets
from pathlib import Path

import pytest
import ray
import torch
from ray._raylet import AuthenticationTokenLoader
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

from hgnn_dist import InputError, launch
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import TrainingError, WorkersLost
from hgnn_dist.launch import ray_runtime
from tests.launch.ray_head import LAUNCH_SECONDS, autoscaling_config, free_ports, running_head
from tests.samples import slow

pytestmark = [slow, pytest.mark.skipif(torch.cuda.is_available(), reason="its GPUs are made up")]


@pytest.fixture(scope="module")
def version(request, tmp_path_factory):
    """Point RAY_ADDRESS at a new cluster, which has this version of the autoscaler."""
    [port], file = free_ports(1), tmp_path_factory.mktemp("autoscaler") / "cluster.yaml"
    address, host = f"127.0.0.1:{port}", {"CPU": 2, "GPU": 2, "object_store_memory": 2**27}
    provider = {"gcs_address": address, "use_node_id_as_ip": True}
    file.write_text(autoscaling_config("SlowProvider", provider, {}, host))
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
    variables = token | {
        "RAY_FAKE_CLUSTER": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_enable_autoscaler_v2": str(int(request.param == 2)),
        "GLOO_SOCKET_IFNAME": "",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    if request.param == 2:
        variables |= {"RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID}
        variables |= {"RAY_NODE_TYPE_NAME": "ray.head.default"}
    options = f"--num-cpus 0 --port {port} --include-dashboard false --autoscaling-config {file}"
    with (
        running_head(options, variables),
        ray_runtime.environment(token | {"RAY_ADDRESS": address}),
    ):
        AuthenticationTokenLoader.instance().reset_cache()  # Ray reads it once in a process
        with ray_runtime.join_cluster():
            yield
    AuthenticationTokenLoader.instance().reset_cache()


def gather(**keys):
    """Return each worker's device, its node, and the interface that gloo is told to use."""

    def work(group, send):
        logging.getLogger("hgnn_dist.kernels.gpu.choice").warning("no Triton")
        node = ray.get_runtime_context().get_node_id()
        send((group.device.type, node, os.environ.get("GLOO_SOCKET_IFNAME")))

    seen = []
    with launch.connect(ClusterConfig(**keys)) as workers:
        workers.run(work, seen.append)
    return seen


@pytest.mark.parametrize("version", [2, 1], indirect=True)
def test_a_host_on_its_way_is_waited_for_and_one_that_never_comes_is_not(version):
    with launch.connect(ClusterConfig(workers="all", wait_seconds=LAUNCH_SECONDS - 5)) as workers:
        assert workers.count == 2
    too_many = ClusterConfig(workers=3, wait_seconds=2)
    with pytest.raises(InputError, match="but the Ray cluster has 2"), launch.connect(too_many):
        pass


@pytest.mark.parametrize("version", [1], indirect=True)
def test_a_gpu_that_does_not_work_is_refused_with_the_reason(version):
    with pytest.raises(InputError, match=r"a GPU cannot be used: on 127\.0\.0\.1, .*CUDA"):
        gather(workers=2, device="cuda")


@pytest.mark.parametrize("version", [1], indirect=True)
def test_a_jobs_lone_worker_leaves_the_head_and_its_warnings_come_back(
    version, monkeypatch, caplog
):
    monkeypatch.setenv(ray_runtime.JOB_VARIABLE, "{}")
    monkeypatch.setenv("RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES", "1")
    [(device, node, interface)] = gather()
    assert (device, interface[:2]) == ("cpu", "lo")
    assert node != FAKE_HEAD_NODE_ID
    assert "so the work is done on the CPU" in caplog.text
    assert caplog.messages.count("no Triton") == 1


@pytest.mark.parametrize("version", [1], indirect=True)
def test_a_group_that_cannot_form_is_not_a_lost_worker(version):
    ray.shutdown()
    ray.init(runtime_env={"env_vars": {"GLOO_SOCKET_IFNAME": "absent0"}}, log_to_driver=False)
    with pytest.raises(TrainingError, match=r"could not connect.*absent0") as error:
        gather(workers=2, device="cpu")
    assert not isinstance(error.value, WorkersLost)
