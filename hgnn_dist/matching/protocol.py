"""The hard protocol: the held-out pairs that a matching model is scored on, and the scores."""

import numpy as np

from hgnn_dist.matching.curriculum import UNLIMITED
from hgnn_dist.matching.neighbourhoods import Neighbourhoods
from hgnn_dist.matching.pairs import NEGATIVES, POSITIVE, Pairs, pairs_for
from hgnn_dist.matching.patches import Patches
from hgnn_dist.matching.verify import count_test

SMALLEST_QUERY = 5
DRAWN_AT_ONCE = 512
MOST_DRAWS_PER_PAIR = 10


class HeldOut:
    """Equal thirds of the three kinds of negative, each with a positive for the same target.

    A kind that the graph hardly allows is left short, or out.
    """

    def __init__(
        self, source: Neighbourhoods, anchors: np.ndarray, count: int, rng: np.random.Generator
    ) -> None:
        parts = [
            part
            for kind in NEGATIVES.values()
            for part in _draw(source, anchors, kind, -(-count // 6), rng)
        ]
        # Target t has the positive 2t and the negative 2t + 1.
        self.targets = Patches.join(*(part.targets for part in parts))
        self.queries = Patches.join(*(part.queries for part in parts))
        self.kinds = np.concatenate([part.kinds for part in parts])
        self.counted = np.array(
            [count_test(self.targets, q // 2, self.queries, q) for q in range(len(self.kinds))]
        )

    def scores(self, violations: np.ndarray, threshold: float) -> dict[str, float]:
        from sklearn.metrics import roc_auc_score  # a slow import

        positive, against = self.kinds == POSITIVE, self.kinds[1::2].repeat(2)
        groups = {"": np.ones_like(positive)} | {
            f"_{n}": against == k for n, k in NEGATIVES.items()
        }
        scores = {
            f"{scorer}{suffix}": float(roc_auc_score(positive[group], -values[group]))
            for scorer, values in (("auroc", violations), ("count_test", self.counted))
            for suffix, group in groups.items()
            if group.any()
        }
        return scores | {"accuracy": float(((violations <= threshold) == positive).mean())}

    def fit_threshold(self, violations: np.ndarray) -> float:
        """The violation that decides these pairs most accurately."""
        from sklearn.metrics import roc_curve

        false, true, cuts = roc_curve(self.kinds == POSITIVE, -violations)
        return max(0.0, -float(cuts[np.argmax(true - false)]))


def _draw(
    source: Neighbourhoods, anchors: np.ndarray, kind: int, wanted: int, rng: np.random.Generator
) -> list[Pairs]:
    parts = []
    for _ in range(-(-wanted * MOST_DRAWS_PER_PAIR // DRAWN_AT_ONCE)):
        sizes = rng.integers(SMALLEST_QUERY + 1, source.width + 1, DRAWN_AT_ONCE)
        growth_seed, query_seed = rng.integers(2**31, size=2).tolist()
        targets = source.grow(rng.choice(anchors, DRAWN_AT_ONCE), sizes, UNLIMITED, growth_seed)
        pairs = pairs_for(targets, np.full(DRAWN_AT_ONCE, SMALLEST_QUERY), query_seed)
        kept = pairs.target_of[pairs.kinds == kind][:wanted]
        rows = np.isin(pairs.target_of, kept) & np.isin(pairs.kinds, (POSITIVE, kind))
        owners = np.arange(len(kept)).repeat(2)
        parts.append(Pairs(targets.take(kept), pairs.queries.take(rows), owners, pairs.kinds[rows]))
        wanted -= len(kept)
        if wanted == 0:
            break
    return parts
