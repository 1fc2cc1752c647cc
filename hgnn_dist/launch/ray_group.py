"""Forming the workers' process group on Ray Train, and telling a dead worker from a failure."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
import torch
import torch.distributed as dist
from ray import exceptions
from ray.train.torch import TorchConfig, get_device
from ray.train.torch.config import _TorchBackend
from ray.train.v2._internal import exceptions as train_exceptions
from ray.train.v2.api.exceptions import PreemptionError

from hgnn_dist.distributed.mailboxes import MAX_WORKERS
from hgnn_dist.errors import HgnnError, TrainingError, WorkersLost
from hgnn_dist.launch import network
from hgnn_dist.launch.devices import UnusableGpu, gpu_fault
from hgnn_dist.launch.ray_runtime import MISSING_PACKAGE

ROLL_CALL_SECONDS = 3
# An idle gloo wakes every 10 ms, on a core that a CPU worker needs. Data still wakes it at once,
# but closing a connection waits for the timer, which adds up among many workers.
GLOO_TIMER_SLACK = 50_000_000
DEATHS = (
    WorkersLost,
    exceptions.RayActorError,
    exceptions.ActorPlacementGroupRemoved,
    exceptions.ActorUnschedulableError,
    exceptions.LocalRayletDiedError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.OutOfMemoryError,  # Ray has killed the process
    exceptions.WorkerCrashedError,
    train_exceptions.WorkerGroupStartupFailedError,
    train_exceptions.WorkerGroupStartupTimeoutError,  # a host went after it had been reserved
    train_exceptions.WorkerHealthCheckFailedError,
    train_exceptions.WorkerHealthCheckTimeoutError,
    PreemptionError,
)


class GroupConfig(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend


class _Backend(_TorchBackend):
    """Checks each worker before the group forms, and the group before any work is done."""

    def on_start(self, worker_group: Any, backend_config: TorchConfig) -> None:  # type: ignore[override]
        # It serves only `ray.train.report`, and even an idle actor takes 1% of a core.
        ray.kill(worker_group.get_worker_group_state().sync_actor)
        on_gpu = backend_config.backend == "nccl"
        if fault := next(filter(None, worker_group.execute(_prepare, on_gpu)), None):
            raise UnusableGpu(fault)
        try:
            if not on_gpu and len(worker_group) <= MAX_WORKERS:
                worker_group.execute(_set_timer_slack, GLOO_TIMER_SLACK)
            super().on_start(worker_group, backend_config)
            worker_group.execute(_set_timer_slack, 0)
            if on_gpu:
                worker_group.execute(_first_contact)
        except exceptions.RayTaskError as error:
            # The others may report a dead worker before Ray does. Some may still be waiting for it.
            calls = worker_group.execute_async(int)
            ray.get(ray.wait(calls, num_returns=len(calls), timeout=ROLL_CALL_SECONDS)[0])
            raise TrainingError(
                f"the workers could not connect to each other: {str(error.cause).strip()}\n"
                "If the hosts have several networks, name the right interface in "
                "GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME."
            ) from None


def _prepare(on_gpu: bool) -> str | None:
    """On a worker: choose gloo's interface, and return any fault of the GPU."""
    address = ray.util.get_node_ip_address()
    network.bind_gloo(address)
    fault = (gpu_fault() or gpu_fault(get_device().index)) if on_gpu else None
    return fault and f"on {address}, {fault}"


def _set_timer_slack(nanoseconds: int) -> None:
    """Let Linux end late the sleeps of the main thread, and of those it starts. 0 resets that."""
    with suppress(OSError):
        Path("/proc/self/timerslack_ns").write_text(str(nanoseconds))


def _first_contact() -> None:
    """NCCL connects only at its first collective, and gloo only when it is given a group."""
    torch.cuda.set_device(get_device())
    dist.all_reduce(torch.ones(1, device=get_device()))
    torch.cuda.synchronize()
    dist.destroy_process_group(dist.new_group(backend="gloo"))


def root_cause(error: Exception) -> HgnnError:
    """Explain the failure of a trainer. It is WorkersLost only if a process or a host has gone."""
    causes = list(getattr(error, "worker_failures", {}).values())
    causes = causes or [getattr(error, "controller_failure", error)]
    for cause in causes:
        if isinstance(cause, HgnnError) and not isinstance(cause, WorkersLost):
            return cause
    death = next((cause for cause in causes if isinstance(cause, DEATHS)), None)
    cause = death or causes[0]
    text = str(getattr(cause, "health_check_failure", cause)).strip()
    if re.search("ModuleNotFoundError|ImportError", text):  # which Ray passes on as text
        return TrainingError(f"{MISSING_PACKAGE}\n{text}")
    return WorkersLost(text) if death else TrainingError(f"Ray could not run the workers.\n{text}")
