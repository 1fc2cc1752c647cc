"""Embedding every node over all its neighbours, one layer at a time.

Each worker computes its own nodes' rows in chunks and appends them to a file of its own, which the
others then map. So no worker holds a whole layer, and no two write to one file.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.sampler import Sampler
from hgnn_dist.graph.store import Store
from hgnn_dist.group import Group
from hgnn_dist.models.encoder import Encoder

CHUNK_VALUES = 1 << 21  # rows x width held at once: 8 MB


class RowTable:
    """A float32 row for every node, spread over one file per worker."""

    def __init__(
        self, chunks: Iterable[Tensor], width: int, bounds: np.ndarray, group: Group, stem: Path
    ) -> None:
        """Write this worker's rows, wait for the others, and map everyone's."""
        files = [stem.with_suffix(f".{rank}") for rank in range(group.size)]
        # A new file, since the last evaluation's may still be mapped.
        files[group.rank].unlink(missing_ok=True)
        with files[group.rank].open("wb") as file:
            for chunk in chunks:
                file.write(chunk.cpu().numpy().tobytes())
        group.barrier()
        self.bounds, self.width = bounds, width
        self.chunk_rows = max(1, CHUNK_VALUES // width)
        self.shards = [
            np.memmap(file, np.float32, "r", shape=(rows, width))
            if rows
            else np.empty((0, width), np.float32)
            for file, rows in zip(files, np.diff(bounds).tolist(), strict=True)
        ]

    def take(self, nodes: np.ndarray) -> Tensor:
        rows = np.empty((*nodes.shape, self.width), np.float32)
        owners = np.searchsorted(self.bounds, nodes, "right") - 1
        for rank, shard in enumerate(self.shards):
            here = owners == rank
            rows[here] = shard[nodes[here] - self.bounds[rank]]
        return torch.from_numpy(rows)


def embed(
    encoder: Encoder, store: Store, sampler: Sampler, bounds: np.ndarray, group: Group, folder: Path
) -> RowTable:
    own = range(*bounds[group.rank : group.rank + 2].tolist())

    def features() -> Iterator[Tensor]:
        step = max(1, CHUNK_VALUES // max(len(encoder.input_scale), encoder.dim))
        for start in range(own.start, own.stop, step):
            yield store.features(np.arange(start, min(start + step, own.stop))).to(group.device)

    def propagated(depth: int, table: RowTable) -> Iterator[Tensor]:
        for nodes, block in sampler.sweep(own, table.chunk_rows):
            sources = table.take(nodes).to(group.device)
            yield encoder.propagate(depth, sources, block.to(group.device))

    chunks = features()
    for depth in range(len(encoder.layers)):
        transformed = (encoder.transform(depth, chunk) for chunk in chunks)
        table = RowTable(transformed, encoder.dim, bounds, group, folder / f"layer{depth}")
        chunks = propagated(depth, table)
    return RowTable(chunks, encoder.dim, bounds, group, folder / "embeddings")


def radius(table: RowTable, group: Group) -> dict[str, float]:
    """The mean and the largest distance from the origin, which is a tangent vector's length."""
    own, total, largest = table.shards[group.rank], 0.0, 0.0
    for start in range(0, len(own), table.chunk_rows):
        lengths = np.linalg.norm(own[start : start + table.chunk_rows], axis=1)
        total, largest = total + float(lengths.sum()), max(largest, float(lengths.max()))
    totals, maxima = zip(*group.gather((total, largest)), strict=True)
    return {"mean": sum(totals) / int(table.bounds[-1]), "max": max(maxima)}
