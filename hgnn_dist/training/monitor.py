"""Where a run's time goes, and the curves that TensorBoard shows."""

import resource
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

from hgnn_dist.settings import flatten


class Stopwatch:
    """Divides the time since its creation among phases."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.seconds = {"sampling": 0.0, "compute": 0.0, "waiting": 0.0}
        self._last = time.perf_counter()

    def lap(self, phase: str) -> None:
        if self.device.type == "cuda":  # or queued work would be charged to a later phase
            torch.cuda.synchronize(self.device)
        now = time.perf_counter()
        self.seconds[phase] += now - self._last
        self._last = now


class Curves:
    """Scalars by optimiser step. With no folder, as on all workers but the first, it is idle."""

    def __init__(self, folder: Path | None, first_step: int) -> None:
        # purge_step hides what an interrupted run logged after its last checkpoint.
        self._writer = SummaryWriter(str(folder), purge_step=first_step) if folder else None

    def add(self, step: int, groups: Mapping[str, Mapping[str, float]]) -> None:
        if self._writer:
            for tag, value in flatten(groups).items():
                self._writer.add_scalar(tag.replace(".", "/"), value, step)

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()


def peak_memory_mb() -> float:
    """This process's largest resident size so far, mapped pages included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
