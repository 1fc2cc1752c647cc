"""NeuroMatch's encoder (Ying, Lou, You, Wen, Canedo and Leskovec, 2020)."""

import torch
from torch import Tensor, nn

from hgnn_dist.config import ModelConfig
from hgnn_dist.models.order import Anchored, OrderEncoder, neighbour_sum


class NeuroMatch(OrderEncoder):
    """A network with sum aggregation and skip connections, shared by queries and targets.

        h_i <- h_i + MLP(h_i, sum_j h_j)
        z = |A h_anchor| + sum_i |B h_i|

    h_i starts from the label, the anchor's flag, and counts of triangles and squares, which no
    message passing can see. The sum lets nodes beyond `layers` hops count, and tends to grow
    with the graph, as z must.
    """

    cycle_lengths = 2

    def __init__(self, config: ModelConfig, labels: int, relations: int) -> None:
        super().__init__()
        dim, layers = config.dim, range(config.layers)
        self.label = nn.Embedding(labels, dim)
        self.read_cycles = nn.Linear(self.cycle_lengths, dim, bias=False)
        self.flag = nn.Parameter(torch.randn(dim))
        self.gates = nn.Parameter(torch.randn(config.layers, relations, dim) / 2)
        self.gates.data[:, 0] = 1
        self.norms = nn.ModuleList(nn.LayerNorm(dim) for _ in range(config.layers + 1))
        self.updates = nn.ModuleList(
            nn.Sequential(
                nn.Linear(2 * dim, dim), nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(dim, dim)
            )
            for _ in layers
        )
        self.read_anchor, self.read_all = nn.Linear(dim, dim), nn.Linear(dim, dim)

    def forward(self, graphs: Anchored) -> Tensor:
        anchors, sizes = graphs.starts[:-1], graphs.starts.diff()
        rows = self.label(graphs.labels.clamp_max(self.label.num_embeddings - 1))
        rows = rows + self.read_cycles(graphs.cycles.sqrt())
        rows = rows.index_add(0, anchors, self.flag.expand(len(anchors), -1))
        for norm, gates, update in zip(self.norms, self.gates, self.updates, strict=False):
            own = norm(rows)
            around = neighbour_sum(own, graphs.block, graphs.relations, gates)
            rows = rows + update(torch.cat([own, around], dim=1))
        rows = self.norms[-1](rows)
        embeddings: Tensor = self.read_anchor(rows.index_select(0, anchors)).abs()
        owner = torch.repeat_interleave(sizes, output_size=len(rows))
        return embeddings.index_add(0, owner, self.read_all(rows).abs(), alpha=0.2)
