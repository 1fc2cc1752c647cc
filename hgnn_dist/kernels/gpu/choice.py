"""Use the Triton kernels on a device only once they have matched the reference there."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from types import ModuleType

import torch

from hgnn_dist.kernels import reference

log = logging.getLogger(__name__)


@cache
def checked(device: torch.device) -> ModuleType:
    """The Triton operators, or with a warning the reference. The first call waits for `device`."""
    try:
        from hgnn_dist.kernels.gpu import operators, trial

        with _plain_modes(device):
            trial.compare(device)
    except Exception as error:  # Triton, its compiler and the driver each have their own kinds
        # A compiler's message quotes the source first, and ends with the reason.
        reason = str(error).strip().rpartition("\n")[2]
        log.warning(
            "The Triton kernels cannot be used on %s (%s: %s). "
            "Using the torch reference, which is slower and needs more memory.",
            device,
            type(error).__name__,
            reason,
        )
        return reference
    return operators


@contextmanager
def _plain_modes(device: torch.device) -> Iterator[None]:
    """Set aside whatever the caller is under that would spoil the trial."""
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.device("cpu"))
        stack.enter_context(torch.autocast("cpu", enabled=False))
        # Activation checkpointing would count the trial's saved tensors among the model's.
        stack.enter_context(torch.autograd.graph.saved_tensors_hooks(_keep, _keep))
        if device.type == "cuda" and (mode := torch.cuda.get_sync_debug_mode()):
            stack.callback(torch.cuda.set_sync_debug_mode, mode)
            torch.cuda.set_sync_debug_mode(0)
        yield


def _keep(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach()
