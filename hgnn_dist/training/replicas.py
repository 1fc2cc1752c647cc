"""Keeping every worker's copy of the model and its moments the same, and measuring that."""

import math

import torch
from torch import Tensor, nn

from hgnn_dist.group import Group


class Replica:
    """One worker's copy. Equal summed gradients and a deterministic optimiser keep copies equal."""

    def __init__(self, model: nn.Module, optimizer: torch.optim.Optimizer, group: Group) -> None:
        self.optimizer, self.group = optimizer, group
        self.parameters = list(model.parameters())
        # The loss and all gradients are views of one buffer, so a step costs one all-reduce.
        sizes = [parameter.numel() for parameter in self.parameters]
        self.buffer = torch.zeros(1 + sum(sizes), device=group.device)
        self.gradients = self.buffer[1:]
        for parameter, view in zip(self.parameters, self.gradients.split(sizes), strict=True):
            parameter.grad = view.view_as(parameter)

    def backward(self, loss: Tensor) -> None:
        self.buffer.zero_()
        self.buffer[0] = loss.detach()
        loss.backward()

    def reduce(self) -> None:
        self.group.sum_in_place(self.buffer)

    def step(self, lr: float, max_norm: float) -> float | None:
        """Take the step and return the global loss, or neither if anything is not finite.

        The verdict comes from the summed buffer, which every worker has, so they all agree.
        """
        loss, square = torch.stack([self.buffer[0], self.gradients.square().sum()]).tolist()
        if not math.isfinite(loss + square):
            return None
        if 0 < max_norm < math.sqrt(square):
            self.gradients.mul_(max_norm / math.sqrt(square))
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        self.optimizer.step()
        return float(loss)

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
