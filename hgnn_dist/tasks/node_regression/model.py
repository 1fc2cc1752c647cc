"""The decoder: a linear guess from the known values around a node, and a trained correction."""

import torch
from torch import Tensor, nn

from hgnn_dist.nn.decoders import NodeModel
from hgnn_dist.nn.encoder import Encoder
from hgnn_dist.tasks.node_regression.known import REACHES
from hgnn_dist.tasks.node_regression.scale import Scale

HIDDEN = 64


class NodeRegressor(NodeModel):
    """Predicts standardised values. For a node with the embedding x and the averages m_r:

        guess = sum_r weight_r m_r
        correction = b + sum_r g_r m_r, where a small network computes b and g from x and m

    The answer is the sum of three terms: the neighbours' mean m_1, the step from that to the
    guess, and the correction.

    Attributes:
        weights: [len(REACHES)] fitted by least squares before the first step.
        trust: [3] the share of each term that an answer gets, fitted after each epoch.
    """

    limits: Tensor
    weights: Tensor
    trust: Tensor

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        width = encoder.dim + 2 * len(REACHES)
        self.hidden = nn.Linear(width, HIDDEN)
        self.head = nn.Linear(width + HIDDEN, 1 + len(REACHES))
        for parameter in self.head.parameters():  # so that training starts from the guess
            nn.init.zeros_(parameter)
        self.register_buffer("limits", torch.zeros(len(Scale._fields), dtype=torch.float64))
        self.register_buffer("weights", torch.zeros(len(REACHES)))
        self.register_buffer("trust", torch.ones(3))
        self.values_per_example = width + HIDDEN

    @property
    def scale(self) -> Scale:
        return Scale(*self.limits.tolist())

    def forward(self, nodes: Tensor, around: Tensor) -> Tensor:
        """Map [N, 1, dim] embeddings and their `surroundings` to the [N, 3] terms."""
        inputs = torch.cat([nodes[:, 0], around.flatten(1).asinh()], dim=1)
        outputs = self.head(torch.cat([inputs, self.hidden(inputs).relu()], dim=1))
        averages = around[:, 0]
        correction = outputs[:, 0] + (outputs[:, 1:] * averages).mean(1)
        return torch.stack(
            [averages[:, 0], averages @ self.weights - averages[:, 0], correction], 1
        )
