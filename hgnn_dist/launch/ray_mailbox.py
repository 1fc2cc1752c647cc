"""The actor through which Ray workers and their driver talk, and the threads on either side.

`ray.train.report` cannot carry the messages, since it is a barrier across all workers. Every call
takes a few milliseconds from the workers' cores, so whoever must react quickly waits in a long one.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError

from hgnn_dist.distributed.group import Group, MessageCallback
from hgnn_dist.launch.notices import Notice
from hgnn_dist.launch.ray_runtime import start_actor_on_this_node

COLLECT_SECONDS = 1.0
HEARTBEAT_SECONDS = 5.0
SILENT_SECONDS = 35  # Ray itself takes just over a minute to give up on a host that does not answer


def _start(workers: int) -> Any:
    class Mailbox:  # a local class is pickled by value, so its process imports no torch
        def __init__(self) -> None:
            self.messages: list[bytes] = []  # unpickling them would import torch
            self.stopped = threading.Event()
            self.last_heartbeat: dict[int, float] = {}

        def post(self, message: bytes) -> None:
            self.messages.append(message)

        def collect(self) -> list[bytes]:
            messages, self.messages = self.messages, []
            return messages

        def stop(self) -> None:
            self.stopped.set()

        @ray.method(concurrency_group="waiting")  # the other methods stay in order, on one thread
        def heartbeat(self, rank: int, wait: float) -> tuple[bool, list[int]]:
            """Wait for a request to stop. Return whether it came, and the ranks that are silent."""
            self.last_heartbeat[rank] = now = time.monotonic()
            heard = self.last_heartbeat.copy().items()
            silent = sorted(other for other, at in heard if now - at > SILENT_SECONDS)
            return self.stopped.wait(0 if silent else wait), silent

    return start_actor_on_this_node(Mailbox, concurrency_groups={"waiting": workers})


@contextmanager
def opened(workers: int, deliver: MessageCallback, stop: threading.Event) -> Iterator[Any]:
    """On the driver: yield a new mailbox, deliver its messages, and pass `stop` on to it."""
    mailbox, done = _start(workers), threading.Event()
    relay = threading.Thread(target=_relay, args=(mailbox, deliver, done), daemon=True)
    relay.start()
    threading.Thread(target=_pass_on_stop, args=(mailbox, stop, done), daemon=True).start()
    try:
        yield mailbox
    finally:
        done.set()
        relay.join()
        ray.kill(mailbox)


def _relay(mailbox: Any, deliver: MessageCallback, done: threading.Event) -> None:
    last = False
    with suppress(RayError):  # if the mailbox is gone, the workers notice that too and exit
        while not last:
            last = done.wait(COLLECT_SECONDS)
            for message in ray.get(mailbox.collect.remote()):
                deliver(cloudpickle.loads(message))


def _pass_on_stop(mailbox: Any, stop: threading.Event, done: threading.Event) -> None:
    while not done.is_set():
        if stop.wait(COLLECT_SECONDS) and not done.is_set():
            mailbox.stop.remote()
            return


@contextmanager
def attended(mailbox: Any, group: Group) -> Iterator[MessageCallback]:
    """On a worker: send heartbeats, and yield a function that posts a message."""
    threading.Thread(target=_send_heartbeats, args=(mailbox, group), daemon=True).start()
    posted: deque[Any] = deque(maxlen=1)  # calls arrive in order, so only the last is waited for
    try:
        yield lambda message: posted.append(mailbox.post.remote(cloudpickle.dumps(message)))
    finally:
        ray.get(list(posted))


def _send_heartbeats(mailbox: Any, group: Group) -> None:
    """Pass on a request to stop, and exit if the driver or another worker is gone."""
    silent: list[int] = []
    with suppress(RayError):
        while not silent:
            stop, silent = ray.get(mailbox.heartbeat.remote(group.rank, HEARTBEAT_SECONDS))
            if stop:
                group.stop.set()
                time.sleep(1)
        # Ray will tell only of this process's exit, and guess at a lack of memory.
        text = f"Worker {silent[0]} has not answered for {SILENT_SECONDS} s, so the others exit."
        ray.get(mailbox.post.remote(cloudpickle.dumps(Notice(__name__, text))))
    os._exit(1)
