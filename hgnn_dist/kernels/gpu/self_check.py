"""Run every Triton operator on a small input, to find out whether it is correct on a device."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from hgnn_dist.geometry import ball
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels import reference
from hgnn_dist.kernels.gpu import adam, distance, layer, relation, sparse
from hgnn_dist.kernels.moments import AdamState

WIDTH = 64  # the default of model.dim, so that most runs use exactly the binaries that were checked
SOURCES, DESTINATIONS = 90, 40
# Relative to a result's largest entry. Rounding gives about 1e-6.
TOLERANCE = 2e-4


def compare(device: torch.device) -> None:
    """Raise ArithmeticError unless the kernels match the reference in float64 on the CPU."""
    for kernel, inputs in _cases():
        name = kernel.__name__
        got = _results(kernel, _to(inputs, device, torch.float32))
        want = _results(getattr(reference, name), _to(inputs, torch.device("cpu"), torch.float64))
        for actual, expected in zip(got, want, strict=True):
            error = float((actual - expected).abs().max() / expected.abs().max())
            if not error < TOLERANCE:
                raise ArithmeticError(f"{name} differs from the reference by {error:.1e}")


def _cases() -> Iterator[tuple[Callable, list]]:
    """Yield each operator with its arguments."""
    generator = torch.Generator().manual_seed(0)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32)

    # Node 0 is isolated, 1's only neighbour is a copy of it, 2 is a hub, and the rest share node 3.
    others = torch.randint(SOURCES, (DESTINATIONS - 3,), generator=generator).tolist()
    neighbours = [[], [4], list(range(SOURCES)), *([3, other] for other in others)]
    indptr = torch.tensor([0, *map(len, neighbours)]).cumsum(0)
    block = Block(indptr, torch.tensor([j for sources in neighbours for j in sources]))
    rows = normal(SOURCES, WIDTH) * torch.logspace(-0.5, -2.7, SOURCES)[:, None]
    rows[4], rows[5] = rows[1], 0
    shared = [normal(WIDTH) / 10, normal(2, WIDTH) / 2, torch.tensor(1.7)]
    yield layer.convolve, [rows, *shared, block]
    yield layer.convolve, [rows, *shared, block, normal(len(block.indices))]
    isometries = Isometries(normal(3, WIDTH // 2), normal(3, WIDTH) / 10, normal(3).exp())
    relations = torch.arange(len(block.indices)) % 3
    yield relation.relate, [rows, isometries, *shared[1:], block.indices, relations]
    yield layer.aggregate, [ball.exp_origin(rows), normal(SOURCES, 2), block]
    yield distance.squared_distance, [rows, rows.roll(3, 0), shared[2]]
    features = SparseRows(block.indptr, block.indices, normal(len(block.indices)))
    yield sparse.project, [features, normal(WIDTH, SOURCES)]

    steps = torch.arange(float(SOURCES))[:, None] ** 2
    points = AdamState(rows, normal(SOURCES, WIDTH), 1 + normal(SOURCES, 1) ** 2, steps)
    moved = torch.randperm(SOURCES, generator=generator)[:DESTINATIONS]
    euclidean = AdamState(normal(1500), normal(1500), normal(1500) ** 2, torch.tensor([2.0]))
    grads, decay, eps = normal(1500), normal(1500).abs(), normal(1500).abs()
    for scale in torch.tensor(0.5), torch.tensor(torch.nan):
        yield adam.move_points, [points, moved, normal(DESTINATIONS, WIDTH), 0.3, scale]
        yield adam.move_euclidean, [euclidean, grads, decay, eps, 0.3, scale]


def _to(value: Any, device: torch.device, dtype: torch.dtype) -> Any:
    """Copy nested arguments to `device`, converting floating tensors to `dtype`."""
    if isinstance(value, Tensor):
        return value.to(device, dtype if value.is_floating_point() else None, copy=True)
    if isinstance(value, Block):
        return value.to(device)
    if isinstance(value, list | tuple):
        parts = [_to(part, device, dtype) for part in value]
        return parts if isinstance(value, list) else type(value)(*parts)
    return value


def _joined(result: Any) -> Tensor:
    """Return an operator's result as one tensor. Points and their scores are put side by side."""
    return result if isinstance(result, Tensor) else torch.cat([*result[0], result[1]], dim=1)


def _differentiable(inputs: list) -> list[Tensor]:
    """Return the tensors among an operator's arguments for which it has a gradient."""
    groups = (it if isinstance(it, ball.Points | Isometries) else [it] for it in inputs)
    return [x for it in groups for x in it if isinstance(x, Tensor) and x.is_floating_point()]


def _results(operator: Callable, inputs: list) -> list[Tensor]:
    """Return Adam's state after the step or, for other operators, the output and gradients."""
    if isinstance(inputs[0], AdamState):
        operator(*inputs)
        results = list(inputs[0])
    else:
        leaves = [x.requires_grad_() for x in _differentiable(inputs)]
        out = _joined(operator(*inputs))
        probe = torch.arange(out.numel(), dtype=torch.float32).sin().view(out.shape)
        results = [out.detach(), *torch.autograd.grad(out, leaves, probe.to(out))]
    return [result.cpu().double() for result in results]
