"""Hyperbolic graph convolutions (Chami, Ying, Ré and Leskovec, NeurIPS 2019)."""

from typing import Literal

import torch
from pydantic import model_validator
from torch import Tensor, nn

from hgnn_dist.geometry.manifolds import HyperboloidParameter
from hgnn_dist.graph.block import Block, Features
from hgnn_dist.kernels import Kernels, flat, operators
from hgnn_dist.nn.encoder import MessagePassingEncoder, RelationalConfig
from hgnn_dist.nn.layer import CurvedLayer, add_root, glorot
from hgnn_dist.nn.relations import CurvedRelations, RelationNames


class HGCNConv(CurvedLayer):
    """One layer on the hyperboloid <x,x> = -K.

        h_i = exp_o(W log_o x_i), moved by the bias transported from o
        w_ij = softmax over j in N(i) and i of leaky_relu(a . log_o h_i + b . log_o h_j)
        y_i = exp_{h_i}(sum_j w_ij log_{h_i} h_j)

    It takes log_o x and returns log_o y, because the exp_o that ends one layer and the log_o that
    starts the next cancel.

    Args:
        in_dim, out_dim: The widths of the input and output rows.
        curvature: K at the start. The sectional curvature is -1/K.
        kernels: "auto" for fused operators, or "reference" for plain torch.
        bfloat16: Take the product with W in bfloat16.
        attention: If false, the w_ij are equal.
        aggregation: With "origin", y_i is exp_o(sum_j w_ij log_o h_j).
        train_curvature: If false, K stays as it starts.
        skip: Return (1 - g) log_o y_i + g W log_o x_i, for a trained gate g in each coordinate.
        residual: Return R log_o x_i + c + log_o y_i, where the last term is left out for a node
            without neighbours. `weight` is then W stacked on R, and `skip` mixes in R log_o x_i.
    """

    attention: Tensor

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        curvature: float = 1.0,
        kernels: Kernels = "auto",
        *,
        bfloat16: bool = False,
        attention: bool = True,
        aggregation: Literal["local", "origin"] = "local",
        train_curvature: bool = True,
        skip: bool = False,
        residual: bool = False,
    ) -> None:
        if aggregation not in ("local", "origin"):
            raise ValueError(f"aggregation is 'local' or 'origin', not {aggregation!r}")
        super().__init__(out_dim, kernels, bfloat16, skip)
        self.aggregation = aggregation
        self.weight = nn.Parameter(glorot(out_dim, in_dim))
        if attention:
            self.attention = nn.Parameter(glorot(2, out_dim))
        else:
            self.register_buffer("attention", torch.zeros(2, out_dim), persistent=False)
        self.bias = HyperboloidParameter(torch.zeros(out_dim))
        self.init_curvature(curvature, train_curvature)
        self.relations: CurvedRelations | None = None
        self.root_bias = None
        if residual:
            self.add_root_weight()
            self.root_bias = nn.Parameter(torch.zeros(out_dim))

    def add_relations(self, names: RelationNames) -> None:
        trained = self.raw_curvature.requires_grad
        self.relations = CurvedRelations(names, len(self.bias), self.curvature.item(), trained)

    def forward(self, x: Features, edge_index: Tensor | Block) -> Tensor:
        """Apply the layer to a whole graph.

        Args:
            x: [N, in_dim] tangent vectors at the origin.
            edge_index: [2, E] source and destination of each edge. Self-loops are added.

        Returns:
            [N, out_dim] tangent vectors at the origin.
        """
        transformed = self.transform(x)
        if isinstance(edge_index, Tensor):
            edge_index = Block.of(edge_index, len(transformed))
        return self.propagate(transformed, edge_index)

    def aggregate(self, transformed: Tensor, block: Block, degrees: Tensor | None) -> Tensor:
        if self.root_bias is None:
            return self._average(transformed, block)
        messages, roots = transformed.chunk(2, dim=1)
        return add_root(self._average(messages, block), roots, self.root_bias, block)

    def _average(self, transformed: Tensor, block: Block) -> Tensor:
        if self.aggregation == "local":
            return self._convolve_edges(transformed, block)
        tangents = self._add_bias(transformed)
        scores = tangents @ self.attention.T
        return flat.attend(tangents[:, None], scores[..., None], block, self.kernels).squeeze(1)

    def _convolve_edges(self, rows: Tensor, block: Block) -> Tensor:
        """Convolve with whatever relations the layer has, and whatever weights the block has."""
        weights = flat.relative_weights(block, self.kernels)
        log_weights = None if weights is None else weights.log().to(rows.dtype)
        if self.relations is None:
            return self._convolve(rows, block, log_weights)
        sources, relations, edges, biases = self.relations.messages(block, len(rows))
        fused, curvature = operators(self.kernels, rows), self.curvature
        isometries = self.relations.isometries(self.bias, curvature)
        lifted = fused.relate(rows, isometries, self.attention, curvature, sources, relations)
        edge_bias = biases if log_weights is None else biases + log_weights
        return fused.aggregate(*lifted, edges, edge_bias) * curvature.sqrt()

    def _convolve(self, rows: Tensor, block: Block, edge_bias: Tensor | None = None) -> Tensor:
        convolve = operators(self.kernels, rows).convolve
        return convolve(rows, self.bias, self.attention, self.curvature, block, edge_bias)

    def _add_bias(self, transformed: Tensor) -> Tensor:
        """Return log_o h, which is the output for a node that has no neighbours."""
        indptr = transformed.new_zeros(len(transformed) + 1, dtype=torch.int64)
        return self._convolve(transformed, Block(indptr, indptr.new_empty(0)))


class HGCN(MessagePassingEncoder):
    class Config(RelationalConfig):
        hyperbolic = True
        train_curvature: bool = True
        attention: bool = True
        aggregation: Literal["local", "origin"] = "local"
        skip: bool = False
        residual: bool = False

        @model_validator(mode="after")
        def _attributes_are_local(self) -> "HGCN.Config":
            if self.edge_attributes and self.aggregation != "local":
                raise ValueError("model.edge_attributes=true needs model.aggregation=local")
            return self

    def build_layer(self, config: Config, in_dim: int) -> HGCNConv:
        return HGCNConv(
            in_dim,
            config.dim,
            config.curvature,
            config.kernels,
            bfloat16=config.bfloat16,
            attention=config.attention,
            aggregation=config.aggregation,
            train_curvature=config.train_curvature,
            skip=config.skip,
            residual=config.residual,
        )
