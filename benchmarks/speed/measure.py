"""Time and peak memory, on the CPU or a GPU."""

import ctypes
import gc
import re
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import torch

Steps = Generator[None, None, None]  # takes a training step for each item, without end


class Stepper(NamedTuple):
    start: Callable[[], Steps]  # at the start of an epoch
    cycle: int = 1  # a step in so many samples for them all


class Cost(NamedTuple):
    seconds: float
    mib: float


def clock(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    return time.perf_counter()


def seconds_for(work: Callable[[], object], device: torch.device) -> float:
    start = clock(device)
    work()
    return clock(device) - start


def cost_of(work: Callable[[], object], device: torch.device) -> Cost:
    """With the most memory that `work` holds at once, beyond what was held before it.

    On the CPU that is resident memory, so torch, NumPy, Numba and DGL are counted alike. Freed
    memory goes back to the kernel first, or `work` would use it unseen. Mapped files do not count.
    """
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        held, seconds = torch.cuda.memory_allocated(device), seconds_for(work, device)
        return Cost(seconds, (torch.cuda.max_memory_allocated(device) - held) / 2**20)
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before, seconds, after = _resident(), seconds_for(work, device), _resident()
    rise = after["VmHWM"] - after["RssFile"] - after["RssShmem"] - before["RssAnon"]
    return Cost(seconds, max(rise, 4) / 2**10)  # a page at least, as it will be divided by


def _resident() -> dict[str, int]:
    status = Path("/proc/self/status").read_text()
    return {name: int(kib) for name, kib in re.findall(r"(\w+):\s+(\d+) kB", status)}


def turn(model: Stepper, seconds: float, device: torch.device) -> float:
    """The mean time of the whole cycles of steps that fill so many seconds.

    The first step shuffles the epoch and meets cold caches, so it does not count. The
    epoch is then closed, so that nothing of it runs in another model's turn.
    """
    with closing(model.start()) as steps:
        next(steps)
        start, count = clock(device), 0
        while count == 0 or count % model.cycle or time.perf_counter() - start < seconds:
            next(steps)
            count += 1
        return (clock(device) - start) / count
