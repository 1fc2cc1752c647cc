"""Starting workers: one in this process, several on Ray, or those that torchrun has started.

The driver is the process that checks the settings, prepares the data and gives the workers their
work. This is the only package that imports Ray, and it does so only when Ray is needed.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from hgnn_dist.config.schema import ClusterConfig

if TYPE_CHECKING:
    from hgnn_dist.launch.resources import Plan
    from hgnn_dist.launch.workers import Workers

log = logging.getLogger(__name__)

Result = TypeVar("Result")

# In a sweep's trial: the workers that the sweep has planned for it. A lone one is this process.
trial_plan: ContextVar["Plan | None"] = ContextVar("trial_plan", default=None)


@contextmanager
def connect(cluster: ClusterConfig, in_process: bool = False) -> Iterator["Workers"]:
    """Check that the requested workers fit, and yield them.

    A local Ray starts only when they are given work, so bad data is refused without waiting for it.

    Args:
        in_process: Keep a lone worker in this process, even in a Ray job.

    Raises:
        InputError: The workers do not fit, or the cluster at RAY_ADDRESS cannot be joined.
    """
    from hgnn_dist.launch import devices, ray_runtime, resources
    from hgnn_dist.launch.workers import InProcess, RayWorkers

    contradictory = (cluster.workers, cluster.device) == ("all", "cpu")
    if trial := trial_plan.get():
        device = cluster.device if trial.on_gpu else "cpu"
        cluster = cluster.model_copy(update={"workers": trial.workers, "device": device})
    needs_place = cluster.workers != 1 or (ray_runtime.is_unplaced_job() and not in_process)
    with ExitStack() as stack:
        if needs_place and ray_runtime.cluster_is_given():
            stack.enter_context(ray_runtime.join_cluster())
            from hgnn_dist.launch.ray_placement import grown_for

            plan = resources.plan(cluster, capacity := grown_for(cluster))
            # Ray has nothing better for a lone CPU worker than a host that is meant for such work.
            here = cluster.workers == 1 and not plan.on_gpu and ray_runtime.this_node_has_cpus()
        else:
            cluster = devices.on_this_machine(cluster, in_process=True)
            plan = resources.plan(cluster, capacity := resources.local_capacity())
            here = plan.workers == 1
        if contradictory and capacity.gpus:
            log.warning("cluster.workers=all takes no GPU, since cluster.device=cpu.")
        yield InProcess(plan) if here else RayWorkers(plan, cluster, stack)


def drive(cluster: ClusterConfig, driver: Callable[["Workers"], Result]) -> Result:
    """Call `driver` with the workers, and return its result.

    Under torchrun only rank 0 calls `driver`, and every rank returns that result.
    """
    from hgnn_dist.launch import torchrun

    if torchrun.is_active():
        return torchrun.drive(cluster, driver)
    with connect(cluster) as workers:
        return driver(workers)
