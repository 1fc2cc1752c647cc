"""A sharded table with a row for every node, such as one layer's output during evaluation."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.distributed.channel import Channel
from hgnn_dist.graph.rows import chunk_rows, find_in, take
from hgnn_dist.io.in_memory import scratch_array
from hgnn_dist.store.routing import across_workers


class RowTable:
    """Each worker keeps its nodes' rows in a `scratch_array`, and can fetch any other row.

    Args:
        chunks: [n, width] tensors that together give this worker's rows, in order.
        width: The length of a row.
        bounds: [W + 1]. Rank r owns the nodes from `bounds[r]` up to `bounds[r + 1]`.
        channel: The process group over which rows are fetched.
        dtype: float32, or float64 for points that lie too far out for that.

    Attributes:
        nodes: The nodes that this worker owns.
        own: [len(nodes), width], their rows.
        chunk_rows: How many rows to process at a time.
    """

    def __init__(
        self,
        chunks: Iterable[Tensor],
        width: int,
        bounds: np.ndarray,
        channel: Channel,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.bounds, self.width, self.channel = bounds, width, channel
        self.chunk_rows = chunk_rows(width)
        self.nodes = range(*bounds[channel.rank : channel.rank + 2].tolist())
        arrays = (chunk.to(dtype).cpu().numpy() for chunk in chunks)
        values = scratch_array(arrays, torch.empty(0, dtype=dtype).numpy().dtype)
        self.own = values[: len(self.nodes) * width].reshape(len(self.nodes), width)
        self.own.flags.writeable = False
        self._find = across_workers(channel, bounds, find_in([self.own], bounds[channel.rank :]))

    def take(self, nodes: np.ndarray) -> Tensor:
        """Return the [*nodes.shape, width] rows of any nodes, on the CPU.

        This is a collective call. `Channel.in_lockstep` helps workers to make it equally often.
        """
        rows = np.asarray(take(self._find, nodes.ravel()))
        return torch.from_numpy(rows).reshape(*nodes.shape, self.width)

    def chunks(self, rows: int | None = None) -> Iterable[tuple[int, Tensor]]:
        """Yield this worker's rows in chunks of `rows`, each with the number of its first node."""
        step = rows or self.chunk_rows
        for i in range(0, len(self.own), step):
            yield self.nodes.start + i, torch.tensor(self.own[i : i + step])
