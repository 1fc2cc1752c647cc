"""Checking that the requested workers fit, and deciding the resources of each."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import InputError

WORKERS_PER_LOCAL_CORE = 2  # lets a small machine try out a run with more workers
CGROUP = Path("/sys/fs/cgroup")


class Capacity(NamedTuple):
    """The resources of this machine or of a Ray cluster.

    Attributes:
        cpus: The CPUs.
        gpus: The GPUs.
        local: True for this machine, and False for a cluster.
    """

    cpus: int
    gpus: int
    local: bool

    @property
    def name(self) -> str:
        return "this machine" if self.local else "the Ray cluster"

    @property
    def max_workers(self) -> int:
        return self.cpus * (WORKERS_PER_LOCAL_CORE if self.local else 1)


class Plan(NamedTuple):
    """The workers of one run.

    Attributes:
        workers: How many there are.
        on_gpu: Whether each has a GPU.
        threads: The number of torch threads in each.
        cpus: The CPUs that each reserves from Ray.
    """

    workers: int
    on_gpu: bool
    threads: int
    cpus: int

    @property
    def bundle(self) -> dict[str, float]:
        """One worker's resources, as a bundle of a Ray placement group."""
        return {"CPU": self.cpus, **({"GPU": 1} if self.on_gpu else {})}


def local_capacity() -> Capacity:
    """Count the cores that this process may use, and the GPUs that it sees."""
    return Capacity(usable_cores(), torch.cuda.device_count(), local=True)


def usable_cores() -> int:
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()
    return min(filter(None, [cores or 1, _cpu_quota()]))


def _cpu_quota() -> int | None:
    """Return a container's limit in whole cores, if it has one. The affinity mask ignores it."""
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2 and v1
        with suppress(OSError, ValueError):  # no limit is "max" in one, and -1 in the other
            quota, period = (
                int(it) for name in files for it in (CGROUP / name).read_text().split()
            )
            return max(1, quota // period) if quota > 0 else None
    return None


def plan(cluster: ClusterConfig, capacity: Capacity) -> Plan:
    """Resolve `cluster.workers` and `cluster.device`, and share the CPUs among the workers.

    Raises:
        InputError: The workers do not fit. Ray itself would wait for them for ever.
    """
    on_gpu = cluster.device == "cuda" or (cluster.device == "auto" and capacity.gpus > 0)
    workers = max(1, capacity.gpus * on_gpu) if cluster.workers == "all" else cluster.workers
    if on_gpu and workers > capacity.gpus:
        raise InputError(
            f"cluster.workers={cluster.workers} needs {workers} GPU(s), but {capacity.name} has "
            f"{capacity.gpus}. "
            f"{'Use fewer workers, or set' if capacity.gpus else 'Set'} cluster.device=cpu."
        )
    if workers > capacity.max_workers:
        raise InputError(
            f"cluster.workers={workers}, but {capacity.name} has {capacity.cpus} CPU(s), enough "
            f"for at most {capacity.max_workers} workers."
        )
    share = max(1, capacity.cpus // workers)
    # A cluster's CPUs may be spread unevenly over its hosts, and other jobs may need them too.
    default = share if capacity.local else 1
    requested = os.environ.get("OMP_NUM_THREADS", "")
    threads = int(requested) if requested.isdecimal() and int(requested) else default
    return Plan(workers, on_gpu, threads, min(threads, share))
