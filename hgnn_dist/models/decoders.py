"""An encoder together with what turns its embeddings into a task's logits."""

import math

import torch
from torch import Tensor, nn

from hgnn_dist.models.encoder import Encoder


class Model(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.values_per_example = 2 * encoder.dim  # to size the chunks of evaluation


class NodeClassifier(Model):
    """Logistic regression on log_o x: multinomial, or class by class if nodes have `several`."""

    def __init__(self, encoder: Encoder, classes: int, several: bool = False) -> None:
        super().__init__(encoder)
        self.head = nn.Linear(encoder.dim, classes)
        self.values_per_example = max(encoder.dim, classes)
        if several:  # or the first epochs would go to learning that most classes are absent
            nn.init.constant_(self.head.bias, -math.log(classes))

    @staticmethod
    def choose(logits: Tensor, several: bool) -> Tensor:
        """Mark the likeliest class and, if `several`, every other that is likelier than not."""
        chosen = logits > 0 if several else torch.zeros_like(logits, dtype=torch.bool)
        return chosen.scatter_(1, logits.argmax(dim=1, keepdim=True), True)

    def forward(self, nodes: Tensor) -> Tensor:
        """From embeddings, [nodes, 1, dim], to [nodes, classes]."""
        logits: Tensor = self.head(nodes[:, 0])
        return logits


class LinkPredictor(Model):
    """The Fermi-Dirac decoder, p = 1 / (exp((d^2 - r) / t) + 1), as a logit."""

    def __init__(self, encoder: Encoder, r: float, t: float) -> None:
        super().__init__(encoder)
        self.r, self.t = r, t

    def forward(self, pairs: Tensor) -> Tensor:
        """From the embeddings of both ends, [pairs, 2, dim], to [pairs]."""
        return (self.r - self.encoder.squared_distance(pairs[:, 0], pairs[:, 1])) / self.t
