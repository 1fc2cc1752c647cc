"""Embedding every node over all its neighbours, one layer at a time and in chunks."""

from collections.abc import Iterator

import torch
from torch import Tensor

from hgnn_dist.graph.row_table import RowTable
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.graph.sampler import NO_BLOCK
from hgnn_dist.graph.view import GraphView
from hgnn_dist.group import Group
from hgnn_dist.models.encoder import Encoder
from hgnn_dist.tasks.inputs import Inputs


@torch.no_grad()
def embed(encoder: Encoder, graph: GraphView, inputs: Inputs, device: torch.device) -> RowTable:
    def propagated(depth: int, table: RowTable) -> Iterator[Tensor]:
        for nodes, block in graph.channel.together(graph.sweep(table.chunk_rows), NO_BLOCK):
            yield encoder.propagate(depth, table.take(nodes).to(device), block.to(device))

    chunks = inputs.own_rows(chunk_rows(max(len(encoder.input_scale), encoder.dim)))
    for depth in range(len(encoder.layers)):
        transformed = (encoder.transform(depth, chunk) for chunk in chunks)
        table = RowTable(transformed, encoder.dim, graph.bounds, graph.channel)
        chunks = outputs = propagated(depth, table)
    return RowTable(outputs, encoder.dim, graph.bounds, graph.channel)


def radius(table: RowTable, group: Group) -> dict[str, float]:
    """The mean and the largest distance from the origin, which is a tangent vector's length."""
    total, largest = 0.0, 0.0
    for _, chunk in table.chunks():
        lengths = chunk.norm(dim=1)
        total, largest = total + float(lengths.sum()), max(largest, float(lengths.max()))
    totals, maxima = zip(*group.gather((total, largest)), strict=True)
    return {"mean": sum(totals) / int(table.bounds[-1]), "max": max(maxima)}
