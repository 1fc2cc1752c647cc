"""Scoring a matching model on held-out pairs, before and after re-ranking."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import Diverged, InputError
from hgnn_dist.matching.models.order import OrderEncoder
from hgnn_dist.matching.models.pair_model import PairModel
from hgnn_dist.matching.pairs.protocol import SMALLEST_QUERY, EvalPairs, HardPairs
from hgnn_dist.matching.pairs.source import PairSource
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, SubgraphBatch
from hgnn_dist.matching.query.model import OrderEmbedder
from hgnn_dist.matching.query.pair_alignment import aligned
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.task import (
    Context,
    Evaluation,
    Evaluator,
    Scores,
)

log = logging.getLogger(__name__)

TARGETS_PER_CHUNK = 64


class MatchingEvaluator(Evaluator):
    def __init__(self, context: Context, model: PairModel) -> None:
        super().__init__(context, model)
        self.source = context.shared(PairSource)
        self._held_out: dict[str, HardPairs] = {}

    @classmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        return "auroc"

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        source = PairSource(config, info, store)
        if len(source.anchors["val"]) == 0 or len(source.held_out("val", 1).kinds) == 0:
            raise InputError(
                f"{config.data.path} yields no pairs to learn from. It needs components of more "
                f"than {SMALLEST_QUERY} nodes that are not complete graphs."
            )
        if not source.by_graph:
            log.warning(
                "Anchors are split by node, so held-out neighbourhoods overlap with others."
            )

    def validate(self) -> Evaluation:
        return self.evaluate(["val"], fit_threshold=True)

    def review(self, baselines: bool) -> Evaluation:
        evaluation = super().review(baselines)
        if not baselines:
            evaluation.scores.pop("baselines", None)
        return evaluation

    @torch.no_grad()
    def evaluate(
        self, splits: Sequence[str], thorough: bool = False, fit_threshold: bool = False
    ) -> Evaluation:
        scores, others, count = dict[str, Any](), {}, self.config.matching.eval_pairs
        threshold = self.model.eval().threshold
        for split in splits:
            if split not in self._held_out:
                self._held_out[split] = self.source.held_out(split, count)
            pairs = self._held_out[split]
            violations = self._violations(pairs)
            if fit_threshold:
                threshold.fill_(pairs.fit_threshold(violations))
            scores[split] = pairs.scores(violations, float(threshold)) if len(violations) else {}
            reranks = self.config.train.rerank and isinstance(self.model, OrderEncoder)
            if thorough and reranks and len(violations):
                others[split] = {"before_reranking": _of_model(scores[split])}
                others[split]["untrained_alignment"] = _of_model(self._reranked(pairs, _nothing))
                scores[split] = self._reranked(pairs, self._embed)
            if thorough:
                mix = self.source.paper_mix(split, count)
                scores[split] |= mix.scores(self._violations(mix))
        scores |= {"baselines": others} if others else {}
        return Evaluation(scores, {"matching": {"threshold": float(threshold)}})

    def _violations(self, pairs: EvalPairs) -> np.ndarray:
        def score(targets: SubgraphBatch, queries: SubgraphBatch) -> np.ndarray:
            target_of = np.arange(len(targets.sizes)).repeat(2)
            batch = self.source.batch(self.model, targets, queries, target_of)
            return np.asarray(self.model.violations(batch.to(self.group.device)).cpu())

        return self._shared_out(pairs, score)

    def _reranked(self, pairs: HardPairs, embed: Callable[[EncodedGraph], np.ndarray]) -> Scores:
        """Score by the edges that each alignment misses, with its violation to break ties."""

        def score(targets: SubgraphBatch, queries: SubgraphBatch) -> np.ndarray:
            missing, violation = aligned(targets, queries, embed).T
            return np.asarray(missing + violation / (2 + 2 * violation))

        return pairs.scores(self._shared_out(pairs, score), threshold=0.5)

    def _embed(self, graph: EncodedGraph) -> np.ndarray:
        embedder = OrderEmbedder(self.config, self.info, self.model)
        return embedder.embed_encoded(self.source.translated(graph))

    def _shared_out(
        self, pairs: EvalPairs, score: Callable[[SubgraphBatch, SubgraphBatch], np.ndarray]
    ) -> np.ndarray:
        """Score [2 * targets] pairs, a positive and a negative for each. Workers share the work."""
        count, rank, size = len(pairs.targets.sizes), self.group.rank, self.group.size
        local, last = [np.empty(0)], count * (rank + 1) // size
        for start in range(count * rank // size, last, TARGETS_PER_CHUNK):
            stop = min(start + TARGETS_PER_CHUNK, last)
            queries = pairs.queries.take(slice(2 * start, 2 * stop))
            local.append(score(pairs.targets.take(slice(start, stop)), queries))
        violations = np.concatenate(self.group.all_gather_object(np.concatenate(local)))
        if not np.isfinite(violations).all():
            raise Diverged("the model's scores are no longer finite. Try a lower train.lr.")
        return violations


def _nothing(graph: EncodedGraph) -> np.ndarray:
    return np.zeros((len(graph.labels), 1), np.float32)


def _of_model(scores: Scores) -> Scores:
    return {name: value for name, value in scores.items() if not name.startswith("count_test")}
