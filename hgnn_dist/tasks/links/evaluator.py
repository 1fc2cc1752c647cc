"""Scoring a link model: held-out edges against random pairs, and their ranks among all nodes."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation import reconstruction
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.links.metrics import ranking_scores
from hgnn_dist.links.questions import Queries, Questions, draw_questions
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.nn.link_decoders import LinkModel, SoftmaxDecoder
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.sampling.negatives import draw_pool
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_task import embed_all, in_chunks
from hgnn_dist.tasks.task import Context, Evaluation, Evaluator, Scores

# As many queries are ranked as take this many distances: after an epoch, and in a final score.
DISTANCES = {False: 10**8, True: 5 * 10**8}
FEWEST_QUERIES = 1000


class LinkEvaluator(Evaluator):
    def __init__(self, context: Context, model: LinkModel) -> None:
        super().__init__(context, model)
        self._relations = relations_of(self.config, self.info)
        self._drawn: dict[str, Questions] = {}

    @classmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        if config.train.metric != "auto":
            return config.train.metric
        return (
            "map" if info.reconstruct else "mrr" if config.train.link_loss == "softmax" else "auc"
        )

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        name, manifest = config.data.path, store.manifest
        if not all(store.count(field) for field in fields.EDGES.values()):
            if manifest.by_graph:
                raise InputError(f"{name} has too few edges in the graphs of one of its splits.")
            if (edges := manifest.num_edges) >= 3:
                raise InputError(f"{name} marks too few of its edges as train, in its own split.")
            raise InputError(f"{name} has {edges} edge(s); link prediction needs at least 3.")
        if not all(store.count(field) for field in fields.NON_EDGES.values()):
            raise InputError(f"{name} has too few unlinked pairs of nodes for link prediction.")

    def validate(self) -> Evaluation:
        return self._evaluate(["val"], thorough=False, calibrate=True)

    def evaluate(self, splits: Sequence[str], thorough: bool = False) -> Evaluation:
        return self._evaluate(splits, thorough, calibrate=False)

    @torch.no_grad()
    def _evaluate(self, splits: Sequence[str], thorough: bool, calibrate: bool) -> Evaluation:
        embeddings, scalars = embed_all(self)
        scores = {it: self._score_split(embeddings, it, thorough, calibrate) for it in splits}
        return Evaluation(scores, scalars, self.model.encoder.curvatures(), embeddings)

    def _score_split(
        self, embeddings: Embeddings, split: str, thorough: bool, calibrate: bool
    ) -> Scores:
        scorer = Scorer(self.model, embeddings.table, self.graph)
        outcomes = self._pair_outcomes(scorer, split)
        if calibrate and isinstance(self.model, SoftmaxDecoder):
            self._calibrate(*outcomes)
        scores = self.group.broadcast_object(self._pair_scores(*outcomes))
        if thorough or self.metric(self.config, self.info) not in ("auc", "ap", "map"):
            questions = self._questions(split, thorough)
            scores |= ranking_scores(questions.targets, scorer.count_ahead(questions))
        if self.store.manifest.reconstruct:
            manifold = self.model.encoder.manifold
            scores |= reconstruction.scores(manifold, embeddings.table, self.graph, split)
        return scores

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

        With relations, each triple that is ranked is set against the same with a random tail.
        """
        if self._relations is None:
            for label, field in ((1, fields.EDGES[split]), (0, fields.NON_EDGES[split])):
                for pairs in in_chunks(
                    self.graph.local(field), chunk_rows(2 * self.model.encoder.dim)
                ):
                    yield np.c_[pairs, np.tile([0, label], (len(pairs), 1))]
            return
        queries, targets, _ = self._questions(split)
        heads, relations = queries.take(targets.row_ids())
        wrong = draw_pool(self.graph, len(heads), False, np.random.default_rng(0))
        rows = np.r_[
            np.c_[heads, targets.values, relations, np.ones_like(heads)],
            np.c_[heads, wrong, relations, np.zeros_like(heads)],
        ]
        own = np.array_split(rows, self.group.size)[self.group.rank]
        yield from in_chunks(own, chunk_rows(2 * self.model.encoder.dim))

    def _pair_outcomes(self, scorer: Scorer, split: str) -> tuple[Tensor, Tensor, np.ndarray]:
        """Return the pairs' [P] squared distances, relations and labels. Only rank 0 gets any."""
        channel, local = self.graph.channel, []
        for rows in channel.in_lockstep(self._pairs(split), np.empty((0, 4), np.int64)):
            squares = scorer.squares(Queries(rows[:, 0], rows[:, 2]), rows[:, 1:2])
            local.append(np.c_[squares.cpu().numpy(), rows[:, 2:]].astype(np.float32))
        squares, relations, labels = torch.tensor(channel.gather(np.concatenate(local))).T
        return squares.to(self.group.device), relations.long().to(self.group.device), labels.numpy()

    def _pair_scores(self, squares: Tensor, relations: Tensor, labels: np.ndarray) -> Scores:
        if self.group.rank:
            return {}
        from sklearn.metrics import average_precision_score, roc_auc_score  # a slow import

        logits = self.model.logits(squares, relations).cpu().numpy()
        return {
            "auc": float(roc_auc_score(labels, logits)),
            "ap": float(average_precision_score(labels, logits)),
        }

    def _calibrate(self, squares: Tensor, relations: Tensor, labels: np.ndarray) -> None:
        """Fit the decoder's log odds by logistic regression."""
        model = self.model
        if self.group.rank == 0:
            from scipy.sparse import eye_array, hstack
            from sklearn.linear_model import LogisticRegression

            kinds = eye_array(len(model.offsets), format="csr")[relations.cpu().numpy()]
            inputs = hstack([-squares.sqrt().cpu().numpy()[:, None], kinds], "csr")
            fitted = LogisticRegression(solver="newton-cholesky").fit(inputs, labels)
            model.slope.fill_(max(fitted.coef_[0, 0], 1e-3))  # the nearer stays the likelier
            model.offsets.copy_(torch.from_numpy(fitted.coef_[0, 1:] + fitted.intercept_))
        for buffer in (model.slope, model.offsets):
            self.group.broadcast(buffer)
