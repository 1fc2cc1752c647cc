"""What `model.edge_attributes` adds to a layer: relations that move messages, and edge weights.

Shapes: a block has S sources, T destinations and E edges, and a model has R relations.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block
from hgnn_dist.graph.relations import RelationNumbers
from hgnn_dist.nn.isometries import CurvedIsometries, FlatIsometries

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
    """Finds the model's relation for each edge of the graph in use."""

    position: Tensor

    def __init__(self, names: RelationNames) -> None:
        super().__init__()
        numbers = RelationNumbers(names.labels, names.directed)
        positions = {label: at for at, label in enumerate(names.labels)}
        labels = np.array([-1, *(positions[label] for label in names.graph_labels)])
        self.register_buffer("position", torch.tensor(numbers.number(labels)), persistent=False)
        self.count = numbers.size

    def _first_isometries(self, dim: int) -> tuple[Tensor, Tensor]:
        angles = FIRST_ANGLE * torch.randn(self.count, dim // 2)
        return angles, FIRST_SHIFT * torch.randn(self.count, dim) / dim**0.5

    def of(self, block: Block) -> Tensor:
        """Return the [E] relation of each edge."""
        if block.edge_type is None:
            relations = torch.zeros_like(block.indices)
        else:
            relations = self.position.index_select(0, block.edge_type + 1)
        return relations if block.edge_reversed is None else relations + block.edge_reversed


class FlatRelations(Relations):
    def __init__(self, names: RelationNames, dim: int) -> None:
        super().__init__(names)
        self.moves = FlatIsometries(*self._first_isometries(dim))

    def forward(self, rows: Tensor, block: Block) -> Tensor:
        """Map [S, D] rows to the [E, D] message of each edge."""
        return self.moves(rows.index_select(0, block.indices), self.of(block))


class CurvedRelations(Relations):
    """Each relation is an isometry of a space with its own K, and has a bias on its attention."""

    def __init__(self, names: RelationNames, dim: int, curvature: float, trained: bool) -> None:
        super().__init__(names)
        self.moves = CurvedIsometries(*self._first_isometries(dim), curvature, trained)
        self.biases = nn.Parameter(torch.zeros(self.count))

    def isometries(self, shift: Tensor, curvature: Tensor) -> Isometries:
        """Return the R relations', and then one for a node itself: a translation alone."""
        angles, shifts, curvatures = self.moves()
        return Isometries(
            nn.functional.pad(angles, (0, 0, 0, 1)),
            torch.cat([shifts, shift[None]]),
            torch.cat([curvatures, curvature[None]]),
        )

    def messages(self, block: Block, num_src: int) -> Messages:
        """List the messages that a block needs, after one for each destination itself."""
        of_edges, count, device = self.of(block), self.count, block.indices.device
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
