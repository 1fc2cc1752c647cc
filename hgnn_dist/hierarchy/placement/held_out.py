"""Which nodes train the ranker and which score it, and the scores."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.graph import TEST, VAL
from hgnn_dist.hierarchy.placement.ranker import surprise
from hgnn_dist.hierarchy.structure import Hierarchy

DRAWN_SHARE, MOST_HELD_OUT = 0.1, 2000  # of the leaves, for each of validation and test
MOST_TRAINED, FEWEST_TRAINED = 16_000, 2000
COMPARISONS = 10**9  # of a training node with any node. A larger hierarchy trains on fewer
BINS = 10


class Split(NamedTuple):
    """The nodes that are placed in turn. Those of `val` and `test` are leaves."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    @classmethod
    def of(cls, hierarchy: Hierarchy, marks: np.ndarray, seed: int) -> "Split":
        """Hold out the leaves that the source's [N] split marks. Where it marks none, draw some."""
        count = hierarchy.num_nodes
        nodes = np.random.default_rng([seed, 15]).permutation(count)
        nodes = nodes[np.diff(hierarchy.parents.indptr)[nodes] > 0]
        leaves = nodes[np.diff(hierarchy.children.indptr)[nodes] == 0]
        share, marks = min(max(1, round(DRAWN_SHARE * len(leaves))), MOST_HELD_OUT), marks.copy()
        for code in (TEST, VAL):
            if code not in marks[leaves]:
                marks[leaves[~np.isin(marks[leaves], (VAL, TEST))][:share]] = code
        most = np.clip(COMPARISONS // count, FEWEST_TRAINED, MOST_TRAINED)
        train = nodes[~np.isin(marks[nodes], (VAL, TEST))][:most]
        return cls(train, *(leaves[marks[leaves] == code] for code in (VAL, TEST)))


def is_parent(hierarchy: Hierarchy, nodes: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return a mask of those [B, C] candidates, or -1, that are parents of their row's node."""
    known = hierarchy.edges @ [hierarchy.num_nodes, 1]
    asked = nodes[:, None] * hierarchy.num_nodes + candidates
    found = known[np.searchsorted(known, asked).clip(max=len(known) - 1)]
    return np.asarray((found == asked) & (candidates >= 0))


def fit_temperature(logits: Tensor, right: np.ndarray) -> float:
    """Return the divisor of [B, C + 1] logits that best fits a [B, C] mask of parents."""
    logs, mask = torch.linspace(-1.5, 1.5, 61), torch.from_numpy(right)
    costs = torch.stack([surprise(logits / it.exp(), mask).sum() for it in logs])
    return float(logs[(costs + 5 * logs**2).argmin()].exp())  # a few nodes say little: stay near 1


def placement_scores(logits: Tensor, right: np.ndarray) -> dict[str, float]:
    """Score [B, C + 1] calibrated logits. A parent that is not on the list counts as missed."""
    probabilities = logits.double().softmax(1)[:, :-1].numpy()
    ranked = np.take_along_axis(right, np.argsort(-probabilities, axis=1, kind="stable"), axis=1)
    confidence = probabilities.max(1)
    gaps = np.bincount(
        (confidence * BINS).astype(int).clip(max=BINS - 1), confidence - ranked[:, 0]
    )
    return {
        "placement_accuracy": float(ranked[:, 0].mean()),
        "placement_mrr": float((ranked.any(1) / (1 + ranked.argmax(1))).mean()),
        "placement_likelihood": float((-surprise(logits, torch.from_numpy(right)).mean()).exp()),
        "placement_ece": float(np.abs(gaps).sum() / len(right)),
    }


def baseline_scores(
    hierarchy: Hierarchy, nodes: np.ndarray, nearest: np.ndarray
) -> dict[str, float]:
    """Score two untrained answers for [B] nodes: the [B] most similar nodes, and their parents."""
    indptr, parents = hierarchy.parents
    above = np.where(np.diff(indptr)[nearest] > 0, np.r_[parents, -1][indptr[nearest]], nearest)
    itself, its_parent = is_parent(hierarchy, nodes, np.c_[nearest, above]).mean(0).tolist()
    return {"nearest_accuracy": itself, "nearest_parent_accuracy": its_parent}
