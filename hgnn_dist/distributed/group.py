"""A worker's view of the process group: its rank, its device and the collectives."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from hgnn_dist.distributed import mailboxes
from hgnn_dist.distributed.channel import TIMEOUT, Channel, collective

Item = TypeVar("Item")


@dataclass(frozen=True)
class Group:
    """Collectives over torch's default process group. A single worker needs no process group.

    Attributes:
        rank: This worker's rank.
        size: The number of workers.
        device: Where this worker keeps its model.
        stop: Set on any one worker to ask all of them to save a checkpoint and stop.
    """

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    stop: threading.Event = field(default_factory=threading.Event)

    @classmethod
    def from_process_group(cls, device: torch.device) -> "Group":
        """Return the group of a process that has called `init_process_group`."""
        return cls(dist.get_rank(), dist.get_world_size(), device)

    @cached_property
    def graph_channel(self) -> Channel:
        """The channel for neighbours and features. In training, the prefetching thread uses it."""
        return Channel(self.rank, self.size, self.open_mailboxes())

    @cached_property
    def table_channel(self) -> Channel:
        """The channel for node table rows, which change at each step and cannot be prefetched."""
        return Channel(self.rank, self.size, self.open_mailboxes())

    def open_mailboxes(self) -> mailboxes.Mailboxes | None:
        """Connect the workers through shared memory, if all are on one host."""
        spin = self.device.type == "cpu"  # a GPU's worker has two busy threads
        with collective():
            return mailboxes.connect(
                self.rank, self.size, self.all_gather_object, TIMEOUT.total_seconds(), spin
            )

    def all_reduce_max(self, tensor: Tensor) -> None:
        """Replace `tensor`, in place, by its elementwise maximum over the workers."""
        self._call(dist.all_reduce, tensor, dist.ReduceOp.MAX)

    def broadcast(self, tensor: Tensor) -> None:
        """Replace `tensor`, in place, by rank 0's."""
        self._call(dist.broadcast, tensor, 0)

    def all_gather_object(self, item: Item) -> list[Item]:
        """Return every worker's item, in rank order."""
        items: list[Any] = [item] * self.size
        self._call(dist.all_gather_object, items, item)
        return items

    def broadcast_object(self, item: Item) -> Item:
        """Return rank 0's item."""
        items = [item]
        self._call(dist.broadcast_object_list, items, 0)
        return items[0]

    def barrier(self) -> None:
        self._call(dist.barrier)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> None:
        if self.size > 1:
            with collective():
                function(*arguments)


# A callback that takes a worker's message, such as its progress, to the driver.
MessageCallback = Callable[[Any], None]
# The function that every worker runs.
Work = Callable[[Group, MessageCallback], None]
