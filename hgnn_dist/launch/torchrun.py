"""Processes that torchrun has started. Rank 0 is the driver as well as a worker."""

import json
import os
import time
import uuid
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.distributed.channel import TIMEOUT, collective
from hgnn_dist.distributed.group import Group, MessageCallback, Work
from hgnn_dist.errors import InputError, Stopped, WorkersLost
from hgnn_dist.launch import devices, network
from hgnn_dist.launch.signals import interrupts
from hgnn_dist.launch.workers import Workers

Result = TypeVar("Result")

COMMAND_TIMEOUT = timedelta(days=2)  # the other ranks wait while rank 0 partitions the graph


def is_active() -> bool:
    """Return whether torchrun started this process."""
    return dist.is_torchelastic_launched()


class TorchrunWorkers:
    """The `Workers` of a torchrun job. Rank 0 calls `run`, while the other ranks are in `serve`."""

    restartable = False  # torchrun itself starts all the processes again

    def __init__(self, device: torch.device) -> None:
        self.group = Group.from_process_group(device)
        self.count = self.group.size
        self._commands = dist.new_group(timeout=COMMAND_TIMEOUT, backend="gloo")

    def broadcast(self, command: Any = None) -> Any:
        """Return rank 0's command on every rank: (work, graceful_stop), or (None, final result)."""
        objects = [command]
        with collective():
            dist.broadcast_object_list(objects, 0, self._commands)
        return objects[0]

    def run(self, work: Work, on_message: MessageCallback, graceful_stop: bool = False) -> None:
        self.broadcast((work, graceful_stop))
        self._run_here(work, on_message, graceful_stop)

    def _run_here(self, work: Work, on_message: MessageCallback, graceful_stop: bool) -> None:
        with interrupts(self.group.stop if graceful_stop else None):
            work(self.group, on_message)
        with collective():  # the driver may go on to read what the other ranks wrote
            dist.barrier(self._commands)

    def serve(self) -> Any:
        """Run the work that rank 0 broadcasts, until it broadcasts its result. Return that."""
        while True:
            try:
                work, value = self.broadcast()
            except WorkersLost:  # rank 0 has printed the reason
                raise SystemExit(1) from None
            if work is None:
                return value
            try:
                self._run_here(work, lambda message: None, value)
            except Stopped:
                raise KeyboardInterrupt from None


def drive(cluster: ClusterConfig, driver: Callable[[Workers], Result]) -> Result:
    """Call `driver` on rank 0, with all ranks as its workers. Every rank returns its result."""
    owns_group = not dist.is_initialized()
    if owns_group:
        device = _init_process_group(cluster)
    else:
        device = _device(devices.after_trial(cluster, _gpu_fault(cluster)))
    workers = TorchrunWorkers(device)
    if workers.group.rank == 0:
        result = driver(workers)
        workers.broadcast((None, result))
    else:
        result = workers.serve()
    if owns_group:
        dist.destroy_process_group()
    return result


def _init_process_group(cluster: ClusterConfig) -> torch.device:
    """Agree with the other ranks on a kind of device and a network, and return the device."""
    store, rank, size = next(dist.rendezvous("env://", timeout=TIMEOUT))
    attempt = dist.PrefixStore(_new_prefix(store, rank, size), store)
    own = [_gpu_fault(cluster), network.resolve(os.environ["MASTER_ADDR"])]
    attempt.set(f"found/{rank}", json.dumps(own))
    found = attempt.multi_get([f"found/{other}" for other in range(size)])
    faults, masters = zip(*map(json.loads, found), strict=True)
    network.bind_gloo(network.source_towards(network.outermost(masters)))
    device = _device(devices.after_trial(cluster, next(filter(None, faults), None)))
    backend = "nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, None, TIMEOUT, size, rank, attempt)
    return device


def _new_prefix(store: dist.Store, rank: int, size: int) -> str:
    """Agree on a key prefix that no earlier attempt of this job has used.

    torchrun keeps its store across restarts, with the dead processes' addresses in it, and its
    hosts count restarts differently. So each rank asks under a new random id, and rank 0 answers
    under that id with its own, until all the others have acknowledged it.
    """
    own_id = uuid.uuid4().hex
    if rank > 0:
        store.set(f"request/{rank}", own_id)
        prefix = store.get(f"answer/{own_id}").decode()
        store.add(f"acknowledged/{prefix}", 1)
        return prefix
    while store.add(f"acknowledged/{own_id}", 0) < size - 1:
        for other in range(1, size):
            other_id = store.get(f"request/{other}").decode()
            store.set(f"answer/{other_id}", own_id)
        time.sleep(0.05)
    return own_id


def _gpu_fault(cluster: ClusterConfig) -> str | None:
    index = int(os.environ["LOCAL_RANK"])
    takes_one = cluster.device != "cpu" and index < torch.cuda.device_count()
    return devices.gpu_fault(index) if takes_one else None


def _device(cluster: ClusterConfig) -> torch.device:
    gpus, ranks = torch.cuda.device_count(), int(os.environ["LOCAL_WORLD_SIZE"])
    if cluster.device == "cpu" or (cluster.device == "auto" and gpus == 0):
        return torch.device("cpu")
    if ranks > gpus:
        raise InputError(
            f"torchrun started {ranks} processes on this host, but it has {gpus} GPU(s). Start "
            "fewer, or set cluster.device=cpu."
        )
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    return device
