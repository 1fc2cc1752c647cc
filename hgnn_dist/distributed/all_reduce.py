"""An asynchronous all-reduce that sums the same buffer over the workers at every step."""

from typing import Any

import numpy as np
import torch.distributed as dist
from torch import Tensor

from hgnn_dist.distributed.channel import collective
from hgnn_dist.distributed.group import Group
from hgnn_dist.distributed.mailboxes import Mailboxes

# In shared memory each worker reads all the buffers, so beyond this sum gloo's ring is better.
MAX_LOCAL_BYTES = 1 << 24


class TorchAllReduce:
    """An all-reduce by gloo or NCCL. On a GPU, `wait` blocks the CUDA stream and not the host."""

    def __init__(self, buffer: Tensor, workers: int) -> None:
        self._buffer, self._single_worker = buffer, workers == 1
        self._work: Any = None

    def start(self) -> None:
        """Begin the all-reduce. The buffer must not be read or written until `wait` returns."""
        if not self._single_worker:
            with collective():
                self._work = dist.all_reduce(self._buffer, async_op=True)

    def wait(self) -> None:
        """Wait until the buffer holds the sum, which is the same on every worker."""
        if self._work:
            with collective():
                self._work.wait()

    def close(self) -> None:
        self._work = None


class SharedMemoryAllReduce:
    """The same for CPU workers on one host. Each sums all the buffers, in the order of ranks."""

    def __init__(self, buffer: Tensor, workers: int, mailboxes: Mailboxes) -> None:
        self._buffer, self._mailboxes = buffer.numpy(), mailboxes
        self._message = self._buffer.view(np.uint8), [0] * workers, [buffer.nbytes] * workers

    def start(self) -> None:
        with collective():
            self._mailboxes.send(*self._message)

    def wait(self) -> None:
        with collective():
            first, second, *rest = (it.view(self._buffer.dtype) for it in self._mailboxes.receive())
        np.add(first, second, out=self._buffer)
        for other in rest:
            self._buffer += other

    def close(self) -> None:
        self._mailboxes.close()


def all_reduce_for(group: Group, buffer: Tensor) -> TorchAllReduce | SharedMemoryAllReduce:
    """Choose the fastest all-reduce for `buffer`. Every worker must call this.

    Args:
        group: The workers.
        buffer: [N] the tensor to sum, of the same size and dtype on every worker.

    Returns:
        An all-reduce, of the same kind on every worker. The caller must close it.
    """
    small = buffer.is_cpu and group.size * buffer.nbytes <= MAX_LOCAL_BYTES
    if small and (mailboxes := group.open_mailboxes()):
        return SharedMemoryAllReduce(buffer, group.size, mailboxes)
    return TorchAllReduce(buffer, group.size)
