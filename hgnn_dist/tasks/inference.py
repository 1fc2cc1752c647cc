"""Embedding every node over all its neighbours, one layer at a time and in chunks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch import Tensor

from hgnn_dist.block import Features
from hgnn_dist.graph.row_table import RowTable, chunk_rows
from hgnn_dist.graph.sampler import Sampler
from hgnn_dist.graph.store import Store
from hgnn_dist.group import Group
from hgnn_dist.models.encoder import Encoder


def embed(
    encoder: Encoder, store: Store, sampler: Sampler, bounds: np.ndarray, group: Group, folder: Path
) -> RowTable:
    own = range(*bounds[group.rank : group.rank + 2].tolist())

    def features() -> Iterator[Features]:
        step = chunk_rows(max(len(encoder.input_scale), encoder.dim))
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
        chunks = outputs = propagated(depth, table)
    return RowTable(outputs, encoder.dim, bounds, group, folder / "embeddings")


def radius(table: RowTable, group: Group) -> dict[str, float]:
    """The mean and the largest distance from the origin, which is a tangent vector's length."""
    own, total, largest = table.shards[group.rank], 0.0, 0.0
    for start in range(0, len(own), table.chunk_rows):
        lengths = np.linalg.norm(own[start : start + table.chunk_rows], axis=1)
        total, largest = total + float(lengths.sum()), max(largest, float(lengths.max()))
    totals, maxima = zip(*group.gather((total, largest)), strict=True)
    return {"mean": sum(totals) / int(table.bounds[-1]), "max": max(maxima)}
