"""GraphSAGE with mean aggregation (Hamilton, Ying and Leskovec 2017)."""

import torch
from torch import Tensor, nn

from hgnn_dist.graph.block import Block
from hgnn_dist.kernels import flat
from hgnn_dist.nn.encoder import MessagePassingEncoder, RelationalConfig
from hgnn_dist.nn.layer import FlatLayer, add_root
from hgnn_dist.nn.relations import FlatRelations, RelationNames


class SAGEConv(FlatLayer):
    """y_i = W mean_j x_j + R x_i + b. `weight` is W stacked on R.

    With `residual` it is HGCN's residual layer in flat space and without attention: the mean
    includes i, and has a bias of its own, and both are left out for a node without neighbours.
    """

    def __init__(self, config: "SAGE.Config", in_dim: int) -> None:
        super().__init__(in_dim, config.dim, config.kernels, config.bfloat16, config.skip)
        self.add_root_weight()
        self.root_bias = nn.Parameter(torch.zeros(config.dim)) if config.residual else None
        self.relations: FlatRelations | None = None

    def add_relations(self, names: RelationNames) -> None:
        self.relations = FlatRelations(names, len(self.bias))

    def aggregate(self, h: Tensor, block: Block, degrees: Tensor | None) -> Tensor:
        messages, roots = h.chunk(2, dim=1)
        if self.relations or block.edge_weight is not None:
            messages, block = self._by_edge(messages, block)
        loops = int(self.root_bias is not None)
        dst_norm = 1 / (block.indptr.diff() + loops).clamp_min(1).to(h.dtype)
        self_weight, src_norm = loops * dst_norm, dst_norm.new_ones(len(messages))
        mean = flat.weighted_sum(messages, block, self_weight, dst_norm, src_norm, self.kernels)
        if self.root_bias is None:
            return mean + roots[: block.num_dst] + self.bias
        return add_root(mean + self.bias, roots, self.root_bias, block)

    def _by_edge(self, rows: Tensor, block: Block) -> tuple[Tensor, Block]:
        """Return the destinations' rows followed by each edge's message, and a block over them."""
        sent = (
            self.relations(rows, block) if self.relations else rows.index_select(0, block.indices)
        )
        if (weights := flat.relative_weights(block, self.kernels)) is not None:
            sent = sent * weights[:, None]
        indices = block.num_dst + torch.arange(len(sent), device=sent.device)
        return torch.cat([rows[: block.num_dst], sent]), Block(block.indptr, indices)


class SAGE(MessagePassingEncoder):
    class Config(RelationalConfig):
        skip: bool = False
        residual: bool = False

    def build_layer(self, config: Config, in_dim: int) -> SAGEConv:
        return SAGEConv(config, in_dim)
