"""Starting workers: one in this process, or several on Ray."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch

from hgnn_dist.cluster import resources
from hgnn_dist.config import ClusterConfig
from hgnn_dist.group import Group
from hgnn_dist.training.progress import Report
from hgnn_dist.training.trainer import Job, run_job

Launch = Callable[[Job, Report], None]


@contextmanager
def connect(cluster: ClusterConfig) -> Iterator[Launch]:
    """Check that the workers asked for can be had, and yield the function that runs a job on them.

    A local Ray is started only by that function, so that bad data is refused without the wait.
    """
    if cluster.workers == 1:
        on_gpu = resources.plan(cluster, resources.of_this_machine()).on_gpu
        group = Group(device=torch.device("cuda:0" if on_gpu else "cpu"))
        yield lambda job, report: run_job(job, group, report)
        return

    from hgnn_dist.cluster import ray_runtime  # imports Ray only once its switches are set

    if ray_runtime.cluster_is_given():
        with ray_runtime.joined() as supply:
            yield partial(_launch, resources.plan(cluster, supply))
        return

    plan = resources.plan(cluster, resources.of_this_machine())

    def launch_locally(job: Job, report: Report) -> None:
        with ray_runtime.local(plan):
            _launch(plan, job, report)

    yield launch_locally


def _launch(plan: resources.Plan, job: Job, report: Report) -> None:
    from hgnn_dist.cluster import ray_train

    ray_train.launch(plan, job, report)
