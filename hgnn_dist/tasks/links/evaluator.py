"""Scoring a link model: held-out edges against random pairs, and their ranks among all nodes."""

from collections.abc import Iterator, Sequence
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
    draw_wrong_answers,
    query_hashes,
)
from hgnn_dist.links.reranker import Reranker
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.nn.link_decoders import LinkModel, SoftmaxDecoder
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_task import embed_all, in_chunks
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Scores

# As many queries are ranked as take this many distances: after an epoch, and in a final score.
DISTANCES = {False: 5 * 10**7, True: 5 * 10**8}
FEWEST_QUERIES = 1000
FITTED_NON_EDGES = 8192
PAIR_METRICS = ("auc", "ap", "map")  # those that need no ranks of held-out edges
NO_PAIRS = np.empty((0, 4), np.int64)


class LinkEvaluator(Evaluator):
    def __init__(self, context: Context, model: LinkModel) -> None:
        super().__init__(context, model)
        self._relations = relations_of(self.config, self.info)
        self._metric = self.metric(self.config, self.info)
        self._drawn: dict[str, Questions] = {}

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

    @torch.no_grad()
    def _evaluate(self, splits: Sequence[str], thorough: bool, fit: bool) -> Evaluation:
        """Score the splits. `fit` fits the log odds after an epoch, or the re-ranker at the end."""
        embeddings, scalars = embed_all(self)
        scorer = Scorer(self.model, embeddings.table, self.graph)
        scores: dict[str, Any] = {}
        ahead = {}
        for split in splits:
            outcomes = self._pair_outcomes(scorer, split)
            if fit and not thorough and isinstance(self.model, SoftmaxDecoder):
                self._calibrate(*outcomes)
            squares, relations, labels = outcomes
            logits = self.model.logits(squares, relations).cpu().numpy()
            scores[split] = self._pair_scores(labels, logits)
            if thorough or self._metric not in PAIR_METRICS:
                questions = self._questions(split, thorough)
                ahead[split] = scorer.count_ahead(questions)
                scores[split] |= ranking_scores(questions.targets, ahead[split])
            if self.store.manifest.reconstruct:
                manifold = self.model.encoder.manifold
                scores[split] |= reconstruction.scores(
                    manifold, embeddings.table, self.graph, split
                )
        if thorough and not self.store.manifest.reconstruct:  # whose edges any walk would find
            scores = self._with_the_graph(scores, ahead, scorer, fit)
        return Evaluation(scores, scalars, self.model.encoder.curvatures(), embeddings)

    def _with_the_graph(
        self, scores: dict[str, Scores], ahead: dict[str, np.ndarray], scorer: Scorer, fit: bool
    ) -> dict[str, Any]:
        """Add the baselines to the model's scores, and put any re-ranker's in their place."""
        evidence = Evidence(self.graph, self._relations)
        baselines = Baselines(evidence)
        metric = "mrr" if self._metric in PAIR_METRICS else self._metric
        others = {split: baselines.scores(self._questions(split), metric) for split in scores}
        reranker = Reranker.of(evidence, scorer)
        if fit and self.model.reranker:
            reranker = Reranker(self.model.reranker, evidence, scorer)
            reranker.fit(self._questions("val"), self._non_edges(), self.config.train.seed)
        if reranker:
            others = {it: {"before_reranking": scores[it]} | others[it] for it in scores}
            scores = {it: self._reranked(reranker, it, ahead[it]) for it in scores}
        return {**scores, "baselines": others}

    def _reranked(self, reranker: Reranker, split: str, ahead: np.ndarray) -> Scores:
        labels, logits, seen = [], [], split == "val"
        for rows in self._shared_pairs(split):
            labels.append(rows[:, 3])
            logits.append(reranker.logits(Queries(rows[:, 0], rows[:, 2]), rows[:, 1], seen))
        questions = self._questions(split)
        ranks = ranking_scores(questions.targets, reranker.count_ahead(questions, ahead, seen))
        return self._pair_scores(np.concatenate(labels), np.concatenate(logits)) | ranks

    def _non_edges(self) -> tuple[Queries, np.ndarray]:
        """Draw some of the random pairs of validation, in an order that no partitioning changes."""
        rows = np.concatenate([it[it[:, 3] == 0] for it in self._shared_pairs("val")])
        keys = np.asarray(self.graph.take(fields.KEYS, rows[:, :2].T.ravel())).reshape(2, -1)
        rows = rows[np.lexsort((rows[:, 2], query_hashes(*keys)))[:FITTED_NON_EDGES]]
        return Queries(rows[:, 0], rows[:, 2]), rows[:, 1]

    def _shared_pairs(self, split: str) -> Iterator[np.ndarray]:
        """Yield the `_pairs` of all workers to each."""
        channel = self.graph.channel
        return map(channel.all_gather, channel.in_lockstep(self._pairs(split), NO_PAIRS))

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

    def _pairs(self, split: str) -> Iterator[np.ndarray]:
        """Yield this worker's rows of head, tail, relation, and 1 for an edge or 0 for none.

        With relations, each triple that is ranked is set against the same with a wrong tail.
        """
        size = chunk_rows(self.model.values_per_example)
        if self._relations is None:
            for label, field in ((1, fields.EDGES[split]), (0, fields.NON_EDGES[split])):
                for pairs in in_chunks(self.graph.local(field), size):
                    yield np.c_[pairs, np.tile([0, label], (len(pairs), 1))]
            return
        queries, targets, _ = questions = self._questions(split)
        heads, relations = queries.take(targets.row_ids())
        wrong = draw_wrong_answers(self.graph, questions)
        rows = np.r_[
            np.c_[heads, targets.values, relations, np.ones_like(heads)],
            np.c_[heads, wrong, relations, np.zeros_like(heads)],
        ]
        own = np.array_split(rows, self.group.size)[self.group.rank]
        yield from in_chunks(own, size)

    def _pair_outcomes(self, scorer: Scorer, split: str) -> tuple[Tensor, Tensor, np.ndarray]:
        """Return the pairs' [P] squared distances, relations and labels. Only rank 0 gets any."""
        channel, local = self.graph.channel, []
        for rows in channel.in_lockstep(self._pairs(split), NO_PAIRS):
            squares = scorer.squares(Queries(rows[:, 0], rows[:, 2]), rows[:, 1:2])
            local.append(np.c_[squares.cpu().numpy(), rows[:, 2:]].astype(np.float32))
        squares, relations, labels = torch.tensor(channel.gather(np.concatenate(local))).T
        return squares.to(self.group.device), relations.long().to(self.group.device), labels.numpy()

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
