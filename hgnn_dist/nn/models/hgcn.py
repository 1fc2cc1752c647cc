"""Hyperbolic graph convolutions (Chami, Ying, Ré and Leskovec, NeurIPS 2019)."""

from collections.abc import Sequence
from typing import Any, Literal, cast

import torch
from pydantic import model_validator
from torch import Tensor, nn

from hgnn_dist.geometry import hyperboloid
from hgnn_dist.geometry.manifolds import HyperboloidParameter
from hgnn_dist.graph.block import Block, Features, SparseRows
from hgnn_dist.kernels import Kernels, cpu, flat, is_traced, operators, reference, subspace
from hgnn_dist.nn.curvature import curvature_in_one_call
from hgnn_dist.nn.edge_index import Edges
from hgnn_dist.nn.encoder import EncoderInputs, MessagePassingEncoder, RelationalConfig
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

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw the weights again, in place and as the constructor does, and restore the first K."""
        messages, *roots = self.weight.split(len(self.bias))
        trained = [self.attention] if isinstance(self.attention, nn.Parameter) else []
        for tensor in (self.attention, self.bias, self.gate, self.root_bias):
            if tensor is not None:
                tensor.zero_()
        for matrix in (messages, *trained, *roots):
            nn.init.xavier_uniform_(matrix)
        self.raw_curvature.fill_(self._first_raw_curvature)
        if not isinstance(self.bias, HyperboloidParameter):  # `to_empty` makes a plain Parameter
            self.bias = HyperboloidParameter(self.bias, self.bias.requires_grad)

    def extra_repr(self) -> str:
        return f"{self.weight.shape[1]}, {len(self.bias)}"

    def forward(
        self,
        x: Features | tuple[Tensor, Tensor],
        edge_index: Tensor | Block,
        *,
        return_attention_weights: bool = False,
    ) -> Any:
        """Apply the layer to a whole graph, or to a sampled block.

        Under autocast only the product with W is taken in low precision.

        Args:
            x: [T, in_dim] tangent vectors at the origin, or a pair of [S, in_dim] source rows and
                [T, in_dim] destination rows.
            edge_index: [2, E] source and destination row of each edge. Self-loops are added.
            return_attention_weights: Also return the w_ij.

        Returns:
            [T, out_dim] tangent vectors at the origin. With `return_attention_weights`, these and
            a pair: the [2, E + T] edges, which are `edge_index` and then the added self-loops, and
            their [E + T] weights. A self-loop in `edge_index` has the weight 0.
        """
        rows, edges = self._rows_and_edges(x, edge_index)
        with torch.autocast(rows.device.type, enabled=False):
            if isinstance(edges, Block):
                out = self.propagate(rows, edges)
            else:
                out = self.propagate(*edges.block(rows))[: edges.count]
            if not return_attention_weights:
                return out
            given = edge_index.edge_index() if isinstance(edge_index, Block) else edge_index
            loops = torch.arange(out.shape[0], device=out.device).expand(2, -1)
            return out, (torch.cat([given, loops], dim=1), self._attention_weights(rows, edges))

    def _rows_and_edges(self, x: Any, edge_index: Tensor | Block) -> tuple[Tensor, Edges | Block]:
        dtype = self.weight.dtype
        if dtype.itemsize < 4:
            raise TypeError(f"{dtype} is too coarse for hyperbolic space. Use torch.autocast")
        if isinstance(x, Tensor | SparseRows):
            rows = self.transform(x).to(dtype)
            if isinstance(edge_index, Block):
                return rows, edge_index
            return rows, Edges.among(edge_index, rows.shape[0])
        if isinstance(edge_index, Block) or [isinstance(it, Tensor) for it in x] != [True, True]:
            raise TypeError("give x, or a pair (x_src, x_dst), and edge_index, all as tensors")
        return self.transform(torch.cat(x[::-1])).to(dtype), Edges.between(edge_index, *x)

    def _attention_weights(self, rows: Tensor, edges: Edges | Block) -> Tensor:
        """Compute again what the fused kernels do not keep. No tensor here is [E, out_dim]."""
        if isinstance(edges, Block):
            if self.relations is not None or edges.edge_weight is not None:
                raise ValueError("attention weights are not given for edges with attributes")
            src, dst = edges.edge_index()
            edges = Edges(src, dst, torch.zeros_like(src, dtype=torch.bool), edges.num_dst)
        sqrt_k, bias = self.curvature.sqrt(), hyperboloid.to_ball(self.bias)
        _, scores = reference.lift(
            rows[:, : len(self.bias)] / sqrt_k, bias, self.attention * sqrt_k
        )
        mask = torch.where(edges.is_loop, -torch.inf, 0.0).to(scores.dtype)
        return reference.attention_weights(scores, edges.src, edges.dst, edges.count, mask)

    def aggregate(self, transformed: Tensor, block: Block, degrees: Tensor | None) -> Tensor:
        if self.root_bias is None:
            return self._average(transformed, self.bias, self.attention, block)
        messages, roots = transformed.chunk(2, dim=1)
        averages = self._average(messages, self.bias, self.attention, block)
        return add_root(averages, roots, self.root_bias, block)

    def _on_block(self, x: Features, column_scale: Tensor | None, block: Block) -> Tensor:
        """Do `transform` and `propagate`, but write out only the full-width rows that are used."""
        sources = len(x.indptr) - 1 if isinstance(x, SparseRows) else len(x)
        weight = self.weight if self.root_bias is None else self.weight[: len(self.bias)]
        # A relation's rotation leaves the span, and bfloat16 is for the product as it is written.
        narrow = self.relations is None and not self._bfloat16 and not is_traced()
        if narrow and subspace.pays(weight, sources, block.num_dst):
            basis, weight, bias, attention = subspace.span(
                weight, self.bias, self.attention, self.kernels
            )
            out = self._average(self._multiply(x, weight, column_scale), bias, attention, block)
            out = out[:, : len(basis)] @ basis
        elif self.root_bias is None or isinstance(x, SparseRows):
            return self.propagate(self.transform(x, column_scale), block)
        else:
            messages = self._multiply(x, weight, column_scale)
            out = self._average(messages, self.bias, self.attention, block)
        if self.root_bias is None and self.gate is None:
            return out
        x = x if isinstance(x, SparseRows) else x[: block.num_dst]
        own = self._multiply(x, self.weight[-len(self.bias) :], column_scale)
        out = out if self.root_bias is None else add_root(out, own, self.root_bias, block)
        return self._skip(out, own)

    def _average(self, rows: Tensor, bias: Tensor, attention: Tensor, block: Block) -> Tensor:
        if self.aggregation == "local":
            return self._convolve_edges(rows, bias, attention, block)
        tangents = self._add_bias(rows, bias)
        scores = tangents @ attention.T
        return flat.attend(tangents[:, None], scores[..., None], block, self.kernels).squeeze(1)

    def _convolve_edges(
        self, rows: Tensor, bias: Tensor, attention: Tensor, block: Block
    ) -> Tensor:
        """Convolve with whatever relations the layer has, and whatever weights the block has."""
        weights = flat.relative_weights(block, self.kernels)
        log_weights = None if weights is None else weights.log().to(rows.dtype)
        fused = operators(self.kernels, rows)
        curvature = curvature_in_one_call(self.raw_curvature) if fused is cpu else self.curvature
        if self.relations is None:
            return fused.convolve(rows, bias, attention, curvature, block, log_weights)
        sources, relations, edges, biases = self.relations.messages(block, len(rows))
        isometries = self.relations.isometries(bias, curvature)
        lifted = fused.relate(rows, isometries, attention, curvature, sources, relations)
        edge_bias = biases if log_weights is None else biases + log_weights
        return fused.aggregate(*lifted, edges, edge_bias) * curvature.sqrt()

    def _add_bias(self, rows: Tensor, bias: Tensor) -> Tensor:
        """Return log_o h, which is the output for a node that has no neighbours."""
        indptr = rows.new_zeros(rows.shape[0] + 1, dtype=torch.int64)
        no_edges, attention = Block(indptr, indptr.new_empty(0)), bias.new_zeros(2, len(bias))
        convolve = operators(self.kernels, rows).convolve
        return convolve(rows, bias, attention, self.curvature, no_edges)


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

    def forward(self, inputs: EncoderInputs, blocks: Sequence[Block]) -> Tensor:
        if any(type(layer) is not HGCNConv for layer in self.layers):  # it may compute otherwise
            return super().forward(inputs, blocks)
        x: Any = inputs
        for depth, layer in enumerate(self.layers):
            x = cast(HGCNConv, layer)._on_block(*self._layer_input(depth, x), blocks[depth])
        return x
