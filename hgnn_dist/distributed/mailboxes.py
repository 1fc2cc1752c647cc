"""Messages between the workers of one host, through shared memory.

An exchange takes microseconds this way, and most of a millisecond by gloo.
"""

import mmap
import os
import select
import socket
import struct
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

MAX_WORKERS = 16  # each holds a few descriptors for every other
KEPT_BYTES = 1 << 24  # the memory of a longer message is given back
# How long to busy-wait for a peer. A core that sleeps is slow to wake, and its caches go cold.
SPIN_SECONDS = 0.01
NOTICE = struct.Struct("qq")  # where in the sender's outbox a message starts and ends

Gather = Callable[[Any], list[Any]]  # gives every worker's item, in rank order


class _Outbox:
    """An anonymous file that one worker writes, and all map."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._bytes = descriptor, np.empty(0, np.uint8)

    def read(self, start: int, stop: int) -> np.ndarray:
        if stop > len(self._bytes):
            self._bytes = np.frombuffer(mmap.mmap(self._descriptor, 0), np.uint8)
        return self._bytes[start:stop]

    def write(self, message: np.ndarray) -> None:
        room = len(self._bytes)
        if len(message) > room or room > max(2 * len(message), KEPT_BYTES):
            os.ftruncate(self._descriptor, max(2 * len(message), mmap.PAGESIZE))
            self._bytes = self._bytes[:0]
        self.read(0, len(message))[:] = message


class Mailboxes:
    """Every worker calls `send` and then `receive`, over and over.

    A worker copies its message to its outbox, and tells each peer over a socket which part to read.
    Two outboxes alternate, since a worker can be at most one exchange ahead of another. A worker
    that dies closes its sockets, which the others notice at once.

    Args:
        peers: A socket to each other worker, by its rank.
        timeout: The seconds after which a silent peer is given up.
        spin: Whether to busy-wait at first, which would slow the process's other threads.
    """

    def __init__(
        self, rank: int, peers: dict[int, socket.socket], timeout: float, spin: bool
    ) -> None:
        self._rank, self._peers, self._turn = rank, peers, 0
        self._timeout, self._spin_seconds = timeout, spin * SPIN_SECONDS
        opened = ExitStack()
        self.close = weakref.finalize(self, opened.close)
        files = {rank: [os.memfd_create("hgnn-dist") for _ in range(2)]}
        for peer in peers.values():
            peer.settimeout(timeout)
            socket.send_fds(opened.enter_context(peer), [b"."], files[rank])
        files |= {other: socket.recv_fds(peer, 1, 2)[1] for other, peer in peers.items()}
        for descriptors in files.values():
            for descriptor in descriptors:
                opened.callback(os.close, descriptor)
        if not all(files.values()):
            raise ConnectionError("it has ended")
        self._outboxes = [[_Outbox(it) for it in files[other]] for other in sorted(files)]
        self._pollers = {other: select.poll() for other in peers}
        for other, peer in peers.items():
            peer.setblocking(True)  # a time-out costs every call a poll of its own
            self._pollers[other].register(peer, select.POLLIN)

    def send(self, message: np.ndarray, starts: Sequence[int], stops: Sequence[int]) -> None:
        """Send `message[starts[r]:stops[r]]`, of uint8, to rank r. This does not wait."""
        self._turn, self._own = 1 - self._turn, (starts[self._rank], stops[self._rank])
        self._outboxes[self._rank][self._turn].write(message)
        for other, peer in self._peers.items():
            peer.send(NOTICE.pack(starts[other], stops[other]))

    def receive(self) -> list[np.ndarray]:
        """Wait for each rank's bytes, and return them. They are valid until the next `send`."""
        return [
            outboxes[self._turn].read(*(self._own if other == self._rank else self._notice(other)))
            for other, outboxes in enumerate(self._outboxes)
        ]

    def _notice(self, other: int) -> tuple[int, ...]:
        poll, spin_until = self._pollers[other].poll, time.perf_counter() + self._spin_seconds
        while not poll(0):
            if time.perf_counter() < spin_until:
                os.sched_yield()
            elif not poll(1000 * self._timeout):
                raise TimeoutError("it timed out")
        if not (notice := self._peers[other].recv(NOTICE.size)):
            raise ConnectionError("it has ended")
        return NOTICE.unpack(notice)


def connect(rank: int, size: int, gather: Gather, timeout: float, spin: bool) -> Mailboxes | None:
    """Open mailboxes if all workers share a host, and else return None. Every worker calls this."""
    if not 1 < size <= MAX_WORKERS or not hasattr(os, "memfd_create"):
        return None
    with (
        tempfile.TemporaryDirectory() as own_folder,
        socket.socket(socket.AF_UNIX) as server,
        ExitStack() as opened,
    ):
        with suppress(OSError):  # the path may be too long for a socket
            server.bind(str(Path(own_folder, "sock")))
            server.listen(size)
        peers: dict[int, socket.socket] = {}
        with suppress(OSError):  # connect to the lower ranks, and accept the higher ones below
            for other, folder in enumerate(gather(own_folder)[:rank]):
                peer = opened.enter_context(socket.socket(socket.AF_UNIX))
                peer.connect(str(Path(folder, "sock")))
                peer.send(bytes([rank]))
                peers[other] = peer
        if not all(gather(len(peers) == rank)):
            return None
        for _ in range(rank + 1, size):
            peer = opened.enter_context(server.accept()[0])
            peers[peer.recv(1)[0]] = peer
        opened.pop_all()
    return Mailboxes(rank, peers, timeout, spin)
