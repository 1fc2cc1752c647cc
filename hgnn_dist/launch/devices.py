"""Trying a GPU before it is used. torch counts GPUs without starting CUDA, which may then fail."""

import logging
import warnings

import torch

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.errors import InputError

log = logging.getLogger(__name__)


class UnusableGpu(InputError):
    """A worker was given a GPU on which torch cannot compute. The message is the reason."""


def gpu_fault(index: int | None = None) -> str | None:
    """Return why torch cannot compute on a GPU of this machine, or None if it can.

    Args:
        index: The GPU to try a kernel on, which leaves a CUDA context there. With None, only the
            driver is tried, and no GPU's memory is taken.
    """
    with warnings.catch_warnings(record=True) as caught:  # torch gives the reason as a warning
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():
                built = torch.version.cuda
                plain = f"CUDA {built} does not start" if built else "torch was built without CUDA"
                return _first_line(caught[-1].message) if caught else plain
            if index is not None:
                torch.ones(1, device=torch.device("cuda", index)).add_(1).item()
        except (RuntimeError, AssertionError) as error:
            return _first_line(error)
    return None


def after_trial(cluster: ClusterConfig, fault: str | None) -> ClusterConfig:
    """Return the settings to go on with: the same without a `fault`, or else those for the CPU.

    Raises:
        InputError: There is a fault, and `cluster.device=cuda`.
    """
    if fault is None:
        return cluster
    if cluster.device == "cuda":
        raise InputError(
            f"cluster.device=cuda, but a GPU cannot be used: {fault}. Install a torch that suits "
            "the GPU and its driver, or set cluster.device=cpu."
        )
    log.warning("A GPU cannot be used, so the work is done on the CPU: %s.", fault)
    return cluster.model_copy(update={"device": "cpu"})


def on_this_machine(cluster: ClusterConfig, in_process: bool = False) -> ClusterConfig:
    """Try this machine's GPUs if they would be used. See `after_trial`.

    Args:
        in_process: Whether a lone worker would be this process, which may then take the first GPU.
    """
    gpus = 0 if cluster.device == "cpu" else torch.cuda.device_count()
    alone = in_process and (gpus if cluster.workers == "all" else cluster.workers) == 1
    return after_trial(cluster, gpu_fault(0 if alone else None) if gpus else None)


def _first_line(reason: object) -> str:
    return str(reason).strip().partition("\n")[0].partition(" (Triggered internally")[0].rstrip(".")
