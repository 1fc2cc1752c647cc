"""A stack of graph convolutions, usable on sampled blocks or one layer at a time."""

from collections.abc import Sequence

from torch import Tensor, nn

from hgnn_dist.block import Block, Features, SparseRows
from hgnn_dist.config import ModelConfig
from hgnn_dist.models.hgcn import HGCNConv

CONVOLUTIONS = {"hgcn": HGCNConv}
MAX_INPUT_NORM = 4.0


def input_scale(column_rms: Tensor) -> Tensor:
    """Factors that bring feature columns to at most unit size, and rows to MAX_INPUT_NORM.

    A feature vector's length is a hyperbolic distance, so a column in the thousands would put every
    node at the largest radius. Features that are small already are left as they are.
    """
    scale = 1 / column_rms.clamp_min(1)
    return scale / ((column_rms * scale).norm() / MAX_INPUT_NORM).clamp_min(1)


class Encoder(nn.Module):
    """Features in, embeddings out, as tangent vectors at the origin of the last layer's space."""

    input_scale: Tensor

    def __init__(self, config: ModelConfig, column_rms: Tensor) -> None:
        super().__init__()
        self.register_buffer("input_scale", input_scale(column_rms).float())
        self.dim = config.dim
        self.dropout = nn.Dropout(config.dropout)
        in_dims = [len(column_rms)] + [config.dim] * (config.layers - 1)
        self.layers = [
            CONVOLUTIONS[config.name](
                in_dim, config.dim, config.curvature, config.kernels, bfloat16=config.bfloat16
            )
            for in_dim in in_dims
        ]
        self.convolutions = nn.ModuleList(self.layers)

    def forward(self, features: Features, blocks: Sequence[Block]) -> Tensor:
        rows = self.propagate(0, self.transform(0, features), blocks[0])
        for depth, block in enumerate(blocks[1:], 1):
            rows = self.propagate(depth, self.transform(depth, rows), block)
        return rows

    def transform(self, depth: int, rows: Features) -> Tensor:
        if isinstance(rows, SparseRows):
            rows = rows._replace(values=self.dropout(rows.values))
        else:  # the activation opens a layer, so that the last one's output may lie in any orthant
            rows = self.dropout(rows.relu() if depth else rows)
        return self.layers[depth].transform(rows, None if depth else self.input_scale)

    def propagate(self, depth: int, transformed: Tensor, block: Block) -> Tensor:
        return self.layers[depth].propagate(transformed, block)

    def squared_distance(self, a: Tensor, b: Tensor) -> Tensor:
        return self.layers[-1].squared_distance(a, b)

    def separations(self, a: Tensor, b: Tensor) -> Tensor:
        return self.layers[-1].separations(a, b)

    def curvatures(self) -> list[float]:
        return [layer.curvature.item() for layer in self.layers]
