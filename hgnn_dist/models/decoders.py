"""An encoder together with what turns its embeddings into a task's logits."""

from torch import Tensor, nn

from hgnn_dist.models.encoder import Encoder


class Model(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder


class NodeClassifier(Model):
    """Multinomial logistic regression on log_o x."""

    def __init__(self, encoder: Encoder, classes: int) -> None:
        super().__init__(encoder)
        self.head = nn.Linear(encoder.dim, classes)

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
