"""Counting a classifier's hits and errors over all workers, and the scores that follow."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_softmax

from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.rule import Ranked, Rule, curve
from hgnn_dist.tasks.task import Scores

MOST_RANKED, FEWEST_A_NODE = 1 << 22, 8  # pairs of a node and a class that are kept to be sorted
MOST_IN_MATRIX = 100

# Maps [N] nodes to [N, C] logits. Every worker must call it equally often.
Scorer = Callable[[np.ndarray], np.ndarray]


class Tally:
    """The outcomes on some splits. Creating one is collective, and all workers get the same.

    Args:
        ranking: Also keep the confidences, for average precision and for fitting thresholds.

    Attributes:
        hits, picks, sizes: [len(labels.names)] the nodes that rightly got each class, those that
            got it, and those that have it.
        loss: The mean cross-entropy, without class weights.
    """

    def __init__(
        self, labels: Labels, splits: Sequence[str], scorer: Scorer, rule: Rule, ranking: bool
    ) -> None:
        self.rule, self._labels, self.nodes = rule, labels, sum(map(labels.count, splits))
        counts, totals = np.zeros((3, len(labels.names)), np.int64), np.zeros(2)
        cells, pairs = Counter[tuple[int, int]](), []
        for nodes in labels.chunks(splits, chunk_rows(8 * len(labels.names))):
            logits, truth = scorer(nodes), labels.mask(nodes)
            chosen = np.zeros_like(truth)
            chosen[:, : labels.width] = rule.choose(logits)
            counts += [mask.sum(0) for mask in (chosen & truth, chosen, truth)]
            totals += (chosen == truth).all(1).sum(), self._loss(logits, truth[:, : labels.width])
            if not rule.several:
                cells.update(zip(truth.argmax(1).tolist(), chosen.argmax(1).tolist(), strict=True))
            if ranking:
                pairs.append(self._pairs(logits, truth))
        self.hits, self.picks, self.sizes = labels.summed(counts)
        self._accuracy, self.loss = (labels.summed(totals) / self.nodes).tolist()
        self._cells = sum(labels.graph.group.all_gather_object(cells), Counter[tuple[int, int]]())
        gather = labels.graph.channel.all_gather
        self.ranked = (
            Ranked(*(gather(np.concatenate(column)) for column in zip(*pairs, strict=True)))
            if ranking
            else None
        )

    def _loss(self, logits: np.ndarray, truth: np.ndarray) -> float:
        if self.rule.several:
            return float(np.logaddexp(0, np.where(truth, -logits, logits)).sum(dtype=np.float64))
        return float(-log_softmax(logits, 1)[truth].sum(dtype=np.float64))

    def _pairs(self, logits: np.ndarray, truth: np.ndarray) -> Ranked:
        """Keep each node's likeliest classes: all of them, unless there are too many to sort."""
        kept = min(max(MOST_RANKED // self.nodes, FEWEST_A_NODE), logits.shape[1])
        classes = np.argpartition(-logits, kept - 1)[:, :kept]
        return Ranked(
            classes.astype(np.uint16).ravel(),
            np.take_along_axis(self.rule.confidences(logits), classes, 1).ravel(),
            np.take_along_axis(truth, classes, 1).ravel(),
            (classes == logits.argmax(1)[:, None]).ravel(),
        )

    @property
    def _f1(self) -> np.ndarray:
        return np.asarray(2 * self.hits / (self.picks + self.sizes).clip(1))

    @cached_property
    def _average_precisions(self) -> np.ndarray:
        assert self.ranked
        sums = np.zeros(len(self.sizes))
        for code, at in enumerate(self.ranked.by_class(self._labels.width)):
            _, hits, picks = curve(self.ranked.scores[at], self.ranked.truth[at])
            sums[code] = (np.diff(hits, prepend=0) * hits / picks).sum()
        return sums / self.sizes.clip(1)

    def scores(self) -> Scores:
        positive = self.rule.positive
        micro = 2 * self.hits.sum() / (self.picks.sum() + self.sizes.sum())
        scores = {
            "f1": micro if positive is None else self._f1[positive],
            "accuracy": self._accuracy,
            "macro_f1": self._f1[self.picks + self.sizes > 0].mean(),
        }
        if self.ranked:
            counted = self.sizes > 0 if positive is None else positive
            scores["ap"] = self._average_precisions[counted].mean()
        return {name: float(score) for name, score in scores.items()}

    def report(self) -> dict[str, Any]:
        """Return a row for each class and, if nodes have one label, the confusion matrix."""
        names, rule = self._labels.names, self.rule
        columns = {
            "nodes": self.sizes,
            "predicted": self.picks,
            "precision": self.hits / self.picks.clip(1),
            "recall": self.hits / self.sizes.clip(1),
            "f1": self._f1,
            "ap": self._average_precisions,
        }
        rows = [
            {"label": label} | {name: values[code].item() for name, values in columns.items()}
            for code, label in enumerate(names)
        ]
        for row, threshold in zip(
            rows, rule.thresholds() if rule.has_thresholds else (), strict=False
        ):
            row["threshold"] = float(threshold)
        for (true, chosen), _ in sorted(self._cells.items(), key=lambda it: (-it[1], it[0])):
            if true != chosen:
                rows[true].setdefault("mistaken_for", names[chosen])
        if rule.several or len(names) > MOST_IN_MATRIX:
            return {"by_class": rows}
        codes = range(len(names))
        return {"by_class": rows, "confusion": [[self._cells[a, b] for b in codes] for a in codes]}
