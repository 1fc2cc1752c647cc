"""The workers of a run, as seen from one of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

Item = TypeVar("Item")


@dataclass(frozen=True)
class Group:
    """Collectives over torch's default process group. A lone worker needs no process group."""

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    @classmethod
    def joined(cls, device: torch.device) -> "Group":
        return cls(dist.get_rank(), dist.get_world_size(), device)

    def sum_in_place(self, tensor: Tensor) -> None:
        if self.size > 1:
            dist.all_reduce(tensor)

    def max_in_place(self, tensor: Tensor) -> None:
        if self.size > 1:
            dist.all_reduce(tensor, dist.ReduceOp.MAX)

    def copy_from_first(self, tensor: Tensor) -> None:
        if self.size > 1:
            dist.broadcast(tensor, 0)

    def gather(self, item: Item) -> list[Item]:
        """Every worker's item, in rank order, on every worker."""
        items: list[Any] = [item] * self.size
        if self.size > 1:
            dist.all_gather_object(items, item)
        return items

    def barrier(self) -> None:
        if self.size > 1:
            dist.barrier()


# What every worker runs. It may pass news to the function given, which the driver hears.
Listener = Callable[[Any], None]
Work = Callable[[Group, Listener], None]
