"""Rankings that need no training: by popularity, by common neighbours and by feature similarity.

Each has several variants. All are tried on the first queries, and the best goes on to the rest,
as does the second if it is close. The choice is made on the split that is scored, in their favour.
"""

from functools import cached_property, partial

import numpy as np

from hgnn_dist.links.metrics import ranking_scores
from hgnn_dist.links.questions import Queries, Questions
from hgnn_dist.links.scans import Scan, count_ahead
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.links.signals.spaces import KINDS, Space
from hgnn_dist.links.signals.vectors import feature_space
from hgnn_dist.links.signals.walks import Walk

TRIAL_QUERIES, FINALISTS, CLOSE = 256, 2, 0.85
# Counts, about Adamic-Adar, and resource allocation, with longer walks to break ties; and then
# sums in which those walks count in earnest.
WALKS = (Walk(1, 1e-4, 0), Walk(1, 1e-3, 0.3), Walk(1, 1e-2, 1), Walk(1, 0.5, 0.5, 0.25))
# Between two sides: counts, and RP3 at several powers, of which one is P3.
TWO_SIDED_WALKS = tuple(
    Walk(0, 1, *powers) for powers in ((0, 0), (0.5, 0.25), (0.5, 0.5), (1, 0), (1, 0.3), (1, 0.6))
)


class Baselines:
    """Every worker must make the same calls."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence, self._graph = evidence, evidence.graph

    def scores(self, questions: Questions, metric: str) -> dict[str, dict[str, float]]:
        """Return each baseline's `ranking_scores`, for its variant with the highest `metric`."""
        return {name: self._best(it, questions, metric) for name, it in self._variants.items()}

    def _best(self, scans: list[Scan], questions: Questions, metric: str) -> dict[str, float]:
        trial, rest = map(
            questions.take, np.split(np.arange(len(questions.queries.nodes)), [TRIAL_QUERIES])
        )
        tried = [(scan, count_ahead(self._graph, scan, trial)) for scan in scans]
        scores = np.array([ranking_scores(trial.targets, ahead)[metric] for _, ahead in tried])
        best = np.argsort(-scores, kind="stable")[:FINALISTS]
        finals = (
            ranking_scores(questions.targets, np.r_[ahead, count_ahead(self._graph, scan, rest)])
            for scan, ahead in (tried[it] for it in best if scores[it] >= CLOSE * scores.max())
        )
        return max(finals, key=lambda scores: scores[metric])

    @cached_property
    def _variants(self) -> dict[str, list[Scan]]:
        walks = TWO_SIDED_WALKS if self._graph.store.manifest.sides else WALKS
        variants: dict[str, list[Scan]] = {
            "popularity": [self._degrees],
            "common_neighbours": [partial(self._walk, it) for it in walks],
        }
        if self._evidence.typed:
            variants["popularity"].append(self._popularity_by_relation)
        spaces = [it for name, it in self._evidence.spaces.items() if name != "leading"]
        similar: list[Scan] = [partial(way, it) for it in spaces for way in (_own, _sum, _closest)]
        if as_given := feature_space(self._graph, as_given=True):
            similar.append(partial(_own, as_given))
        return variants | ({"feature_similarity": similar} if similar else {})

    def _degrees(self, queries: Queries) -> np.ndarray:
        return np.tile(self._evidence.walks.own_degrees, (len(queries.nodes), 1))

    def _popularity_by_relation(self, queries: Queries) -> np.ndarray:
        assert self._evidence.typed
        degrees = self._evidence.walks.own_degrees
        return np.asarray(self._evidence.typed.popularity(queries) + degrees / (degrees + 10))

    def _walk(self, walk: Walk, queries: Queries) -> np.ndarray:
        return self._evidence.walks.scan(queries.nodes, walk)


def _own(space: Space, queries: Queries) -> np.ndarray:
    return space.scan(queries.nodes, ["own"], "own")


def _sum(space: Space, queries: Queries) -> np.ndarray:
    """Compare two nodes with the vectors around each added to its own."""
    scores = space.scan(queries.nodes, KINDS, "own")
    scores += space.scan(queries.nodes, KINDS, "around")
    return scores


def _closest(space: Space, queries: Queries) -> np.ndarray:
    """Compare each node with the other's neighbours, and take the higher cosine."""
    scores = space.scan(queries.nodes, ["own"], "around")
    return np.maximum(scores, space.scan(queries.nodes, ["around"], "own"), out=scores)
