"""Keeping every worker's copy of the model and its moments the same, and measuring that."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hgnn_dist.config import TrainConfig
from hgnn_dist.graph.node_table import NodeTable
from hgnn_dist.group import Group

HEADER = 4  # the loss, the node table's squared gradient, and the two wishes


class Verdict(NamedTuple):
    """What all workers know after a step."""

    loss: float | None  # None if anything was not finite, and no step was taken
    save: bool
    stop: bool


class Replica:
    """One worker's copy. Equal summed gradients and a deterministic optimiser keep copies equal."""

    def __init__(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        group: Group,
        table: NodeTable | None = None,
    ) -> None:
        self.optimizer, self.group, self.table = optimizer, group, table
        self.parameters = list(model.parameters())
        # All that workers must agree on is in one buffer, so a step costs one all-reduce.
        sizes = [parameter.numel() for parameter in self.parameters]
        self.buffer = torch.zeros(HEADER + sum(sizes), device=group.device)
        self.gradients = self.buffer[HEADER:]
        for parameter, view in zip(self.parameters, self.gradients.split(sizes), strict=True):
            parameter.grad = view.view_as(parameter)

    def backward(self, loss: Tensor) -> None:
        self.buffer.zero_()
        self.buffer[0] = loss.detach()
        loss.backward()

    def reduce(self, save: bool, stop: bool) -> None:
        """Sum the gradients, and tell all workers if this one wishes to save or to stop."""
        square = self.table.collect() if self.table else 0.0
        if square or save or stop:
            self.buffer[1:HEADER] = torch.tensor([square, save, stop])
        self.group.sum_in_place(self.buffer)

    def step(self, train: TrainConfig, schedule: float) -> Verdict:
        """Step at `schedule` times the learning rates. Every worker judges the same buffer."""
        dense = self.gradients.square().sum(0, keepdim=True)
        loss, sparse, save, stop, square = torch.cat([self.buffer[:HEADER], dense]).tolist()
        norm = math.sqrt(square + sparse)
        if not math.isfinite(loss + norm):
            return Verdict(None, save > 0, stop > 0)
        scale = train.max_grad_norm / norm if 0 < train.max_grad_norm < norm else 1.0
        if scale < 1:
            self.gradients.mul_(scale)
        for group in self.optimizer.param_groups:
            group["lr"] = train.lr * schedule
        self.optimizer.step()
        if self.table:
            self.table.step(train.table_lr * schedule, scale)
        return Verdict(loss, save > 0, stop > 0)

    def _state(self) -> list[Tensor]:
        moments = [
            value
            for parameter in self.parameters
            for value in self.optimizer.state.get(parameter, {}).values()
            if isinstance(value, Tensor)
        ]
        return [tensor.detach() for tensor in (*self.parameters, *moments)]

    def max_difference(self) -> float:
        """The largest difference between any two workers in any parameter or moment."""
        values = torch.cat([tensor.flatten() for tensor in self._state()])
        extremes = torch.stack([values, -values])
        self.group.max_in_place(extremes)
        return float(extremes.sum(dim=0).max())

    def copy_from_first(self) -> None:
        for tensor in self._state():
            self.group.copy_from_first(tensor)
