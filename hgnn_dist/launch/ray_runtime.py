"""Starting a private Ray that contacts nothing outside the machine, or joining the user's."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs
import psutil

from hgnn_dist.config.registry import plugin_paths
from hgnn_dist.errors import InputError
from hgnn_dist.launch.resources import Capacity, Plan
from hgnn_dist.launch.signals import sigterm_blocked
from hgnn_dist.launch.versions import ray_fault

log = logging.getLogger(__name__)

Environment = Mapping[str, str | None]  # None unsets a variable

LOCAL_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",  # or Ray reports that reporting is off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # bind to loopback; ask no DNS host for a route
    "AWS_EC2_METADATA_DISABLED": "true",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
# Only a dashboard would show these metrics, and collecting them takes time from the workers.
NO_METRICS = {
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_event_stats": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_raylet_report_resources_period_milliseconds": "1000",
    "REPORTER_UPDATE_INTERVAL_MS": "3600000",
    "EVENT_AGENT_REPORT_INTERVAL_SECONDS": "3600",
    "SCAN_EVENT_DIR_INTERVAL_SECONDS": "3600",
}
# The methods of Ray's `Node` that start its autoscaler, its reporter of usage and its follower of
# logs. `ray.init` has no option against them, and would wait for the second.
UNUSED_STARTS = ("start_monitor", "start_api_server", "start_log_monitor")
MISSING_PACKAGE = "a host lacks hgnn-dist or one of its requirements."
# Batches never pass through Ray's object store, which would otherwise claim 30% of memory.
OBJECT_STORE_BYTES = 128 * 2**20
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # which Ray sets for the driver of a job
_TOKEN = secrets.token_hex(32)  # Ray reads it once per process, so every local Ray must share it


def cluster_is_given() -> bool:
    """Return whether this process is connected to Ray already, or RAY_ADDRESS names a cluster."""
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        return True
    return os.environ.get("RAY_ADDRESS", "") not in ("", "local")


def is_unplaced_job() -> bool:
    """Return whether this is a Ray job that reserved nothing, which Ray puts on the head."""
    return {JOB_VARIABLE, "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES"} <= set(os.environ)


@contextmanager
def join_cluster() -> Iterator[Capacity]:
    """Connect to the Ray at RAY_ADDRESS, unless already connected, and yield its capacity.

    A new connection sends the modules of the user's own models to the workers.
    """
    import ray

    connected = ray.is_initialized()
    by_address = not connected and os.environ["RAY_ADDRESS"].startswith("ray://")
    if by_address or ray.util.client.ray.is_connected():
        raise InputError(
            "Ray Client (a ray:// address) cannot drive workers. Send the command to the cluster "
            "with `hgnn-dist submit`, or run it on one of its hosts with RAY_ADDRESS=HEAD:6379."
        )
    if fault := ray_fault(ray.__version__):  # a driver has the version of its cluster
        log.warning("This may fail: %s.", fault)
    if not connected:
        # Inside a Ray job the modules came with the job, and Ray refuses a second `py_modules`.
        modules = [] if JOB_VARIABLE in os.environ else plugin_paths()
        runtime_env = {"py_modules": list(map(str, modules))} if modules else None
        try:
            ray.init(logging_level=logging.ERROR, log_to_driver=False, runtime_env=runtime_env)
        except Exception as error:  # refused, unresolved, unauthorised or of another version
            ray.shutdown()
            reason = str(error).strip().partition("\n")[0]
            raise InputError(
                f"cannot join Ray at RAY_ADDRESS={os.environ['RAY_ADDRESS']}: {reason}"
            ) from None
    try:
        yield cluster_capacity()
    finally:
        if not connected:
            ray.shutdown()


def cluster_capacity() -> Capacity:
    """Count the resources of the nodes that are up, whether or not they are busy."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    cpus, gpus = (int(sum(node.get(kind, 0) for node in nodes)) for kind in ("CPU", "GPU"))
    return Capacity(cpus, gpus, local=False)


def this_node_has_cpus() -> bool:
    """Return whether the driver's node offers CPUs to Ray. A head often keeps them to itself."""
    import ray

    this = ray.get_runtime_context().get_node_id()
    return any(node["NodeID"] == this and node["Resources"].get("CPU") for node in ray.nodes())


@contextmanager
def start_local(plan: Plan) -> Iterator[Environment]:
    """Run a private Ray on this machine, with just the resources that `plan` needs.

    Yields:
        The user's own values of variables that are changed for Ray's processes. A worker must
        restore them to find the user's credentials for object storage.
    """
    log.info("Starting Ray on this machine")
    original = {name: os.environ.get(name) for name in ("HOME", "AWS_EC2_METADATA_DISABLED")}
    with tempfile.TemporaryDirectory() as home, environment(LOCAL_ONLY | NO_METRICS):
        import ray
        from ray._private import ray_constants

        # Ray asks the cloud metadata services where it runs unless this file is in its home
        # folder. No option stops that, so Ray's own processes get a home of their own.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        private = {
            "HOME": home,
            # Workers must still find the user's packages and cached kernels.
            "PYTHONUSERBASE": site.getuserbase(),
            "XDG_CACHE_HOME": platformdirs.user_cache_dir(),
            # At Ray's default, any other program would all but stop the workers on its core.
            "RAY_worker_niceness": os.environ.get("RAY_worker_niceness", "0"),  # noqa: SIM112
        }
        if folders := [str(path.parent) for path in plugin_paths()]:
            # The driver may have found these by `sys.path` alone, or in another working directory.
            search_path = [os.environ.get("PYTHONPATH"), *folders]
            private["PYTHONPATH"] = os.pathsep.join(filter(None, search_path))
        if "RAY_AUTH_TOKEN" not in os.environ:
            private["RAY_AUTH_TOKEN"] = _TOKEN
        # A Ray imported earlier has read RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER already.
        multi_host, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            with environment(private):
                with sigterm_blocked(), _without_unused_processes():
                    ray.init(
                        "local",
                        num_cpus=plan.workers * plan.cpus,
                        num_gpus=plan.workers if plan.on_gpu else 0,
                        object_store_memory=OBJECT_STORE_BYTES,
                        include_dashboard=False,
                        logging_level=logging.ERROR,
                        log_to_driver=False,
                    )
                _end_without_grace()
                yield original
        finally:
            started = _started_by_raylets()
            ray.shutdown()
            ray_constants.ENABLE_RAY_CLUSTER = multi_host
            for process in started:  # one that is busy or still starting outlives its raylet
                with suppress(psutil.Error):
                    process.kill()


@contextmanager
def _without_unused_processes() -> Iterator[None]:
    from ray._private.node import Node

    originals = {name: getattr(Node, name) for name in UNUSED_STARTS}
    for name in originals:
        setattr(Node, name, lambda node, **options: None)
    try:
        yield
    finally:
        for name, method in originals.items():
            setattr(Node, name, method)


def _end_without_grace() -> None:
    """Spare `ray.shutdown` a second for each process, which it would wait for a blocked SIGTERM."""
    from ray._private import worker

    for started in getattr(worker._global_node, "all_processes", {}).values():
        for each in started:
            each.process.terminate = each.process.kill


def _started_by_raylets() -> list[psutil.Process]:
    """List the processes under the raylet of the Ray that this process has started."""
    from ray._private import ray_constants, worker

    found: list[psutil.Process] = []
    processes = getattr(worker._global_node, "all_processes", {})
    for raylet in processes.get(ray_constants.PROCESS_TYPE_RAYLET, ()):
        with suppress(psutil.Error):
            found += psutil.Process(raylet.process.pid).children(recursive=True)
    return found


def start_actor_on_this_node(cls: type, *arguments: Any, **options: Any) -> Any:
    """Start an actor that reserves no CPU. On the driver's node, it outlives any other node."""
    import ray

    this_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return ray.remote(num_cpus=0, label_selector=this_node, **options)(cls).remote(*arguments)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the length of a `with` block."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        set_environment(before)


def set_environment(values: Environment) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
