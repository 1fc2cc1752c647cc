"""The checks that the workers make together: versions, storage, devices and collectives."""

import shutil
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch

from hgnn_dist.distributed.group import Group, MessageCallback
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.kernels import reference
from hgnn_dist.kernels.gpu.choice import verified_operators
from hgnn_dist.launch import doctor_host
from hgnn_dist.launch.devices import gpu_fault
from hgnn_dist.launch.doctor_host import Finding, Shared
from hgnn_dist.launch.ray_runtime import cluster_is_given
from hgnn_dist.launch.workers import RayWorkers, Workers

TIMED_BYTES = 64_000, 1_000_000, 16_000_000  # each only if the last took under LONG seconds
LONG, REPEATS = 0.05, 3
SLOW_LINK = 50e6  # bytes a second; gigabit Ethernet gives twice that
INTERFACE = "Name the fastest network's interface in GLOO_SOCKET_IFNAME and NCCL_SOCKET_IFNAME."


def may_span_hosts(workers: Workers) -> bool:
    """Tell whether any worker may be on another host than the driver."""
    if not isinstance(workers, RayWorkers):
        return workers.count > 1
    if not cluster_is_given():
        return False
    import ray

    return sum(node["Alive"] for node in ray.nodes()) > 1


def check_workers(
    workers: Workers,
    written: Mapping[str, StoragePath],
    read: Mapping[str, StoragePath],
    thorough: bool,
) -> list[Finding]:
    """Start the workers once, and have them check themselves.

    Ray's workers take long to start, so there a small task on each host does the quick checks.

    Args:
        written: The folders that the workers write to, by the key that sets each.
        read: Files that the workers only read, likewise.
        thorough: If false, they only compare their versions with the driver's and look for files.
    """
    findings: list[Finding] = []
    shared = [Shared(key, file, file, False) for key, file in read.items()]
    with ExitStack() as stack:
        for key, folder in written.items():
            with folder.reachable():
                probe = stack.enter_context(doctor_host.probe_in(folder))
            shared.append(Shared(key, folder, probe, thorough))
        expected = doctor_host.versions()
        if thorough or not isinstance(workers, RayWorkers):
            workers.run(partial(examine, expected, shared, thorough), findings.append)
            return findings
        hosts = workers.on_each_host(partial(doctor_host.compare_with_driver, expected, shared))
    for finding in dict.fromkeys(it for found in hosts.values() for it in found):
        names = ", ".join(host for host, found in hosts.items() if finding in found)
        findings.append(finding._replace(detail=f"{finding.detail} (on {names})"))
    return findings


def examine(
    expected: dict[str, str],
    shared: list[Shared],
    thorough: bool,
    group: Group,
    send: MessageCallback,
) -> None:
    """Every worker calls this. Rank 0 sends each finding once, with the workers that it is about.

    Args:
        expected: The driver's versions.
    """
    own = doctor_host.compare_with_driver(expected, shared)
    if thorough:
        local = doctor_host.check_packages(False), doctor_host.check_temporary_folder()
        own += [it for it in local if it.status == "failed" or it.check == "temporary"]
        own += _device(group.device)
    reports = group.all_gather_object((socket.gethostname(), own))
    hosts, by_finding = [host for host, _ in reports], dict[Finding, list[int]]()
    for rank, (_, found) in enumerate(reports):
        for finding in found:
            by_finding.setdefault(finding, []).append(rank)
    findings = [Finding("workers", "ok", f"{group.size} on {', '.join(dict.fromkeys(hosts))}")]
    for finding, ranks in by_finding.items():
        if len(ranks) < group.size:
            names = ", ".join(dict.fromkeys(hosts[rank] for rank in ranks))
            who = f"worker{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))} on {names}"
            finding = finding._replace(detail=f"{finding.detail} ({who})")
        findings.append(finding)
    # A collective with a broken device in it would hang.
    if thorough and group.size > 1 and ("device", "failed") not in {it[:2] for it in findings}:
        findings += _collectives(group)
    for finding in findings if group.rank == 0 else ():
        send(finding)


def _device(device: torch.device) -> Iterator[Finding]:
    remedy = "Install a torch that suits the GPU and its driver, or set cluster.device=cpu."
    if device.type != "cuda":
        detail = f"the CPU, with {torch.get_num_threads()} thread(s)"
        if (torch.cuda.device_count() or shutil.which("nvidia-smi")) and (fault := gpu_fault()):
            detail += f". This host seems to have a GPU, but {fault}"
            yield Finding("device", "warning", detail, remedy.partition(", or")[0] + ".")
        else:
            yield Finding("device", "ok", detail)
    elif fault := gpu_fault(device.index):
        yield Finding("device", "failed", f"{device} cannot be used: {fault}", remedy)
    else:
        gpu = torch.cuda.get_device_properties(device)
        yield Finding("device", "ok", f"{gpu.name}, with {gpu.total_memory / 1e9:.0f} GB")
        if verified_operators(device) is reference:
            remedy = "Install the Triton that belongs to this torch, and a C compiler."
            yield Finding("kernels", "warning", "plain torch, since Triton's cannot run", remedy)
        else:
            yield Finding("kernels", "ok", "Triton's, which agree with plain torch")


def _collectives(group: Group) -> Iterator[Finding]:
    """Time the two ways in which workers talk: gradients on the device, and rows on the host."""

    def all_reduce(size: int) -> bool:
        values = torch.full([size // 4], float(group.rank), device=group.device)
        group.all_reduce_max(values)
        return bool(values.min() == group.size - 1)

    def all_to_all(size: int) -> bool:
        counts = np.full(group.size, max(1, size // 4 // group.size))
        rows = np.full(counts.sum(), group.rank, np.int32)
        received = group.graph_channel.all_to_all(rows, counts, counts).reshape(group.size, -1)
        return bool((received == np.arange(group.size)[:, None]).all())

    for check, call in (("all-reduce", all_reduce), ("all-to-all", all_to_all)):
        latency, right = _timed(group, call, 4)
        for size in TIMED_BYTES:
            seconds, also_right = _timed(group, call, size)
            right &= also_right
            if seconds > LONG:
                break
        detail = f"{1e3 * latency:.2f} ms for one number, {size / seconds / 1e6:,.0f} MB/s"
        detail += f" for {size / 1e6:.2g} MB"
        if not right:
            remedy = "Install the same torch on every host, and try NCCL_P2P_DISABLE=1 on GPUs."
            yield Finding(check, "failed", "a worker received wrong values", remedy)
        elif size / seconds < SLOW_LINK:
            yield Finding(check, "warning", detail, f"The link or a host is slow. {INTERFACE}")
        else:
            yield Finding(check, "ok", detail)


def _timed(group: Group, call: Callable[[int], bool], size: int) -> tuple[float, bool]:
    """Return the slowest worker's best time, and whether all results were right on all workers."""
    times, right = [], True
    for _ in range(REPEATS):
        start = time.perf_counter()
        right &= call(size)
        times.append(time.perf_counter() - start)
    seconds, results = zip(*group.all_gather_object((min(times), right)), strict=True)
    return max(seconds), all(results)
