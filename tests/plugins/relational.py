import torch
from torch import nn

from hgnn_dist import EncoderConfig, MessagePassingEncoder


class RelationLayer(nn.Module):
    """y_i = R x_i + sum over edges j -> i of W x_j + a vector for the edge's type and direction."""

    def __init__(self, in_dim, out_dim, relations):
        super().__init__()
        self.root = nn.Linear(in_dim, out_dim)
        self.message = nn.Linear(in_dim, out_dim, bias=False)
        self.relation = nn.Parameter(torch.zeros(2 * relations, out_dim))

    def forward(self, x, edge_index, block):
        src, dst = edge_index
        kinds = 2 * block.edge_type + block.edge_reversed
        messages = self.message(x).index_select(0, src) + self.relation.index_select(0, kinds)
        return self.root(x).index_add(0, dst, messages)


class Relational(MessagePassingEncoder):
    class Config(EncoderConfig):
        needs_attributes = True
        relations: int = 2  # the key model.relations: the number of edge labels

    def build_layer(self, config, in_dim):
        return RelationLayer(in_dim, config.dim, config.relations)
