"""What `model.edge_attributes` adds to a layer: relations that move messages, and edge weights.

A relation is an edge label in one direction. Shapes: a block has S sources, T destinations and E
edges, and a model has R relations.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hgnn_dist.geometry.isometries import Isometries, rotate
from hgnn_dist.geometry.manifolds import HyperboloidParameter
from hgnn_dist.graph.block import Block
from hgnn_dist.nn.curvature import curvature_from, raw_curvature

FIRST_SHIFT = 0.1  # its length. At zero, a relation's curvature would have no effect or gradient
FIRST_ANGLE = 0.1


class RelationNames(NamedTuple):
    """The relations of a model, and how a graph numbers them.

    Attributes:
        labels: The edge labels of the graph that the model is trained on.
        directed: Whether that graph is directed.
        graph_labels: Those of the graph in use, which are among `labels`.
    """

    labels: Sequence[int | str]
    directed: bool
    graph_labels: Sequence[int | str]


class Messages(NamedTuple):
    """M pairs of a source row and a relation, and the edges that carry them.

    Attributes:
        sources, relations: [M].
        block: The edges, with the messages as their sources.
        biases: [E] terms of the edges' attention logits.
    """

    sources: Tensor
    relations: Tensor
    block: Block
    biases: Tensor


class Relations(nn.Module):
    """A rotation and a translation for each relation. Edges without a label are one more kind.

    Attributes:
        angles: [R, D // 2].
    """

    position: Tensor

    def __init__(self, names: RelationNames, dim: int) -> None:
        super().__init__()
        self._directions = 1 + names.directed
        positions = {label: at for at, label in enumerate(names.labels, 1)}
        position = torch.tensor([0, *(positions[label] for label in names.graph_labels)])
        self.register_buffer("position", self._directions * position, persistent=False)
        count = self._directions * (1 + len(names.labels))
        self.angles = nn.Parameter(FIRST_ANGLE * torch.randn(count, dim // 2))
        self.shifts = nn.Parameter(FIRST_SHIFT * torch.randn(count, dim) / dim**0.5)

    def of(self, block: Block) -> Tensor:
        """Return the [E] relation of each edge."""
        if block.edge_type is None:
            relations = torch.zeros_like(block.indices)
        else:
            relations = self.position.index_select(0, block.edge_type + 1)
        return relations if block.edge_reversed is None else relations + block.edge_reversed


class FlatRelations(Relations):
    def forward(self, rows: Tensor, block: Block) -> Tensor:
        """Map [S, D] rows to the [E, D] message of each edge."""
        relations = self.of(block)
        angles, shifts = (it.index_select(0, relations) for it in (self.angles, self.shifts))
        return rotate(rows.index_select(0, block.indices), angles) + shifts


class CurvedRelations(Relations):
    """Each relation is an isometry of a space with its own K, and has a bias on its attention."""

    def __init__(self, names: RelationNames, dim: int, curvature: float, trained: bool) -> None:
        super().__init__(names, dim)
        count = len(self.angles)
        self.shifts = HyperboloidParameter(self.shifts.detach() / curvature**0.5)
        self.raw_curvatures = nn.Parameter(torch.full([count], raw_curvature(curvature)), trained)
        self.biases = nn.Parameter(torch.zeros(count))

    def isometries(self, shift: Tensor, curvature: Tensor) -> Isometries:
        """Return the R relations', and then one for a node itself: a translation alone."""
        curvatures = torch.cat([curvature_from(self.raw_curvatures), curvature[None]])
        angles = nn.functional.pad(self.angles, (0, 0, 0, 1))
        return Isometries(angles, torch.cat([self.shifts, shift[None]]), curvatures)

    def messages(self, block: Block, num_src: int) -> Messages:
        """List the messages that a block needs, after one for each destination itself."""
        of_edges, count, device = self.of(block), len(self.angles), block.indices.device
        if num_src * count < len(of_edges):  # it is less work to move every row in every way
            pairs = torch.arange(num_src * count, device=device)
            sources, relations = pairs // count, pairs % count
            indices = block.indices * count + of_edges
        else:
            sources, relations = block.indices, of_edges
            indices = torch.arange(len(of_edges), device=device)
        own = torch.arange(block.num_dst, device=device)
        return Messages(
            torch.cat([own, sources]),
            torch.cat([torch.full_like(own, count), relations]),
            Block(block.indptr, indices + block.num_dst),
            self.biases.index_select(0, of_edges),
        )


def relative_weights(block: Block) -> Tensor | None:
    """Return the [E] weights, if any, over the mean of those into the same destination.

    Their unit then does not matter, and a self-loop of weight 1 counts as much as an average edge.
    """
    if block.edge_weight is None:
        return None
    weights, dst = block.edge_weight.double(), block.edge_index()[1]
    means = weights.new_zeros(block.num_dst).index_add_(0, dst, weights) / block.indptr.diff()
    return (weights / means.index_select(0, dst)).nan_to_num(0.0).float()
