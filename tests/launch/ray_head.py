"""A Ray head for tests, and two providers of hosts for its autoscaler."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider
from ray.autoscaler.node_provider import NodeProvider

LAUNCH_SECONDS = 15


class SlowProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *arguments, **options):
        time.sleep(LAUNCH_SECONDS)
        return super().create_node_with_resources_and_labels(*arguments, **options)


class FolderProvider(NodeProvider):
    """A cloud whose hosts are files of tags in a folder. The test starts a node for a new one."""

    def _file(self, node_id):
        return Path(self.provider_config["folder"], f"{node_id}.json")

    def non_terminated_nodes(self, tag_filters):
        names = [file.stem for file in self._file("*").parent.glob("*.json")]
        return [it for it in names if tag_filters.items() <= self.node_tags(it).items()]

    def node_tags(self, node_id):
        return json.loads(self._file(node_id).read_text())

    def is_running(self, node_id):
        return self._file(node_id).exists()

    def internal_ip(self, node_id):
        return self.provider_config["addresses"][self.node_tags(node_id)["ray-node-type"]]

    def create_node(self, node_config, tags, count):
        for _ in range(count):
            draft = self._file(uuid.uuid4().hex).with_suffix(".draft")
            draft.write_text(json.dumps(tags))
            draft.rename(draft.with_suffix(".json"))

    def terminate_node(self, node_id):
        self._file(node_id).unlink(missing_ok=True)


def autoscaling_config(provider, options, head, host):
    """A cluster with the resources of `head`, to which a provider of this file may add a `host`."""
    lists = "initialization_commands setup_commands head_setup_commands worker_setup_commands"
    lists += " head_start_ray_commands worker_start_ray_commands cluster_synced_files"
    config = {
        "cluster_name": "test",
        "max_workers": 1,
        "idle_timeout_minutes": 60,
        "provider": {
            "type": "external",
            "module": f"tests.launch.ray_head.{provider}",
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            **options,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": head, "node_config": {}, "max_workers": 0},
            "host": {"resources": host, "node_config": {}, "min_workers": 0, "max_workers": 1},
        },
        "auth": {},
        "file_mounts": {},
        **{name: [] for name in lists.split()},
    }
    return json.dumps(config)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextlib.contextmanager
def running_head(options, variables):
    """Run `ray start --head`, and in the end kill it with all that it has started."""
    folder = Path(sys.executable).parent
    env = {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}", **variables}
    with tempfile.TemporaryDirectory() as temp:  # pytest's own are too long for Ray's sockets
        options += f" --head --block --num-gpus 0 --object-store-memory {2**27} --temp-dir {temp}"
        with subprocess.Popen(
            [folder / "ray", "start", *options.split()],
            cwd=temp,
            env={**env, "RAY_AUTH_MODE": "token", "PYTHONUNBUFFERED": "1"},
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                assert any("Ray runtime started" in line for line in process.stdout)
                yield
            finally:
                family = psutil.Process(process.pid).children(recursive=True)
                process.kill()
                for member in family:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
                psutil.wait_procs(family, timeout=1)
