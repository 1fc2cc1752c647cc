"""Models of nodes: an encoder, with the decoder that turns its embeddings into logits."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from hgnn_dist.geometry import ball, hyperboloid
from hgnn_dist.geometry.adam import BETAS
from hgnn_dist.nn.encoder import Encoder


class NodeModel(nn.Module):
    """An encoder and a decoder. `forward` is the decoder alone.

    It takes [examples, nodes, dim] embeddings: of one node for a class, and of two for a link.

    Attributes:
        table: The `ShardedEmbedding` that the encoder's inputs come from, if there is one.
        table_momentum: The decay rate of the first moment in that table's Adam.
        values_per_example: How many numbers an example takes, to size the chunks of evaluation.
    """

    table_momentum = BETAS[0]

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.table: Any = None
        self.values_per_example = 2 * encoder.dim

    def first_points(self, smoothed: Tensor) -> Tensor:
        """Adapt the [N, dim] vectors of `train.table_start=smooth` to the decoder."""
        return smoothed


class NodeClassifier(NodeModel):
    """A linear head on log_o x, for a softmax or, if `multi_label`, a sigmoid for each class."""

    def __init__(self, encoder: Encoder, classes: int, multi_label: bool = False) -> None:
        super().__init__(encoder)
        self.head = nn.Linear(encoder.dim, classes)
        self.values_per_example = max(encoder.dim, classes)
        if multi_label:  # or the first epochs would go to learning that most classes are absent
            nn.init.constant_(self.head.bias, -math.log(classes))

    def forward(self, nodes: Tensor) -> Tensor:
        """Map [N, 1, dim] embeddings to [N, classes] logits."""
        logits: Tensor = self.head(nodes[:, 0])
        return logits


class DirectClassifier(NodeModel):
    """For an encoder whose last layer is as wide as the classes: log_o x is the logits.

    With few labels, a linear map on top of that layer's own only adds weights to overfit with.
    """

    def forward(self, nodes: Tensor) -> Tensor:
        return nodes[:, 0]


class HyperplaneClassifier(NodeModel):
    """Logistic regression on the signed distances to hyperplanes of the hyperboloid (Ganea,
    Bécigneul and Hofmann 2018).

    Class k's hyperplane is at right angles to the geodesic that leaves the origin along z_k, and
    meets it after b_k sqrt K. At K = 1 its logit is

        |z_k| asinh(cosh(b_k) z_k . x / |z_k| - sinh(b_k) x0)
    """

    def __init__(self, encoder: Encoder, classes: int) -> None:
        super().__init__(encoder)
        bound = encoder.dim**-0.5
        self.normals = nn.Parameter(torch.empty(classes, encoder.dim).uniform_(-bound, bound))
        self.offsets = nn.Parameter(torch.zeros(classes))
        self.values_per_example = max(encoder.dim, classes)

    def forward(self, nodes: Tensor) -> Tensor:
        curvature = self.encoder.manifold.curvature
        assert curvature is not None
        sqrt_k = curvature.sqrt()
        points = hyperboloid.exp_origin(ball.clip_norm(nodes[:, 0] / sqrt_k))
        lengths = self.normals.square().sum(1).clamp_min(1e-12).sqrt()
        offsets = self.offsets.clamp(-ball.MAX_RADIUS, ball.MAX_RADIUS)
        along = points @ (self.normals * (offsets.cosh() / lengths)[:, None]).T
        return sqrt_k * lengths * (along - hyperboloid.time(points) * offsets.sinh()).asinh()
