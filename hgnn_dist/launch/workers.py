"""The interface through which a driver runs work, and its versions for one process and Ray."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout
from typing import Any, Protocol, TypeVar

import torch

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.distributed.group import Group, MessageCallback, Work
from hgnn_dist.launch import ray_runtime
from hgnn_dist.launch.devices import UnusableGpu, after_trial
from hgnn_dist.launch.notices import Notice, Notices
from hgnn_dist.launch.resources import Plan, usable_cores
from hgnn_dist.launch.signals import interrupts

Result = TypeVar("Result")


class Workers(Protocol):
    """A set of workers, wherever they run.

    Attributes:
        count: How many were requested. Fewer may run after a host is lost.
        restartable: Whether `run` may be called again after it has raised WorkersLost.
    """

    count: int
    restartable: bool

    def run(self, work: Work, on_message: MessageCallback, graceful_stop: bool = False) -> None:
        """Call `work(group, send)` on every worker, and wait until all have returned.

        Args:
            work: The function to run. It is pickled, unless the worker is this process.
            on_message: Called on the driver with each message that `work` passes to `send`. Under
                torchrun, only the messages of rank 0 arrive.
            graceful_stop: If True, the first Ctrl-C or SIGTERM only sets `group.stop`, and `work`
                must check that event. Otherwise either signal raises KeyboardInterrupt.

        Raises:
            WorkersLost: A worker died or stopped answering.
        """


class InProcess:
    """A single worker, which is the driver's own process."""

    count, restartable = 1, False

    def __init__(self, plan: Plan) -> None:
        self._device = torch.device("cuda:0" if plan.on_gpu else "cpu")

    def run(self, work: Work, on_message: MessageCallback, graceful_stop: bool = False) -> None:
        group = Group(device=self._device)
        with ExitStack() as stack, interrupts(group.stop if graceful_stop else None):
            threads = torch.get_num_threads()  # which takes no account of a container's limit
            if not os.environ.get("OMP_NUM_THREADS") and threads > (cores := usable_cores()):
                stack.callback(torch.set_num_threads, threads)
                torch.set_num_threads(cores)
            work(group, on_message)


class RayWorkers:
    """Ray Train workers. A local Ray is started at the first `run`, and ends with `stack`."""

    restartable = True

    def __init__(self, plan: Plan, cluster: ClusterConfig, stack: ExitStack) -> None:
        self.count, self._plan, self._stack = plan.workers, plan, stack
        self._cluster, self._notices = cluster, Notices()
        self._started = plan.workers  # at the last `run`; fewer if the cluster has shrunk
        self._environment: ray_runtime.Environment = {}

    def run(self, work: Work, on_message: MessageCallback, graceful_stop: bool = False) -> None:
        try:
            self._run(work, on_message, graceful_stop)
        except UnusableGpu as fault:  # which is found before any work is done
            self._cluster = after_trial(self._cluster, str(fault))
            self._plan = self._plan._replace(on_gpu=False)
            self._run(work, on_message, graceful_stop)

    def on_each_host(self, function: Callable[[], Result]) -> dict[str, Result]:
        """Call `function` on each host of the cluster that could hold a worker, and start none."""
        from hgnn_dist.launch.ray_placement import on_each_host

        with redirect_stdout(sys.stderr), interrupts(None):
            return on_each_host(self._plan, function)

    def _run(self, work: Work, on_message: MessageCallback, graceful_stop: bool) -> None:
        self.start_ray()
        from hgnn_dist.launch import ray_placement, ray_train  # once Ray's variables are set

        stdout, stop = sys.stdout, threading.Event()

        def deliver(message: Any) -> None:
            with redirect_stdout(stdout):
                (self._notices if isinstance(message, Notice) else on_message)(message)

        with redirect_stdout(sys.stderr):  # Ray prints notices, such as of a lost node, to stdout
            with interrupts(None):
                self._started = ray_placement.wait_for_resources(
                    self._plan, self._started, self._cluster.wait_seconds
                )
            with interrupts(stop if graceful_stop else None):
                plan = self._plan._replace(workers=self._started)
                ray_train.launch(plan, self._environment, work, deliver, stop)

    def start_ray(self) -> ray_runtime.Environment:
        """Start a local Ray, unless there is a Ray. Returns what its workers must set."""
        if not ray_runtime.cluster_is_given():
            self._environment = self._stack.enter_context(ray_runtime.start_local(self._plan))
        return self._environment
