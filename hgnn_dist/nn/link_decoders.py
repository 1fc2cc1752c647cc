"""Models of links. A link is the likelier, the nearer its tail lies to its head's query point.

`relations` are always int64 numbers, which only `RelationDecoder` reads.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from hgnn_dist.geometry import ball, hyperboloid
from hgnn_dist.geometry.isometries import turn
from hgnn_dist.nn.decoders import NodeModel
from hgnn_dist.nn.encoder import Encoder
from hgnn_dist.nn.manifolds import HyperbolicManifold, Manifold

LOG_SCALE_BOUND = math.log(100)  # a relation's sqrt K stays within this factor of the encoder's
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

    def __init__(self, encoder: Encoder, temperature: float, relations: int) -> None:
        super().__init__(encoder, temperature, relations)
        # Some planes start at any angle, from which a symmetric relation can find a half turn.
        # The others start nearly still, and so keep the neighbours of a smooth start together.
        planes = encoder.dim // 2
        self._turning = planes * 3 // 8
        reach = torch.where(torch.arange(planes) < self._turning, math.pi, FIRST_ANGLE)
        self.angles = nn.Parameter(reach * torch.empty(relations, planes).uniform_(-1, 1))
        self.shifts = nn.Parameter(torch.zeros(relations, encoder.dim))
        self.log_scales = (
            nn.Parameter(torch.zeros(relations)) if encoder.config.hyperbolic else None
        )

    def first_points(self, smoothed: Tensor) -> Tensor:
        scale, planes = torch.ones(smoothed.shape[1]), self.angles.shape[1]
        scale[: self._turning] = scale[planes : planes + self._turning] = TURNING_SCALE
        return smoothed * scale

    def curvatures(self, relations: Tensor) -> Tensor | None:
        curvature = self.encoder.manifold.curvature
        return None if curvature is None else curvature * self._scales(relations) ** 2

    def manifold(self, relation: int) -> Manifold:
        curvature = self.curvatures(torch.tensor([relation], device=self.angles.device))
        if curvature is None:
            return self.encoder.manifold
        return HyperbolicManifold(curvature[0], self.encoder.config.kernels)

    def move(self, heads: Tensor, relations: Tensor) -> Tensor:
        cos, sin = (it.index_select(0, relations) for it in (self.angles.cos(), self.angles.sin()))
        half = cos.shape[1]  # a plane is coordinates i and i + half, so that its slices are dense
        x, y, rest = heads.split([half, half, heads.shape[1] - 2 * half], dim=1)
        turned = torch.cat([*turn(x, y, cos, sin), rest], dim=1)
        if (curvatures := self.curvatures(relations)) is None:
            return turned + self.shifts.index_select(0, relations)
        sqrt_k = curvatures.sqrt()[:, None]
        shifts = hyperboloid.exp_origin(ball.clip_norm(self.shifts)).index_select(0, relations)
        start = hyperboloid.exp_origin(ball.clip_norm(turned / sqrt_k))
        return hyperboloid.log_origin(hyperboloid.boost(shifts, start)) * sqrt_k

    def squares(self, points: Tensor, tails: Tensor, relations: Tensor) -> Tensor:
        if self.log_scales is None:
            return super().squares(points, tails, relations)
        scales = self._scales(relations.flatten()).view_as(relations)
        ends = points / scales[..., None], tails / scales[..., None]
        return super().squares(*ends, relations) * scales**2

    def _scales(self, relations: Tensor) -> Tensor:
        """Return sqrt K of [R] relations, as multiples of the encoder's."""
        assert self.log_scales is not None
        bounded = LOG_SCALE_BOUND * (self.log_scales / LOG_SCALE_BOUND).tanh()
        return bounded.exp().index_select(0, relations)
