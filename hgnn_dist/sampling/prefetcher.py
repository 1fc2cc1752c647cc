"""Preparing batches in the background, and copying them to the device without blocking it."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch import Tensor

Batch = TypeVar("Batch")

PREFETCH_DEPTH = 2


class Prefetcher:
    """Makes batches on a background thread while the current one is trained on.

    For a GPU that thread has its own CUDA stream, and copies batches through pinned memory. A CPU
    has no spare time, so it prefetches only if making a batch involves waiting.

    Args:
        device: Where the batches are used.
        waits: Whether making a batch waits for the network.

    Attributes:
        depth: How many batches are made ahead of the one in use. It is 0 without prefetching.
    """

    def __init__(self, device: torch.device, waits: bool) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self.depth = PREFETCH_DEPTH if waits or self._stream is not None else 0

    def __call__(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Yield the batches in order, with their tensors on the device.

        `batches` may make collective calls. Workers that stop at the same step have started the
        same batches, and they finish those before they return.
        """
        if self.depth == 0:
            yield from batches
            return
        with ThreadPoolExecutor(1, "batches") as pool:
            pending = deque(pool.submit(self._make, batches) for _ in range(self.depth))
            while (made := pending.popleft().result())[0] is not None:
                pending.append(pool.submit(self._make, batches))
                yield self._wait_for(*made)

    def _make(self, batches: Iterator[Batch]) -> tuple[Batch | None, Any]:
        """Return the next batch or None, and on a GPU the event that marks the end of its copy."""
        if self._stream is None:
            return next(batches, None), None
        with torch.cuda.device(self._device), torch.cuda.stream(self._stream):
            return map_tensors(self._upload, next(batches, None)), self._stream.record_event()

    def _upload(self, tensor: Tensor) -> Tensor:
        # torch keeps a pool of pinned buffers, and reuses one only when its copy is done.
        return tensor.pin_memory().to(self._device, non_blocking=True) if tensor.is_cpu else tensor

    def _wait_for(self, batch: Any, ready: Any) -> Any:
        """Return the batch, once the current CUDA stream has been told to wait for its copy."""
        if ready is not None:
            stream = torch.cuda.current_stream(self._device)
            stream.wait_event(ready)
            # Otherwise the other stream could reuse the memory while a queued step still needs it.
            map_tensors(lambda tensor: tensor.record_stream(stream), batch)
        return batch


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    """Apply a function to every tensor in nested lists and tuples, and keep everything else."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, list | tuple):
        items = [map_tensors(function, item) for item in value]
        return getattr(value, "_make", type(value))(items)
    return value
