"""A trainable point on the hyperboloid for every node, kept by the node's owner."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.geometry import hyperboloid
from hgnn_dist.geometry.adam import adam_step
from hgnn_dist.geometry.manifolds import Hyperboloid
from hgnn_dist.graph.keyed import uniform_rows
from hgnn_dist.graph.routing import Route
from hgnn_dist.graph.rows import assemble, chunk_rows
from hgnn_dist.graph.view import GraphView
from hgnn_dist.group import Group

INITIAL_RADIUS = 0.1


class NodeTable:
    """Only the rows in a step's batch move, and each counts its own steps for Adam's correction.

    A step is `rows`, a backward pass, `collect` and `step`, on every worker. Rows and moments are
    in host memory.
    """

    def __init__(self, graph: GraphView, group: Group, dim: int, seed: int) -> None:
        self._graph, self._channel, self._device = graph, group.table_channel, group.device
        self.column_rms = torch.zeros(dim)
        self.keys = graph.own("keys")
        self.points = torch.from_numpy(uniform_rows(self.keys, dim, seed))
        for chunk in self.points.split(chunk_rows(dim)):
            chunk.copy_(hyperboloid.exp_origin(chunk * INITIAL_RADIUS * (3 / dim) ** 0.5))
        # NumPy's zeros take no memory until they are written, which `keep_best` never does.
        self.best, self.exp_avg, self.exp_avg_sq, self.steps = (
            torch.from_numpy(np.zeros((len(self.keys), width), np.float32))
            for width in (dim, dim, 1, 1)
        )
        self._saved = ["points", "best", "exp_avg", "exp_avg_sq", "steps"]

    def keep_best(self) -> None:
        """From now on give the best epoch's points, and take up nothing else."""
        self.points, self._saved = self.best, ["best"]

    def prepare(self, nodes: np.ndarray) -> np.ndarray:
        return nodes

    def rows(self, nodes: np.ndarray) -> Tensor:
        """The points of these distinct nodes, as tangent vectors at the origin."""
        self._route = route = Route(self._channel, self._graph.bounds, nodes)
        asked = self.points.index_select(0, torch.from_numpy(route.asked - self._graph.nodes.start))
        got = assemble(len(nodes), [route.answer(asked.numpy(), np.arange(len(nodes)))])
        self._lent = torch.from_numpy(got).to(self._device).requires_grad_()
        return hyperboloid.log_origin(self._lent)

    def own_rows(self, step: int) -> Iterator[Tensor]:
        for chunk in self.points.split(step):
            yield hyperboloid.log_origin(chunk.to(self._device))

    def collect(self) -> float:
        """Sum each row's gradients at its owner. Returns the squared norm of this worker's."""
        assert self._lent.grad is not None
        grads = torch.from_numpy(self._route.forward(self._lent.grad.cpu().numpy()))
        nodes, position = np.unique(self._route.asked, return_inverse=True)
        self._touched = torch.from_numpy(nodes - self._graph.nodes.start)
        self._grad = grads.new_zeros(len(nodes), grads.shape[1])
        self._grad.index_add_(0, torch.from_numpy(position), grads)
        return float(self._grad.square().sum())

    def step(self, lr: float, scale: float) -> None:
        """Move the rows collected, with their gradients multiplied by `scale`."""
        arrays, manifold = (self.points, self.exp_avg, self.exp_avg_sq, self.steps), Hyperboloid()
        point, first, second, steps = (array.index_select(0, self._touched) for array in arrays)
        gradient = manifold.gradient(point, self._grad * scale)
        moved = adam_step(manifold, point, gradient, (first, second), steps + 1, lr)
        for array, rows in zip(arrays, (*moved, steps + 1), strict=True):
            array.index_copy_(0, self._touched, rows)

    def _fields(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in self._saved}

    def shard(self) -> dict[str, Tensor]:
        return {"keys": torch.tensor(self.keys), **self._fields()}

    def take_up(self, shard: dict[str, Any] | None) -> None:
        """Hand the rows of a saved shard to their present owners. Every worker calls this."""
        shard = shard or {name: rows[:0] for name, rows in self.shard().items()}
        step = chunk_rows(self.points.shape[1])
        chunks = (slice(at, at + step) for at in range(0, len(shard["keys"]), step))
        for chunk in self._channel.together(chunks, slice(0)):
            nodes = np.asarray(self._graph.take("by_key", shard["keys"][chunk].numpy()))
            route = Route(self._channel, self._graph.bounds, nodes)
            rows = torch.from_numpy(route.asked - self._graph.nodes.start)
            for name, array in self._fields().items():
                array[rows] = torch.from_numpy(route.forward(shard[name][chunk].numpy()))
