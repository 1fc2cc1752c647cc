"""Scoring a link model: held-out edges against random pairs, and their ranks among all nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation import reconstruction
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.links.baselines import Baselines
from hgnn_dist.links.metrics import ranking_scores
from hgnn_dist.links.questions import (
    Queries,
    Questions,
    draw_questions,
)
from hgnn_dist.links.reranker import Reranker
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.nn.link_decoders import LinkModel, SoftmaxDecoder
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.links.held_pairs import HeldPairs
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_task import embed_all
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Scores

# As many queries are ranked as take this many distances: after an epoch, and in a final score.
DISTANCES = {False: 5 * 10**7, True: 5 * 10**8}
FEWEST_QUERIES = 1000
PAIR_METRICS = ("auc", "ap", "map")  # those that need no ranks of held-out edges


class LinkEvaluator(Evaluator):
    def __init__(self, context: Context, model: LinkModel) -> None:
        super().__init__(context, model)
        self._relations = relations_of(self.config, self.info)
        self._metric = self.metric(self.config, self.info)
        self._drawn: dict[str, Questions] = {}
        triples = self._questions if self._relations else None
        self._pairs = HeldPairs(self.graph, chunk_rows(model.values_per_example), triples)

    @classmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        by_default = config.train.metric == "auto"
        return "map" if info.reconstruct and by_default else config.train.link_metric

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        name, manifest = config.data.path, store.manifest
        if not all(store.count(field) for field in fields.EDGES.values()):
            if manifest.by_graph:
                raise InputError(f"{name} has too few edges in the graphs of one of its splits.")
            if (edges := manifest.num_edges) >= 3:
                raise InputError(f"{name} marks too few of its edges as train, in its own split.")
            raise InputError(f"{name} has {edges} edge(s); link prediction needs at least 3.")
        has_non_edges = all(store.count(field) for field in fields.NON_EDGES.values())
        if not (has_non_edges or relations_of(config, info)):  # which draws wrong tails instead
            raise InputError(f"{name} has too few unlinked pairs of nodes for link prediction.")

    def validate(self) -> Evaluation:
        return self._evaluate(["val"], thorough=False, fit=True)

    def conclude(self) -> Evaluation:
        return self._evaluate(self.splits, thorough=True, fit=True)

    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        return self._evaluate(splits, thorough, fit=False)

    def review(self, baselines: bool) -> Evaluation:
        return self._evaluate(self.splits, thorough=True, fit=False, baselines=baselines)

    @torch.no_grad()
    def _evaluate(
        self, splits: Sequence[str], thorough: bool, fit: bool, baselines: bool = True
    ) -> Evaluation:
        """Score the splits. `fit` fits the log odds after an epoch, or the re-ranker at the end."""
        embeddings, scalars = embed_all(self)
        scorer = Scorer(self.model, embeddings.table, self.graph)
        reconstruct = self.store.manifest.reconstruct  # whose edges any walk would find
        if thorough and not reconstruct:
            scores = self._with_the_graph(splits, scorer, fit, baselines)
        else:
            scores = {it: self._alone(scorer, it, thorough, fit and not thorough) for it in splits}
        for split in splits if reconstruct else ():
            manifold = self.model.encoder.manifold
            scores[split] |= reconstruction.scores(manifold, embeddings.table, self.graph, split)
        return Evaluation(scores, scalars, self.model.encoder.curvatures(), embeddings)

    def _with_the_graph(
        self, splits: Sequence[str], scorer: Scorer, fit: bool, baselines: bool
    ) -> dict[str, Any]:
        """Return the final scores, which are any re-ranker's, and those to compare them with."""
        evidence = Evidence(self.graph, self._relations)
        reranker = Reranker.of(evidence, scorer)
        if fit and self.model.reranker:
            reranker = Reranker(self.model.reranker, evidence, scorer)
            reranker.fit(self._questions("val"), self._pairs.non_edges(), self.config.train.seed)
        untrained, scores, others = Baselines(evidence), {}, dict[str, dict[str, Scores]]()
        metric = "mrr" if self._metric in PAIR_METRICS else self._metric
        for split in splits:
            if reranker:
                scores[split], before = self._reranked(reranker, scorer, split)
                others[split] = {"before_reranking": before}
            else:
                scores[split], others[split] = self._alone(scorer, split, True, False), {}
            if baselines:
                others[split] |= untrained.scores(self._questions(split), metric)
        return {**scores, "baselines": others} if baselines else scores

    def _alone(self, scorer: Scorer, split: str, thorough: bool, calibrate: bool) -> Scores:
        """Return the model's own scores."""
        squares, relations, labels = self._pairs.outcomes(scorer, split)
        if calibrate and isinstance(self.model, SoftmaxDecoder):
            self._calibrate(squares, relations, labels)
        scores = self._pair_scores(labels, self.model.logits(squares, relations).cpu().numpy())
        if thorough or self._metric not in PAIR_METRICS:
            questions = self._questions(split, thorough)
            scores |= ranking_scores(questions.targets, scorer.count_ahead(questions))
        return scores

    def _reranked(self, reranker: Reranker, scorer: Scorer, split: str) -> tuple[Scores, Scores]:
        """Return the re-ranked scores, and the model's own from the same distances."""
        parts, seen, questions = [], split == "val", self._questions(split)
        for rows in self._pairs.shared(split):
            logits, distances = reranker.score(Queries(rows[:, 0], rows[:, 2]), rows[:, 1], seen)
            inputs = (torch.tensor(it).to(self.group.device) for it in (distances**2, rows[:, 2]))
            parts.append((rows[:, 3], logits, self.model.logits(*inputs).cpu().numpy()))
        labels, logits, own = map(np.concatenate, zip(*parts, strict=True))
        by_model = scorer.count_ahead(questions)
        ahead = reranker.count_ahead(questions, by_model, seen)
        return (
            self._pair_scores(labels, logits) | ranking_scores(questions.targets, ahead),
            self._pair_scores(labels, own) | ranking_scores(questions.targets, by_model),
        )

    def _questions(self, split: str, thorough: bool = True) -> Questions:
        """Return a split's fixed sample. That of each epoch is the start of the final one."""
        few, many = (max(FEWEST_QUERIES, it // self._candidates()) for it in DISTANCES.values())
        if split not in self._drawn:
            self._drawn[split] = draw_questions(self.graph, self._relations, split, many)
        drawn = self._drawn[split]
        return drawn if thorough else drawn.take(np.arange(min(few, len(drawn.queries.nodes))))

    def _candidates(self) -> int:
        sides = self.store.manifest.sides
        return self.store.count_type(sides[1]) if sides else self.graph.num_nodes

    def _pair_scores(self, labels: np.ndarray, logits: np.ndarray) -> Scores:
        """Score rank 0's pairs."""
        if self.group.rank:
            return self.group.broadcast_object({})
        from sklearn.metrics import average_precision_score, roc_auc_score  # a slow import

        auc, ap = roc_auc_score(labels, logits), average_precision_score(labels, logits)
        return self.group.broadcast_object({"auc": float(auc), "ap": float(ap)})

    def _calibrate(self, squares: Tensor, relations: Tensor, labels: np.ndarray) -> None:
        """Fit the decoder's log odds by logistic regression."""
        model = self.model
        if self.group.rank == 0:
            from scipy.sparse import eye_array, hstack
            from sklearn.linear_model import LogisticRegression

            kinds = eye_array(len(model.offsets), format="csr")[relations.cpu().numpy()]
            distances = squares.sqrt().cpu().numpy()[:, None]
            unit = max(distances.std() / 10, 1e-6)  # so small that the penalty spares the slope
            inputs = hstack([-distances / unit, kinds], "csr")
            fitted = LogisticRegression(solver="newton-cholesky").fit(inputs, labels)
            model.slope.fill_(max(fitted.coef_[0, 0], 1e-3) / unit)  # the nearer stays the likelier
            model.offsets.copy_(torch.from_numpy(fitted.coef_[0, 1:] + fitted.intercept_))
        for buffer in (model.slope, model.offsets):
            self.group.broadcast(buffer)
