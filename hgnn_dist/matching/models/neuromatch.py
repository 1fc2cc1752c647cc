"""NeuroMatch's encoder (Ying, Lou, You, Wen, Canedo and Leskovec, 2020)."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from hgnn_dist.config.schema import ModelConfig
from hgnn_dist.matching.models.order import OrderEncoder, neighbour_sum
from hgnn_dist.matching.models.pair_model import AnchoredGraphs, PairModel, PairModelConfig


class NodeInputs(nn.Module):
    """[N, dim] rows from each node's label, the anchor flag, and its triangles and squares.

    Message passing cannot count those cycles by itself.
    """

    def __init__(self, dim: int, labels: int) -> None:
        super().__init__()
        self.label = nn.Embedding(labels, dim)
        self.read_cycles = nn.Linear(PairModel.cycle_lengths, dim, bias=False)
        self.flag = nn.Parameter(torch.randn(dim))

    def forward(self, graphs: AnchoredGraphs) -> Tensor:
        anchors, table = graphs.starts[:-1], self.label.weight
        rows = table.index_select(0, graphs.labels.clamp_max(len(table) - 1))
        rows = rows.addmm_(graphs.cycles.log1p(), self.read_cycles.weight.T)
        return rows.index_add_(0, anchors, self.flag.expand(len(anchors), -1))


class NodeEncoder(nn.Module):
    """Sum aggregation with skip connections: h_i <- h_i + MLP(h_i, sum_j h_j)."""

    def __init__(self, config: ModelConfig, labels: int, relations: int) -> None:
        super().__init__()
        dim, self.kernels = config.dim, config.kernels
        self.inputs = NodeInputs(dim, labels)
        self.gates = nn.Parameter(torch.randn(config.layers, relations, dim) / 2)
        self.gates.data[:, 0] = 1
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(config.layers + 1))
        self.updates = nn.ModuleList(
            nn.Sequential(
                nn.Linear(2 * dim, dim),
                nn.ReLU(inplace=True),
                nn.Dropout(config.dropout),
                nn.Linear(dim, dim),
            )
            for _ in range(config.layers)
        )

    def forward(self, graphs: AnchoredGraphs) -> Tensor:
        rows: Tensor = self.inputs(graphs)
        for norm, gates, update in zip(self.norms, self.gates, self.updates, strict=False):
            h = norm(rows)
            messages = neighbour_sum(h, graphs.block, graphs.relations, gates, self.kernels)
            rows = update(torch.cat([h, messages], dim=1)).add_(rows)
        rows = self.norms[-1](rows)
        return rows


class GraphEncoder(nn.Module):
    """z = |A h_anchor| + sum_i |B h_i|, shared by queries and targets.

    The sum lets nodes beyond `layers` hops count, and tends to grow with the graph, as z must.
    """

    def __init__(self, config: ModelConfig, labels: int, relations: int) -> None:
        super().__init__()
        self.nodes = NodeEncoder(config, labels, relations)
        self.read_anchor = nn.Linear(config.dim, config.dim)
        self.read_all = nn.Linear(config.dim, config.dim)

    def forward(self, graphs: AnchoredGraphs) -> Tensor:
        rows, index = self.nodes(graphs), graphs.graph_index()
        anchor: Tensor = self.read_anchor(rows.index_select(0, graphs.starts[:-1])).abs()
        return anchor + 0.2 * torch.zeros_like(anchor).index_add_(
            0, index, self.read_all(rows).abs()
        )


class NeuroMatch(OrderEncoder):
    class Config(PairModelConfig):
        train_defaults: ClassVar = PairModelConfig.train_defaults | {
            "lr": 0.003,
            "hard_negatives": 0.5,
            "rerank": True,
        }

    def __init__(self, config: ModelConfig, labels: int, relations: int) -> None:
        super().__init__(config, labels, relations)
        self.encoder = GraphEncoder(config, labels, relations)

    def forward(self, graphs: AnchoredGraphs) -> Tensor:
        embeddings: Tensor = self.encoder(graphs)
        return embeddings
