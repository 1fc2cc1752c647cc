"""Hyperbolic graph convolutions (Chami, Ying, Ré and Leskovec, NeurIPS 2019)."""

import math

import torch
from torch import Tensor, nn

from hgnn_dist.block import Block, Features
from hgnn_dist.geometry import ball, hyperboloid
from hgnn_dist.geometry.manifolds import HyperboloidParameter
from hgnn_dist.kernels import Kernels, operators
from hgnn_dist.models.linear import linear

LOG_CURVATURE_BOUND = math.log(1e4)  # K stays within 1e-4 and 1e4, whatever the optimiser does


class HGCNConv(nn.Module):
    """One layer on the hyperboloid <x,x> = -K, with K trained.

        h_i = exp_o(W log_o x_i), moved by the bias transported from o
        w_ij = softmax over j in N(i) and i of leaky_relu(a . log_o h_i + b . log_o h_j)
        y_i = exp_{h_i}(sum_j w_ij log_{h_i} h_j)

    It takes log_o x as [sources, in_dim] and returns log_o y as [destinations, out_dim], because
    the exp_o that ends one layer and the log_o that starts the next cancel.
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        curvature: float = 1.0,
        kernels: Kernels = "auto",
        *,
        bfloat16: bool = False,
    ) -> None:
        super().__init__()
        self.kernels, self.bfloat16 = kernels, bfloat16
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(out_dim, in_dim)))
        self.attention = nn.Parameter(nn.init.xavier_uniform_(torch.empty(2, out_dim)))
        self.bias = HyperboloidParameter(torch.zeros(out_dim))
        raw = LOG_CURVATURE_BOUND * math.atanh(math.log(curvature) / LOG_CURVATURE_BOUND)
        self.raw_curvature = nn.Parameter(torch.tensor(raw))

    @property
    def curvature(self) -> Tensor:
        """K, for a sectional curvature of -1/K."""
        return (LOG_CURVATURE_BOUND * (self.raw_curvature / LOG_CURVATURE_BOUND).tanh()).exp()

    def forward(self, x: Features, edge_index: Tensor | Block) -> Tensor:
        """`edge_index` is [2, edges], from source to destination. Every node also hears itself."""
        transformed = self.transform(x)
        if isinstance(edge_index, Tensor):
            edge_index = Block.of(edge_index, len(transformed))
        return self.propagate(transformed, edge_index)

    def transform(self, sources: Features, column_scale: Tensor | None = None) -> Tensor:
        """The half of the layer that needs no neighbours."""
        weight = self.weight if column_scale is None else self.weight * column_scale
        return linear(sources, weight, self.kernels, self.bfloat16)

    def propagate(self, transformed: Tensor, block: Block) -> Tensor:
        convolve = operators(self.kernels, transformed).convolve
        return convolve(transformed, self.bias, self.attention, self.curvature, block)

    def squared_distance(self, a: Tensor, b: Tensor) -> Tensor:
        """Between the points exp_o(a) and exp_o(b) of this layer's hyperboloid."""
        curvature = self.curvature
        ends = (ball.exp_origin(ball.shorten(end * curvature.rsqrt())) for end in (a, b))
        return curvature * ball.squared_distance(*ends)

    def separations(self, a: Tensor, b: Tensor) -> Tensor:
        """[len(a), len(b)] float64 numbers that rise with distance, from one matrix product.

        They are cosh d - 1 at K = 1, which float64 resolves to 1e-6 even at the largest radius.
        """
        scale = self.curvature.double().rsqrt()
        x, y = (hyperboloid.exp_origin(ball.shorten(end.double() * scale)) for end in (a, b))
        left = torch.cat([-x, hyperboloid.time(x), torch.ones_like(x[:, :1])], dim=1)
        return left @ torch.cat([y, hyperboloid.time(y), -torch.ones_like(y[:, :1])], dim=1).T
