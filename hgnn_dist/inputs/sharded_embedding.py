"""A node table: a trainable point for every node, kept by the worker that owns the node."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hgnn_dist.errors import InputError
from hgnn_dist.geometry import hyperboloid
from hgnn_dist.geometry.adam import BETAS, adam_step
from hgnn_dist.geometry.manifolds import Euclidean
from hgnn_dist.graph.keyed import uniform_rows
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.inputs.row_requests import RowRequest
from hgnn_dist.jit import compiled
from hgnn_dist.kernels import Kernels, operators
from hgnn_dist.kernels.moments import AdamState
from hgnn_dist.store import fields
from hgnn_dist.store.node_ids import name_hashes
from hgnn_dist.store.routing import Route
from hgnn_dist.store.view import GraphView

INITIAL_RADIUS = 0.1


class ShardedEmbedding(nn.Module):
    """An embedding table whose rows are split over the workers, with a sparse Adam of its own.

    The trainer finds such tables among a model's submodules. A step is `forward`, a backward pass,
    `send_grads`, `reduce_grads` and `step`, on every worker. Only the rows in the batch move, and
    each counts its own steps for Adam's bias correction. Rows stay in host memory, and are not in
    `state_dict`: checkpoints hold each worker's `shard`.

    Args:
        graph: Decides which nodes are this worker's.
        dim: The width of a point.
        seed: Decides the first points, which do not depend on the number of workers.
        hyperbolic: Whether points lie on the hyperboloid at K = 1, or in Euclidean space.
        kernels: "auto" for the fused Adam step, or "reference" for plain torch.
        prefix: Starts the names of its arrays in a shard. Each table of a model needs its own.

    Attributes:
        points: [local nodes, dim] float32 coordinates.
        best: The same, at the best epoch so far.
    """

    def __init__(
        self,
        graph: GraphView,
        dim: int,
        seed: int,
        hyperbolic: bool,
        kernels: Kernels,
        prefix: str = "",
    ) -> None:
        super().__init__()
        self._graph, self._channel, self.prefix = graph, graph.group.table_channel, prefix
        self._hyperbolic, self.frozen, self.momentum = hyperbolic, False, BETAS[0]
        self._keys = graph.local(fields.KEYS)
        self.points = torch.from_numpy(uniform_rows(self._keys, dim, seed))
        for chunk in self.points.split(chunk_rows(dim)):
            tangents = chunk * INITIAL_RADIUS * (3 / dim) ** 0.5
            chunk.copy_(hyperboloid.exp_origin(tangents) if hyperbolic else tangents)
        self._move = operators(kernels, self.points).move_points if hyperbolic else _move_flat
        # NumPy's zeros take no memory until they are written, and inference never writes moments.
        self.best, self.exp_avg, self.exp_avg_sq, self.steps = (
            torch.from_numpy(np.zeros((len(self._keys), width), np.float32))
            for width in (dim, dim, 1 if hyperbolic else dim, 1)
        )
        self._saved = ["points", "best", "exp_avg", "exp_avg_sq", "steps"]
        self._slots = np.zeros(len(self._keys), np.int32)  # scratch for `_sum_repeats`
        self._loaded = np.zeros(len(self._keys), bool)
        self._incomplete = False  # whether the shards loaded so far leave out any worker's rows

    @cached_property
    def names(self) -> np.ndarray:
        """The hash of each local node's name, by which a run on another graph finds its row."""
        return name_hashes(self._graph.store, self._graph.local_parts.values())

    def start_at(self, tangents: Tensor, rows: Tensor | slice = slice(None)) -> None:
        """Replace this worker's first points, or those in a mask, by [n, dim] tangent vectors."""
        points = hyperboloid.exp_origin(tangents) if self._hyperbolic else tangents
        self.points[rows] = points.to(self.points)

    def use_best(self) -> None:
        """Switch to the best epoch's points for good. `load_shard` will load only those."""
        self.points, self._saved = self.best, ["best"]

    def request(self, nodes: np.ndarray) -> RowRequest:
        """Tell the owners of [N] distinct nodes that a later step will fetch them."""
        return RowRequest(self._graph, nodes, self._graph.channel, self._channel)

    def forward(self, request: RowRequest) -> Tensor:
        """Fetch the points of a request's N nodes, as [N, dim] tangent vectors at the origin."""
        self._refuse_if(self._incomplete, "more")
        self._route, rows = request.route, request.fetch(self.points.numpy())
        self._fetched = torch.from_numpy(rows).to(self._graph.group.device)
        return self._tangents(self._fetched.requires_grad_(not self.frozen))

    def local_chunks(self, size: int) -> Iterator[Tensor]:
        """Yield this worker's rows as tangent vectors on its device, `size` at a time."""
        self._refuse_if(self._incomplete, "more")
        for chunk in self.points.split(size):
            yield self._tangents(chunk.to(self._graph.group.device))

    def _tangents(self, points: Tensor) -> Tensor:
        return hyperboloid.log_origin(points) if self._hyperbolic else points

    def _local_rows(self, nodes: np.ndarray) -> Tensor:
        return torch.from_numpy(nodes - self._graph.nodes.start)

    def send_grads(self) -> None:
        """Begin to send the gradients of the fetched rows to their owners."""
        if not self.frozen:
            assert self._fetched.grad is not None
            self._arrival = self._route.start_forward(self._fetched.grad.cpu().numpy())

    def reduce_grads(self) -> float:
        """Wait for the gradients of this worker's rows, and return their sums' squared norm."""
        if self.frozen:
            return 0.0
        rows, grads = self._route.requested - self._graph.nodes.start, self._arrival().rows
        if self._channel.size > 1:  # several workers may have fetched a row
            count = _sum_repeats(rows, grads, self._slots)
            rows, grads = rows[:count], grads[:count]
        self._touched, self._grads = torch.from_numpy(rows), torch.from_numpy(grads)
        return float(self._grads.flatten().dot(self._grads.flatten()))

    def step(self, lr: float, scale: Tensor) -> None:
        """Move the rows that have gradients, times the scalar `scale`. If it is NaN, none moves."""
        if not self.frozen:
            state = AdamState(self.points, self.exp_avg, self.exp_avg_sq, self.steps)
            self._move(state, self._touched, self._grads, lr, scale, self.momentum)

    def shard(self) -> dict[str, Tensor]:
        """Return this worker's rows and moments, with their nodes' keys and `names`."""
        arrays = {self.prefix + name: getattr(self, name) for name in self._saved}
        return {"keys": torch.tensor(self._keys), "names": torch.from_numpy(self.names), **arrays}

    def load_shard(self, shard: dict[str, Any] | None) -> None:
        """Send the rows of a saved shard to their present owners. Every worker must call this."""
        shard = shard or {name: rows[:0] for name, rows in self.shard().items()}
        gather, size = self._graph.group.all_gather_object, chunk_rows(self.points.shape[1])
        self._refuse_if(any(gather(bool((shard["keys"] >= self._graph.num_nodes).any()))), "fewer")
        chunks = (slice(at, at + size) for at in range(0, len(shard["keys"]), size))
        for chunk in self._channel.in_lockstep(chunks, slice(0)):
            nodes = np.asarray(self._graph.take(fields.BY_KEY, shard["keys"][chunk].numpy()))
            route = Route(self._channel, self._graph.bounds, nodes)
            for name in self._saved:
                rows = route.forward(shard[self.prefix + name][chunk].numpy())
                getattr(self, name)[self._local_rows(route.requested)] = torch.from_numpy(rows)
            self._loaded[route.requested - self._graph.nodes.start] = True
        # More shards may follow, so only the table's first use can tell that rows are missing.
        self._incomplete = not all(gather(bool(self._loaded.all())))

    def _refuse_if(self, differs: bool, how: str) -> None:
        if differs:
            raise InputError(
                f"the run's source is now read as a graph of {self._graph.num_nodes:,} nodes, "
                f"which is {how} than the run learned points for. An earlier release read it "
                "differently, and that store is gone. Train a new run."
            )


def tables_of(model: nn.Module) -> list[ShardedEmbedding]:
    return [module for module in model.modules() if isinstance(module, ShardedEmbedding)]


@compiled
def _sum_repeats(rows: np.ndarray, grads: np.ndarray, slots: np.ndarray) -> int:
    """Move the distinct [R] `rows` to the front, each with the sum of its [R, D] `grads`.

    Returns their number. `slots` has a zero for every row, before and after.
    """
    count = 0
    for i in range(len(rows)):
        if slots[rows[i]]:
            first = slots[rows[i]] - 1
            for k in range(grads.shape[1]):
                grads[first, k] += grads[i, k]
            continue
        if count < i:
            for k in range(grads.shape[1]):
                grads[count, k] = grads[i, k]
        rows[count] = rows[i]
        count += 1
        slots[rows[i]] = count
    for i in range(count):
        slots[rows[i]] = 0
    return count


def _move_flat(
    state: AdamState, rows: Tensor, grads: Tensor, lr: float, scale: Tensor, momentum: float
) -> None:
    """Take a step of plain Adam, which has a second moment for each coordinate."""
    if scale.isnan():
        return
    point, first, second, steps = (array.index_select(0, rows) for array in state)
    moved = adam_step(
        Euclidean(), point, grads * scale, (first, second), steps + 1, lr, (momentum, BETAS[1])
    )
    for array, after in zip(state, (*moved, steps + 1), strict=True):
        array.index_copy_(0, rows, after)
