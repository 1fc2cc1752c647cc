"""The rule that turns logits into labels, and the fitting of its thresholds."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax, softmax

FEWEST_FOR_OWN = 10  # the validation nodes that a class needs to get a threshold of its own


class Rule(NamedTuple):
    """A node gets the class whose shifted logit is highest.

    If nodes have `several` labels, it gets its likeliest class and all with a shifted logit over 0.

    Attributes:
        shifts: [C] what is added to the logits.
        positive: Of two classes, the one whose F1 and threshold count. Otherwise None.
    """

    shifts: np.ndarray
    several: bool
    positive: int | None

    @property
    def has_thresholds(self) -> bool:
        return self.several or self.positive is not None

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(expit(logits) if self.several else softmax(logits, 1))

    def preferences(self, logits: np.ndarray) -> np.ndarray:
        """Return [N, C] numbers by which each node's classes are ranked."""
        return logits if self.several else logits + self.shifts

    def confidences(self, logits: np.ndarray) -> np.ndarray:
        """Return [N, C] numbers by which each class's nodes are ranked: log odds, if it can."""
        if self.has_thresholds:
            return logits if self.several else logits - logits[:, ::-1]
        return np.asarray(log_softmax(logits.astype(np.float64), 1), np.float32)

    def choose(self, logits: np.ndarray) -> np.ndarray:
        """Return an [N, C] mask of the labels that are predicted."""
        mask = logits + self.shifts > 0 if self.several else np.zeros(logits.shape, bool)
        mask[np.arange(len(mask)), self.preferences(logits).argmax(1)] = True
        return mask

    def thresholds(self) -> np.ndarray:
        """Return the [C] probabilities above which each class is predicted."""
        return np.asarray(expit(-self.confidences(self.shifts[None])[0]))

    def fitted(self, ranked: "Ranked", sizes: np.ndarray, each_class: bool) -> "Rule":
        """Move the thresholds to where F1 is highest.

        Args:
            ranked: The validation nodes' confidences.
            sizes: [C] the number of those nodes in each class.
            each_class: With several labels, fit macro F1 rather than micro F1.
        """
        cuts, scores = -self.confidences(self.shifts[None])[0], ranked.scores
        if self.several:  # a node's likeliest class is predicted at any threshold
            scores = np.where(ranked.first, np.inf, scores)
            cuts[:] = _best_cut(scores, ranked.truth, int(sizes.sum()), float(np.median(cuts)))
        for code, at in enumerate(ranked.by_class(len(cuts))):
            if code == self.positive or (each_class and sizes[code] >= FEWEST_FOR_OWN):
                cuts[code] = _best_cut(scores[at], ranked.truth[at], int(sizes[code]), cuts[code])
        if self.positive is not None:
            cuts[1 - self.positive] = 0
        return self._replace(shifts=-cuts)


class Ranked(NamedTuple):
    """P pairs of a node and a class.

    Attributes:
        classes, scores: [P] the class, and the confidence that the node has it.
        truth, first: [P] whether it has, and whether that is its likeliest class.
    """

    classes: np.ndarray
    scores: np.ndarray
    truth: np.ndarray
    first: np.ndarray

    def by_class(self, width: int) -> list[np.ndarray]:
        """Return the positions of each class's pairs."""
        ends = np.bincount(self.classes, minlength=width).cumsum()
        return np.split(np.argsort(self.classes, kind="stable"), ends[:-1])


def curve(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct scores from the highest down, and the hits and picks down to each."""
    distinct, counts = np.unique(scores, return_counts=True)
    hits = truth.sum() - np.searchsorted(np.sort(scores[truth]), distinct)
    return distinct[::-1], hits[::-1], counts[::-1].cumsum()


def _best_cut(scores: np.ndarray, truth: np.ndarray, positives: int, usual: float) -> float:
    """Return the score above which F1 is highest, or `usual` if that is about as good."""
    distinct, hits, picks = curve(scores, truth)
    if not positives or len(distinct) < 2:
        return usual
    f1 = 2 * hits / (picks + positives)
    # With few positives the very highest point is luck, so the curve is smoothed first.
    reach, totals = math.isqrt(positives), np.r_[0, f1.cumsum()]
    low, high = (
        np.searchsorted(picks, picks - reach),
        np.searchsorted(picks, picks + reach, "right"),
    )
    near = int(((totals[high] - totals[low]) / (high - low)).argmax())
    best = near if f1[near] > f1.max() - 1 / reach / 2 and f1.max() < 1 else int(f1.argmax())
    above = scores > usual
    if f1[best] <= (2 * truth[above].sum() + 1) / (above.sum() + positives):
        return usual
    upper = distinct[best]
    lower = distinct[best + 1] if best + 1 < len(distinct) else upper - 2
    return float(lower + 1 if np.isinf(upper) else (upper + lower) / 2)
