"""What a classifier holds besides its trained weights.

All of it is computed anew by every run, so none of it need be copied to a run that starts from
another's weights.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hgnn_dist.config.schema import TrainConfig
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.rule import Rule

RARE = 0.2  # of the training nodes
CLUES, GATES = 12, 3  # see mix.py
MOST_MIXED, MOST_IN_AFFINITY = 5000, 1000  # classes


def is_rare(sizes: np.ndarray) -> bool:
    """Tell from the training nodes of two classes whether one of them is rare."""
    return bool(0 < sizes.min() < RARE * sizes.sum())


def as_array(buffer: Tensor) -> np.ndarray:
    return buffer.cpu().numpy().copy()


def put(buffer: Tensor, values: np.ndarray) -> None:
    buffer.copy_(torch.from_numpy(values))


class Decision(nn.Module):
    """How the model's own logits become probabilities and labels.

    Attributes:
        log_weights: [C] of each class in the loss. Subtracting them from the logits gives
            probabilities at the classes' true frequencies.
        shifts: [C] those of the `Rule`.
        positive: The positive one of two classes.
    """

    log_weights: Tensor
    shifts: Tensor
    positive: Tensor

    def __init__(self, train: TrainConfig, classes: int, several: bool) -> None:
        super().__init__()
        self._train, self._several, self._binary = train, several, classes == 2 and not several
        # The first release had none of these, so its checkpoints lack them.
        saved = bool(train.class_weights or train.thresholds or train.positive_class != "last")
        self.register_buffer("log_weights", torch.zeros(classes), saved)
        self.register_buffer("shifts", torch.zeros(classes), saved)
        self.register_buffer("positive", torch.tensor(1), saved)

    def count(self, labels: Labels) -> None:
        """Set the weights and the positive class from the classes' sizes. This is collective."""
        train, sizes, total = self._train, labels.sizes("train"), labels.count("train")
        if self._binary and train.positive_class == "rarer":
            first, last = sizes + labels.sizes("val")
            self.positive.fill_(int(last <= first))
        rare = self._binary and is_rare(sizes)
        weights = np.ones(len(sizes))
        if rare if train.class_weights == "auto" else train.class_weights:
            balanced = (total - sizes).clip(1) if self._several else total / (sizes > 0).sum()
            weights = np.where(sizes > 0, balanced / sizes.clip(1), 1)
        put(self.log_weights, np.log(weights))

    def rule(self, shifts: Tensor) -> Rule:
        return Rule(as_array(shifts), self._several, int(self.positive) if self._binary else None)


class Mix(nn.Module):
    """What was fitted for `train.known_labels`. mix.py gives the formula.

    Attributes:
        used: 1 once validation has found that it helps.
        weights: [GATES, CLUES], which all classes share.
        prior: [C] the share of the training nodes that have each class.
        affinity: [C, C] for a neighbour's class and a node's, the log of how much likelier the
            first makes the second. It is None if there are too many classes.
        shifts: [C] those of the `Rule` for its logits.
    """

    used: Tensor
    weights: Tensor
    prior: Tensor
    affinity: Tensor | None
    shifts: Tensor

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("used", torch.tensor(0))
        self.register_buffer("weights", torch.zeros(GATES, CLUES))
        self.register_buffer("prior", torch.ones(classes))
        fits = classes <= MOST_IN_AFFINITY
        self.register_buffer("affinity", torch.zeros(classes, classes) if fits else None)
        self.register_buffer("shifts", torch.zeros(classes))
