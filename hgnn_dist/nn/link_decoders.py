"""Models of links. A link is the likelier, the nearer its tail lies to its head's query point.

`relations` are always int64 numbers, which only `RelationDecoder` reads.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from hgnn_dist.graph.block import Block
from hgnn_dist.graph.relations import RelationNumbers
from hgnn_dist.kernels import operators
from hgnn_dist.nn.decoders import NodeModel
from hgnn_dist.nn.encoder import Encoder
from hgnn_dist.nn.isometries import CurvedIsometries, FlatIsometries
from hgnn_dist.nn.manifolds import HyperbolicManifold, Manifold

FIRST_ANGLE, TURNING_SCALE = 0.1, 0.05


class LinkModel(NodeModel):
    """A decoder whose query point is the head's own embedding.

    Attributes:
        reranker: With `train.rerank`, the module that holds the re-ranker's state.
    """

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.reranker: Any = None

    def move(self, heads: Tensor, relations: Tensor) -> Tensor:
        """Return the query points of [Q, dim] heads under [Q] relations."""
        return heads

    def manifold(self, relation: int) -> Manifold:
        """Return the space in which a relation measures distances."""
        return self.encoder.manifold

    def squares(self, points: Tensor, tails: Tensor, relations: Tensor) -> Tensor:
        """Return [...] squared distances. The [..., dim] ends and [...] relations broadcast."""
        return self.encoder.manifold.squared_distance(points, tails)

    def logits(self, squares: Tensor, relations: Tensor) -> Tensor:
        """Return the log odds that pairs at these squared distances are links."""
        raise NotImplementedError


class FermiDiracDecoder(LinkModel):
    """Gives the probability of a link, p = 1 / (exp((d^2 - r) / t) + 1), as a logit."""

    def __init__(self, encoder: Encoder, r: float, t: float) -> None:
        super().__init__(encoder)
        self.r, self.t = r, t

    def logits(self, squares: Tensor, relations: Tensor | None = None) -> Tensor:
        return (self.r - squares) / self.t

    def forward(self, pairs: Tensor) -> Tensor:
        """Map [P, 2, dim] embeddings of pairs to [P] logits.

        With [P, M, dim] for M > 2, each first node is paired with the others, giving [P, M - 1].
        """
        ends = pairs.split([1, pairs.shape[1] - 1], dim=1)
        return self.logits(self.encoder.manifold.squared_distance(*ends).squeeze(1))


class SoftmaxDecoder(LinkModel):
    """For a softmax over tails, which fixes no threshold. So the log odds, a - b d, are fitted.

    Attributes:
        offsets: [relations] a for each relation.
        slope: b.
    """

    offsets: Tensor
    slope: Tensor

    def __init__(self, encoder: Encoder, temperature: float, relations: int = 1) -> None:
        super().__init__(encoder)
        self.log_rates = nn.Parameter(torch.full([relations], -math.log(temperature)))
        self.register_buffer("offsets", torch.zeros(relations))
        self.register_buffer("slope", torch.ones(()))

    def rates(self) -> Tensor:
        """Return the [relations] trained inverse temperatures of the softmax."""
        return self.log_rates.exp()

    def curvatures(self, relations: Tensor) -> Tensor | None:
        """Return the K of [R] relations, or None in Euclidean space."""
        curvature = self.encoder.manifold.curvature
        return None if curvature is None else curvature.expand(len(relations))

    def logits(self, squares: Tensor, relations: Tensor) -> Tensor:
        return self.offsets[relations] - self.slope * squares.sqrt()


class RelationDecoder(SoftmaxDecoder):
    """RotH (Chami, Wolf, Juan, Sala, Ravi and Ré 2020), or over a Euclidean encoder RotE.

    Each relation has its own curvature, at which embeddings are mapped onto the manifold, and moves
    the head by an isometry: rotations R of pairs of coordinates, and then a translation by b.

        q = b ⊕ R h
    """

    table_momentum = (
        0.0  # an entity moves a few times an epoch, so its momentum would be epochs old
    )

    def __init__(self, encoder: Encoder, temperature: float, relations: RelationNumbers) -> None:
        super().__init__(encoder, temperature, relations.size)
        # Some planes start within reach of a half turn, which a symmetric relation needs.
        # The others start nearly still, and so keep the neighbours of a smooth start together.
        planes = encoder.dim // 2
        self._turning = planes * 3 // 8
        drawn = torch.empty(relations.size, planes).uniform_(-1, 1)
        turning = torch.arange(planes) < self._turning
        angles = torch.where(turning, math.pi * (1 + drawn / 2), FIRST_ANGLE * drawn)
        if relations.directed:
            angles[1::2] = -angles[::2]
        shifts, curvature = torch.zeros(relations.size, encoder.dim), encoder.manifold.curvature
        trained = getattr(encoder.config, "train_curvature", True)
        self.moves = (
            FlatIsometries(angles, shifts)
            if curvature is None
            else CurvedIsometries(angles, shifts, curvature.item(), trained)
        )

    def first_points(self, smoothed: Tensor) -> Tensor:
        turning = torch.arange(smoothed.shape[1]) < 2 * self._turning
        return smoothed * torch.where(turning, TURNING_SCALE, 1)

    def curvatures(self, relations: Tensor) -> Tensor | None:
        if isinstance(self.moves, FlatIsometries):
            return None
        return self.moves.curvatures.index_select(0, relations)

    def manifold(self, relation: int) -> Manifold:
        if isinstance(self.moves, FlatIsometries):
            return self.encoder.manifold
        return HyperbolicManifold(self.moves.curvatures[relation], self.encoder.config.kernels)

    def move(self, heads: Tensor, relations: Tensor) -> Tensor:
        if isinstance(self.moves, FlatIsometries):
            return self.moves(heads, relations)
        # The heads go as the messages of a typed layer do. That layer has the largest K, at which
        # no point is cut off, and no edges, so that it returns each message as a tangent vector.
        fused, moves = operators(self.encoder.config.kernels, heads), self.moves()
        curvature, rows = (
            moves.curvatures.detach().max(),
            torch.arange(len(heads), device=heads.device),
        )
        attention = heads.new_zeros(2, heads.shape[1])
        moved = fused.relate(heads, moves, attention, curvature, rows, relations)
        no_edges = Block(rows.new_zeros(len(rows) + 1), rows[:0])
        return fused.aggregate(*moved, no_edges) * curvature.sqrt()

    def squares(self, points: Tensor, tails: Tensor, relations: Tensor) -> Tensor:
        if (curvatures := self.curvatures(relations.flatten())) is None:
            return super().squares(points, tails, relations)
        curvatures = curvatures.view_as(relations)
        scales, unit = curvatures.rsqrt()[..., None], curvatures.new_ones(())
        fused = operators(self.encoder.config.kernels, points)
        return fused.squared_distance(points * scales, tails * scales, unit) * curvatures
