"""What the standard job is compared with: DGL's GAT, and an HGCN composed from geoopt."""

from collections.abc import Callable, Sequence
from typing import Any

import geoopt
import torch
from torch import Tensor, nn

from hgnn_dist.graph.dgl_backend import import_dgl

dgl = import_dgl()


class Classifier(nn.Module):
    def __init__(
        self, conv: Callable[[int, int], nn.Module], widths: list[int], classes: int
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(conv, widths, widths[1:]))
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, rows: Tensor, blocks: Sequence[Any]) -> Tensor:
        for depth, (layer, block) in enumerate(zip(self.layers, blocks, strict=True)):
            rows = layer(block, rows.relu() if depth else rows).flatten(1)
        return self.head(rows)


def gat_conv(in_dim: int, out_dim: int) -> nn.Module:
    """One head of the same width, so that it has as many weights as an HGCN layer."""
    from dgl.nn import GATConv

    # Every node has a self-loop, so the check for nodes without edges would only cost time.
    return GATConv(in_dim, out_dim, num_heads=1, allow_zero_in_degree=True)


class GeooptConv(nn.Module):
    """The paper's layer from geoopt's maps, on per-edge tensors.

    It uses the Poincaré ball, the same space, because geoopt's hyperboloid gives NaN in float32.
    Maps that cancel between layers are left out, as they are in hgnn-dist.
    """

    def __init__(self, in_dim: int, out_dim: int) -> None:
        super().__init__()
        self.ball = geoopt.PoincareBall(learnable=True)
        self.linear = nn.Linear(in_dim, out_dim, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_dim))
        self.attention = nn.Linear(out_dim, 2, bias=False)

    def forward(self, block: Any, rows: Tensor) -> Tensor:
        ball, (src, dst) = self.ball, block.edges()
        points = ball.mobius_add(ball.expmap0(self.linear(rows)), ball.expmap0(self.bias))
        scores = self.attention(ball.logmap0(points))
        logits = nn.functional.leaky_relu(scores[dst, 0] + scores[src, 1], 0.2)
        weights = dgl.ops.edge_softmax(block, logits)
        logs = ball.logmap(points.index_select(0, dst), points.index_select(0, src))
        centres = points[: block.num_dst_nodes()]
        mean = torch.zeros_like(centres).index_add(0, dst, weights[:, None] * logs)
        return ball.logmap0(ball.expmap(centres, mean))


PEERS = {"DGL GAT": gat_conv, "geoopt HGCN": GeooptConv}
