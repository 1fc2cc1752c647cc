"""Hosts that are joined by veth pairs, with Ray on two of them."""

import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hgnn_dist.launch.ray_runtime import LOCAL_ONLY, NO_METRICS, OBJECT_STORE_BYTES

from .host import Host

HEAD, SECOND = "192.0.2.1", "192.0.2.2"  # addresses that are reserved for examples
HEAD_TO_CLIENT, CLIENT = "198.51.100.1", "198.51.100.2"
DASHBOARD = f"http://{HEAD}:8265"
# These would keep Ray and gloo on loopback.
ONE_HOST_ONLY = ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")
# Even when it is given its address, Ray looks up the route to a public DNS server to find one. This
# has it look up the route to the head.
SITECUSTOMIZE = f"""
from importlib.machinery import SourceFileLoader

def exec_module(loader, module, original=SourceFileLoader.exec_module):
    original(loader, module)
    if module.__name__ == "ray._private.services":
        ask = module.node_ip_address_from_perspective
        module.node_ip_address_from_perspective = lambda to=None: ask(to or "{HEAD}:6379")

SourceFileLoader.exec_module = exec_module
"""


def hgnn_dist(*words: object) -> list[str]:
    return [sys.executable, "-m", "hgnn_dist", *map(str, words)]


class Cluster:
    """The hosts `head`, `second` and `client`. Only the first two see the folder `shared`."""

    def __init__(self, root: Path, stack: ExitStack, cores: Sequence[int] | None) -> None:
        self.shared, self.local = root / "shared", root / "local"
        for folder in (self.shared, self.local, root / "site"):
            folder.mkdir()
        (root / "site/sitecustomize.py").write_text(SITECUSTOMIZE)
        variables = os.environ | LOCAL_ONLY | NO_METRICS
        variables = {name: it for name, it in variables.items() if name not in ONE_HOST_ONLY}
        variables |= dict.fromkeys(["HOME", "TMPDIR", "RAY_TMPDIR"], str(self.local)) | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": f"{root}/site:{Path(__file__).resolve().parents[2]}",
            "HGNN_DIST_CACHE": str(self.shared / "cache"),
            "OMP_NUM_THREADS": "1",
            "RAY_ADDRESS": f"{HEAD}:6379",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_worker_niceness": "0",
        }
        every, hosts = sorted(os.sched_getaffinity(0)), []
        for at, name in enumerate(["head", "second", "client"]):
            hosts.append(Host(name, root, variables, (cores or [])[at : at + 1] or every))
            stack.callback(hosts[-1].close)
        self.head, self.second, self.client = hosts
        self._join(self.second, "link", HEAD, SECOND)
        self._join(self.client, "front", HEAD_TO_CLIENT, CLIENT)
        self.client.configure(
            f"ip route add {HEAD} via {HEAD_TO_CLIENT}", f"mount -t tmpfs tmpfs {self.shared}"
        )

    def _join(self, other: Host, name: str, here: str, there: str) -> None:
        pair = f"{name}0 netns {self.head.pid} type veth peer name {name}0 netns {other.pid}"
        subprocess.run(["ip", "link", "add", *pair.split()], check=True)
        for host, address in ((self.head, here), (other, there)):
            host.configure(f"ip address add {address}/24 dev {name}0", f"ip link set {name}0 up")

    def start_head(self, *options: str, dashboard: bool = False, **env: str) -> None:
        """Start Ray with one CPU. `options` are those of `ray start`, and win."""
        own = f"--head --port 6379 --include-dashboard {dashboard} --dashboard-host {HEAD}"
        self._start_ray(self.head, HEAD, [*own.split(), *options], env)

    def start_second(self, *options: str, **env: str) -> None:
        self._start_ray(self.second, SECOND, [f"--address={HEAD}:6379", *options], env)

    def _start_ray(self, host: Host, address: str, options: list[str], env: dict) -> None:
        words = f"ray start --node-ip-address {address} --num-cpus 1 --num-gpus 0"
        words += f" --object-store-memory {OBJECT_STORE_BYTES} --disable-usage-stats"
        with (log := host.folder / "ray.log").open("w") as file:  # Ray's processes keep it open
            if host.start([*words.split(), *options], env, stdout=file, stderr=file).wait():
                raise RuntimeError(f"Ray did not start:\n{log.read_text()}")

    def throttle(self, bytes_per_second: float | None) -> None:
        """Limit each direction of the link between the nodes, headers included. None lifts that."""
        queue = "pfifo"
        if rate := bytes_per_second:
            # Bursts of 5 ms. Shorter ones cost the nodes' cores thousands of interrupts a second.
            queue = f"tbf rate {8 * rate:.0f}bit burst {max(4000, rate / 200):.0f} latency 200ms"
        for host in (self.head, self.second):
            host.configure(f"tc qdisc replace dev link0 root {queue}")

    @contextmanager
    def silenced(self) -> Iterator[None]:
        """Lose every packet between the nodes with no error, by a wrong Ethernet address."""
        wrong = "dev link0 lladdr 02:00:00:00:00:01 nud permanent"
        for host, other in ((self.head, SECOND), (self.second, HEAD)):
            host.configure(f"ip neighbour replace {other} {wrong}")
        try:
            yield
        finally:
            for host in (self.head, self.second):
                host.configure("ip neighbour flush dev link0 nud all")

    def sent(self) -> tuple[int, int]:
        """Return the bytes that the head, and the second node, have put on their link so far."""
        table = Path(f"/proc/{self.head.pid}/net/dev").read_text()
        counters = table.partition("link0:")[2].split()
        return int(counters[8]), int(counters[0])


@contextmanager
def two_nodes(cores: Sequence[int] | None = None, start: bool = True) -> Iterator[Cluster]:
    """Yield a cluster, and in the end remove its processes, namespaces and files.

    Args:
        cores: The one core of the head and of the second node. By default both may use all.
        start: Whether to start Ray on both nodes.
    """
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(prefix="nodes", dir="/tmp") as root, ExitStack() as stack:
        cluster = Cluster(Path(root), stack, cores)
        if start:
            cluster.start_head()
            cluster.start_second()
        yield cluster
