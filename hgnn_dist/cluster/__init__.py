"""Starting workers: one in this process, or several on Ray."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch

from hgnn_dist.cluster import ray_runtime, resources
from hgnn_dist.config import ClusterConfig
from hgnn_dist.group import Group, Listener, Work

Launch = Callable[[Work, Path, Listener], None]  # the path is a scratch folder that all can see


@contextmanager
def connect(cluster: ClusterConfig) -> Iterator[Launch]:
    """Check that the workers asked for can be had, and yield the function that runs work on them.

    A local Ray is started only by that function, so that bad data is refused without the wait.
    """
    with ExitStack() as stack:
        joins = cluster.workers > 1 and ray_runtime.cluster_is_given()
        supply = stack.enter_context(ray_runtime.joined()) if joins else resources.of_this_machine()
        plan = resources.plan(cluster, supply)

        def launch(work: Work, scratch: Path, listener: Listener) -> None:
            if plan.workers == 1:
                work(Group(device=torch.device("cuda:0" if plan.on_gpu else "cpu")), listener)
                return
            if not ray_runtime.cluster_is_given():
                stack.enter_context(ray_runtime.local(plan))
            from hgnn_dist.cluster import ray_train  # imports Ray, now that its switches are set

            ray_train.launch(plan, work, scratch, listener)

        yield launch
