"""Graph convolution for recommendation, which only averages: HGCF (Sun, Cheng, Zuberi, Pérez and
Volkovs 2021), and its flat twin, after LightGCN (He, Deng, Wang, Li, Zhang and Wang 2020).
"""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from hgnn_dist.graph.block import Block
from hgnn_dist.kernels import flat
from hgnn_dist.nn.encoder import Encoder, EncoderConfig
from hgnn_dist.nn.layer import CurvedLayer, Layer

FIRST_GATE = -2.0  # a logit. A node that leans on its own point learns its training edges by heart


class AveragingConfig(EncoderConfig):
    table_only = True
    ignores: ClassVar[tuple[str, ...]] = ("model.bfloat16", "model.inputs")


class Average(Layer):
    """y_i = g x_i + (1 - g) mean_j x_j for a trained gate g, or x_i if there is no neighbour.

    A stack of these is a trained polynomial in the adjacency matrix, where both papers fix one.
    """

    def __init__(self, config: AveragingConfig) -> None:
        super().__init__(config.dim, config.kernels)
        self.own_share = nn.Parameter(torch.tensor(FIRST_GATE))

    def aggregate(self, h: Tensor, block: Block, degrees: Tensor | None) -> Tensor:
        counts = block.indptr.diff().to(h.dtype)
        norms = (counts == 0).to(h.dtype), 1 / counts.clamp_min(1), counts.new_ones(len(h))
        mean = flat.weighted_sum(h, block, *norms, self.kernels)
        return mean.lerp(h[: block.num_dst], self.own_share.sigmoid())


class CurvedAverage(Average, CurvedLayer):
    """The last layer, whose tangent vectors are mapped onto the manifold at a trained K."""

    def __init__(self, config: "HGCF.Config") -> None:
        super().__init__(config)
        self.init_curvature(config.curvature, config.train_curvature)


class LightGCN(Encoder):
    Config = AveragingConfig

    def _build_layers(self, in_dim: int, last: Any) -> list[Layer]:
        inner = [Average(last) for _ in range(last.layers - 1)]
        return [*inner, (CurvedAverage if last.hyperbolic else Average)(last)]

    def _transform(self, depth: int, x: Any) -> Tensor:
        return x if depth else self.dropout(x.points)


class HGCF(LightGCN):
    """The table's points lie on the hyperboloid, and are averaged in the origin's tangent space."""

    class Config(AveragingConfig):
        hyperbolic = True
        train_curvature: bool = True
