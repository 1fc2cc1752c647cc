"""A Ray head for tests, and an autoscaler's provider whose hosts take a while to come."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider

LAUNCH_SECONDS = 15


class SlowProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, *arguments, **options):
        time.sleep(LAUNCH_SECONDS)
        return super().create_node_with_resources_and_labels(*arguments, **options)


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
