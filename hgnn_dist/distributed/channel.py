"""Collectives on NumPy arrays in host memory, and the errors that mean a lost worker."""

import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import accumulate
from typing import NamedTuple, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from hgnn_dist.distributed.mailboxes import Mailboxes
from hgnn_dist.errors import WorkersLost

Item = TypeVar("Item")

# A dead process is noticed at once, and a dead host by Ray or torchrun. This limit is for a hang.
TIMEOUT = timedelta(minutes=10)

# gloo raises a plain RuntimeError for every failure, and NCCL a DistBackendError even for a bad
# argument or a CUDA error. So only the text tells a lost connection or a time-out from a bug.
LOST_CONTACT = re.compile(
    "timed out|timeout|connection (closed|reset|refused)|broken pipe"
    "|socket (unexpectedly )?closed|read error|writev |connectFullMesh"  # gloo
    "|ncclRemoteError|ncclSystemError|communicator was aborted|retrieving ncclUniqueId",
    re.IGNORECASE,
)


@contextmanager
def collective() -> Iterator[None]:
    """Turn a lost connection or a time-out into WorkersLost, on which the workers are restarted.

    Any other error, such as a wrong shape, passes through, since a restart would only repeat it.
    """
    try:
        yield
    except (RuntimeError, ConnectionError, TimeoutError) as error:
        lost_by_type = isinstance(error, OSError | dist.DistNetworkError)
        if lost_by_type or LOST_CONTACT.search(str(error)):
            raise WorkersLost(f"contact with another worker was lost: {error}") from error
        raise


class Arrival(NamedTuple):
    """The [sum(counts), ...] rows that an exchange brought, in rank order, and their [W] counts."""

    rows: np.ndarray
    counts: np.ndarray


class Channel:
    """Collectives apart from the default process group, so that a background thread can use them.

    Only one thread may use a channel at a time. Every worker must create it, and call its methods,
    in the same order.

    Args:
        mailboxes: If the workers share a host. Otherwise the channel is a new gloo group.

    Attributes:
        rank: This worker's rank.
        size: The number of workers, W.
        remote: Whether messages go over the network.
        bytes_sent: The bytes sent to other workers so far.
        waited: The seconds spent so far in waiting for rows, by `threading.get_ident`.
    """

    def __init__(self, rank: int, size: int, mailboxes: Mailboxes | None = None) -> None:
        self.rank, self.size, self._mailboxes = rank, size, mailboxes
        self.remote, self.bytes_sent = size > 1 and mailboxes is None, 0
        self.waited: defaultdict[int, float] = defaultdict(float)
        self._unfinished: Callable[[], Arrival] | None = None
        with collective():
            self._group = dist.new_group(timeout=TIMEOUT, backend="gloo") if self.remote else None

    def start(
        self, rows: np.ndarray, sent: np.ndarray, received: np.ndarray | None = None
    ) -> Callable[[], Arrival]:
        """Begin to send consecutive slices of `rows` to the ranks, and to receive one from each.

        Args:
            rows: [sum(sent), ...] of any dtype, ordered by the rank that they go to. They must not
                change until the exchange is over.
            sent: [W] the number of rows for each rank.
            received: [W] the number of rows from each rank, if known. That saves gloo a round.

        Returns:
            A function that waits for the rows.
        """
        if self.size == 1:
            return lambda: Arrival(rows, sent)
        row_bytes = rows.itemsize * math.prod(rows.shape[1:])
        if self._unfinished:  # one exchange at a time
            self._unfinished()
        if received is None and (self.remote or not row_bytes):
            ones = np.ones(self.size, np.int64)
            received = self.all_to_all(sent.astype(np.int64), ones, ones)
        sizes = [row_bytes * count for count in sent.tolist()]
        if sum(sizes) != rows.nbytes:
            raise RuntimeError(f"the counts do not add up to the {len(rows)} rows to be sent")
        self.bytes_sent += sum(sizes) - sizes[self.rank]
        with collective():
            finish = (self._by_gloo if self.remote else self._by_mailbox)(rows, sizes, received)
        arrived: list[Arrival] = []

        def wait() -> Arrival:
            if not arrived:
                began, self._unfinished = time.perf_counter(), None
                with collective():
                    arrived.append(finish())
                self.waited[threading.get_ident()] += time.perf_counter() - began
            return arrived[0]

        self._unfinished = wait
        return wait

    def _by_gloo(
        self, rows: np.ndarray, sizes: list[int], received: np.ndarray | None
    ) -> Callable[[], Arrival]:
        assert received is not None
        out = np.empty((received.sum(), *rows.shape[1:]), rows.dtype)
        splits = (received * rows.itemsize * math.prod(rows.shape[1:])).tolist()
        into = torch.from_numpy(_bytes(out)).split(splits)
        parts = torch.from_numpy(_bytes(np.require(rows, None, "W"))).split(sizes)
        # gloo sends only once the receiver has said that it is ready. Its own all-to-all says so
        # after sending, down the same socket, and then the two directions take turns.
        peers, group = [(self.rank + it) % self.size for it in range(1, self.size)], self._group
        works = [dist.irecv(into[it], it, group) for it in peers if splits[it]]
        works += [dist.isend(parts[it], it, group) for it in peers if sizes[it]]
        into[self.rank].copy_(parts[self.rank])

        def finish() -> Arrival:
            for work in filter(None, works):
                work.wait(TIMEOUT)
            return Arrival(out, received)

        return finish

    def _by_mailbox(
        self, rows: np.ndarray, sizes: list[int], received: np.ndarray | None
    ) -> Callable[[], Arrival]:
        mailboxes, ends = self._mailboxes, [0, *accumulate(sizes)]
        assert mailboxes
        mailboxes.send(_bytes(rows), ends, ends[1:])

        def finish() -> Arrival:
            parts, counts = mailboxes.receive(), received
            if counts is None:
                row_bytes = rows.itemsize * math.prod(rows.shape[1:])
                counts = np.array([len(part) // row_bytes for part in parts])
            out = np.concatenate(parts).view(rows.dtype)
            return Arrival(out.reshape(sum(counts.tolist()), *rows.shape[1:]), counts)

        return finish

    def all_to_all(
        self, rows: np.ndarray, sent: np.ndarray, received: np.ndarray | None = None
    ) -> np.ndarray:
        """`start` an exchange and wait for it. Return the rows, ordered by the rank they left."""
        return self.start(rows, sent, received)().rows

    def all_gather(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows of all workers, in rank order. Workers may have different numbers."""
        return self.all_to_all(np.concatenate([rows] * self.size), np.full(self.size, len(rows)))

    def gather(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows of all workers, in rank order, on rank 0. Other ranks get no rows."""
        return self.all_to_all(rows, len(rows) * (np.arange(self.size) == 0))

    def in_lockstep(self, items: Iterable[Item], filler: Item) -> Iterator[Item]:
        """Yield this worker's items, and then `filler` until no worker has any left.

        Every worker gets the same number of items, so the loop's body may call collectives.
        """
        remaining, ones = iter(items), np.ones(self.size, np.int64)
        while True:
            item = next(remaining, None)
            if not self.all_to_all(ones * (item is not None), ones, ones).any():
                return
            yield filler if item is None else item


def _bytes(rows: np.ndarray) -> np.ndarray:
    """View an array as flat uint8. It is copied only if it is not contiguous."""
    return np.ascontiguousarray(rows).reshape(-1).view(np.uint8)
