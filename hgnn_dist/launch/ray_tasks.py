"""Running the tasks that partition a graph: on Ray if the workers are, or else in this process."""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache, partial
from typing import Any

from hgnn_dist import launch
from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.datasets.source import MapTasks
from hgnn_dist.errors import HgnnError, TrainingError
from hgnn_dist.launch import ray_runtime
from hgnn_dist.launch.resources import Plan
from hgnn_dist.launch.signals import interrupts
from hgnn_dist.launch.workers import RayWorkers, Workers
from hgnn_dist.partitioning.buckets.scratch import in_this_process

LOOK_SECONDS = 5  # between checks that the cluster still has a CPU
CANCEL_SECONDS = 10


@contextmanager
def tasks_on(cluster: ClusterConfig, workers: Workers | None = None) -> Iterator[MapTasks]:
    """Yield a map that runs as many tasks at once as there are workers, each on one CPU.

    Within the block, SIGTERM raises KeyboardInterrupt as Ctrl-C does, so scratch files are removed.

    Args:
        workers: Those of a run. Without any, `cluster` is connected to for the block.
    """
    with ExitStack() as stack:
        if workers is None:
            if cluster.workers != "all":  # which counts GPUs
                cluster = cluster.model_copy(update={"device": "cpu"})
            workers = stack.enter_context(launch.connect(cluster))
        map_tasks: MapTasks = in_this_process
        if isinstance(workers, RayWorkers) and not launch.trial_plan.get():
            map_tasks = partial(_on_ray, cluster, workers.count, workers.start_ray())
            stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints notices to stdout
        with interrupts(None):
            yield map_tasks


def _on_ray(
    cluster: ClusterConfig,
    at_once: int,
    environment: ray_runtime.Environment,
    task: Callable[[int], Any],
    count: int,
) -> Generator[Any, None, None]:
    """Yield the results in order, so that of several errors the first in the data is raised."""
    import ray

    from hgnn_dist.launch.ray_placement import wait_for_resources

    remote = _remote().options(max_retries=cluster.max_restarts)
    running: dict[Any, int] = {}
    done: dict[int, Any] = {}
    started, failed = 0, False
    try:
        for wanted in range(count):
            while wanted not in done:
                while started < count and len(running) < at_once and not failed:
                    running[remote.remote(environment, task, started)] = started
                    started += 1
                if not (ready := ray.wait(list(running), timeout=LOOK_SECONDS)[0]):
                    if not ray_runtime.cluster_capacity().cpus:  # Ray would wait for ever
                        wait_for_resources(Plan(1, False, 1, 1), 1, cluster.wait_seconds)
                    continue
                done[running.pop(ready[0])] = outcome = _outcome(ready[0], cluster)
                failed |= isinstance(outcome, BaseException)
            if isinstance(outcome := done.pop(wanted), BaseException):
                raise outcome
            yield outcome
    finally:  # no task may still write once the scratch folder is removed
        for reference in running:
            ray.cancel(reference, force=True)
        if running:
            ray.wait(list(running), num_returns=len(running), timeout=CANCEL_SECONDS)


@cache
def _remote() -> Any:
    """The function is local so that it is sent whole. This module would make tasks import torch."""
    import ray

    def run(environment: dict[str, str | None], task: Callable[[int], Any], i: int) -> Any:
        for name, value in environment.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        try:
            return task(i)
        except (HgnnError, OSError, MemoryError) as error:  # Ray would add its traceback
            return error

    return ray.remote(num_cpus=1)(run)


def _outcome(reference: Any, cluster: ClusterConfig) -> Any:
    import ray

    try:
        return ray.get(reference)
    except ray.exceptions.RayError as error:
        text = str(error).strip()
        if "ModuleNotFoundError" in text or "ImportError" in text:
            return TrainingError(f"{ray_runtime.MISSING_PACKAGE}\n{text}")
        if isinstance(error, ray.exceptions.RayTaskError):
            return error
        tries = cluster.max_restarts + 1
        return TrainingError(f"a task that partitions the graph was lost {tries} time(s).\n{text}")
