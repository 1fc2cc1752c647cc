"""Riemannian Adam (Bécigneul and Ganea, ICLR 2019)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import ParamsT

from hgnn_dist.config import TrainConfig
from hgnn_dist.geometry.manifolds import manifold_of


class RiemannianAdam(torch.optim.Optimizer):
    """Adam that moves each point along a geodesic and transports its first moment with it.

    A point has one second moment, its gradient's squared length, so that updates do not depend on
    the choice of axes. On ordinary parameters this is `torch.optim.Adam`.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(
            params, {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        )

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for point in group["params"]:
                if point.grad is not None:
                    self._update(point, point.grad, group)
        return loss

    @torch.no_grad()
    def _update(self, point: Tensor, grad: Tensor, group: dict[str, Any]) -> None:
        manifold, state = manifold_of(point), self.state[point]
        beta1, beta2 = group["betas"]
        gradient = manifold.gradient(point, grad)
        if group["weight_decay"]:
            gradient = gradient + group["weight_decay"] * manifold.outward(point)
        square = manifold.square(gradient)
        if not state:
            state.update(
                step=0, exp_avg=torch.zeros_like(grad), exp_avg_sq=torch.zeros_like(square)
            )
        state["step"] += 1
        first = state["exp_avg"].lerp_(gradient, 1 - beta1)
        second = state["exp_avg_sq"].lerp_(square, 1 - beta2)
        spread = (second / (1 - beta2 ** state["step"])).sqrt_().add_(group["eps"])
        step = (first / spread).mul_(-group["lr"] / (1 - beta1 ** state["step"]))
        moved, state["exp_avg"] = manifold.move(point, step, first)
        point.copy_(moved)


def optimizer_for(model: torch.nn.Module, train: TrainConfig) -> RiemannianAdam:
    curvatures, biases, matrices = (
        [parameter for parameter in model.parameters() if min(parameter.dim(), 2) == rank]
        for rank in range(3)
    )
    groups: list[dict[str, Any]] = [
        # A curvature's gradient is a difference of large sums. Where it is truly zero, the usual
        # eps would turn its rounding error, which depends on the worker count, into a full step.
        {"params": curvatures, "eps": 1e-4},
        {"params": biases},
        {"params": matrices, "weight_decay": train.weight_decay},
    ]
    return RiemannianAdam(groups, train.lr)
