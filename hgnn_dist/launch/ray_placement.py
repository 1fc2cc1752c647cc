"""Waiting until a Ray cluster can place the workers, or going on with fewer of them."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

import ray
from ray import cloudpickle
from ray.exceptions import RayError
from ray.util import placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import TrainingError
from hgnn_dist.launch import ray_reservation
from hgnn_dist.launch.autoscaler import scaling
from hgnn_dist.launch.ray_runtime import MISSING_PACKAGE, cluster_capacity
from hgnn_dist.launch.resources import Capacity, Plan
from hgnn_dist.launch.signals import interrupts

log = logging.getLogger(__name__)

Result = TypeVar("Result")

BUSY_AFTER_SECONDS = 10
GPU_PROBE_SECONDS = 15  # an autoscaler looks at the requests every 5 s


def grown_for(cluster: ClusterConfig, runs: int = 1) -> Capacity:
    """Let an autoscaler add the hosts that `runs` runs lack, and return the capacity after that."""
    wanted = runs * (1 if cluster.workers == "all" else cluster.workers)
    on_cpus, on_gpus = Plan(wanted, False, 1, 1), Plan(wanted, True, 1, 1)
    if cluster.device != "auto" or cluster_capacity().gpus:
        _grow(on_cpus if cluster.device == "cpu" else on_gpus, cluster.wait_seconds)
        return cluster_capacity()
    _grow(on_gpus, min(cluster.wait_seconds, GPU_PROBE_SECONDS))
    if not cluster_capacity().gpus and scaling().possible:
        log.warning("The cluster added no GPU, so CPUs are used. cluster.device=cpu skips this.")
        _grow(on_cpus, cluster.wait_seconds)
    return cluster_capacity()


def _grow(plan: Plan, wait_seconds: float) -> None:
    """Wait until the cluster is big enough, though it may be busy, or has stopped growing."""

    def is_over() -> bool:
        return _placeable(plan) == plan.workers or not scaling().possible

    if is_over():
        return
    log.info(
        "Asking the cluster for %d worker(s) on %ss", plan.workers, "GPU" if plan.on_gpu else "CPU"
    )
    with interrupts(None):
        _try_to_reserve(plan, plan.workers, wait_seconds, is_over)


def wait_for_resources(plan: Plan, previous: int, wait_seconds: float) -> int:
    """Wait until workers can be placed, and return how many to start.

    There is no time limit while the cluster is only busy, or hosts are on their way.

    Args:
        plan: The requested workers.
        previous: How many were started last time.
        wait_seconds: How long to wait for a replacement host, if the cluster has shrunk.

    Raises:
        TrainingError: No host is left that can run a worker.
    """
    workers = max(previous, _placeable(plan))
    while not _try_to_reserve(plan, workers, wait_seconds):
        if (workers := _placeable(plan)) == 0:
            raise TrainingError("the Ray cluster no longer has a host that can run a worker.")
        log.warning("The cluster has room for %d of %d workers. Going on.", workers, plan.workers)
    return workers


def on_each_host(plan: Plan, function: Callable[[], Result]) -> dict[str, Result]:
    """Call `function` in a task on each node that could hold a worker, even if it is busy.

    Returns:
        The results by the nodes' addresses. A node that is lost meanwhile is left out.
    """
    task: Any = ray.remote(num_cpus=0, max_calls=1)(lambda pickled: cloudpickle.loads(pickled)())
    calls = {
        node["NodeManagerAddress"]: task.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(cloudpickle.dumps(function))
        for node in ray.nodes()
        if _room(node, plan)
    }
    results = {}
    for address, call in calls.items():
        try:
            results[address] = ray.get(call)
        except ImportError as error:
            reason = getattr(error, "cause", error)
            raise TrainingError(f"{MISSING_PACKAGE}\nOn {address}: {reason}") from None
        except RayError as error:  # the workers meet it again, unless it has passed
            log.debug("The host %s did not answer: %s", address, error)
    return results


def _room(node: dict[str, Any], plan: Plan) -> int:
    """Count the workers that a node could hold if it were idle."""
    held = node["Resources"] if node["Alive"] else {}
    return int(min(held.get(kind, 0) // amount for kind, amount in plan.bundle.items()))


def _placeable(plan: Plan) -> int:
    """Count how many of the workers the cluster could hold if it were idle."""
    return min(plan.workers, sum(_room(node, plan) for node in ray.nodes()))


def _try_to_reserve(
    plan: Plan, workers: int, wait_seconds: float, enough: Callable[[], bool] = lambda: False
) -> bool:
    """Reserve a placement group and release it. Return False if the cluster stays too small.

    The request makes an autoscaler add hosts, and is not met by a dead host that Ray still lists.
    The wait also ends, with True, once `enough` says so.
    """
    reservation = placement_group([plan.bundle] * workers, name=ray_reservation.new_name())
    began = last_hope = time.monotonic()
    warned = False
    try:
        while not (reservation.wait(1) or enough()):
            now = time.monotonic()
            if _placeable(plan) >= workers or scaling().pending:
                last_hope = now
            elif now - last_hope >= wait_seconds:
                return False
            if not warned and now - began > BUSY_AFTER_SECONDS:
                warned = True
                log.warning("Waiting for room for %d worker(s) on the cluster.", workers)
        return True
    finally:
        remove_placement_group(reservation)
