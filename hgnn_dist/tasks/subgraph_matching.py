"""Learning to tell whether an anchored query fits an anchored neighbourhood of the target."""

import dataclasses
import logging
from collections.abc import Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config import Config
from hgnn_dist.errors import InputError, TrainingError
from hgnn_dist.geometry.order import order_loss, violation
from hgnn_dist.graph.graph import SPLITS, member_codes
from hgnn_dist.graph.splits import cut
from hgnn_dist.graph.store import Store
from hgnn_dist.group import Group
from hgnn_dist.matching.curriculum import STAGES, Curriculum
from hgnn_dist.matching.labelled import LabelledGraph
from hgnn_dist.matching.neighbourhoods import Neighbourhoods
from hgnn_dist.matching.pairs import POSITIVE, pairs_for
from hgnn_dist.matching.protocol import SMALLEST_QUERY, HeldOut
from hgnn_dist.matching.vocabulary import Vocabulary, anchored_patches
from hgnn_dist.models import ORDER_ENCODERS
from hgnn_dist.models.order import Anchored, OrderEncoder
from hgnn_dist.tasks.task import Evaluation, Task

log = logging.getLogger(__name__)

FEWEST_GRAPHS = 5  # to split by graph
SMALL_QUERIES = 0.2  # the share of training targets whose queries may be as small as one edge
STEPS_AT_ONCE = 5  # a DGL call costs much the same for five steps' anchors as for one's
COLLAPSED = 0.55
EVALUATED_AT_ONCE = 256


class Batch(NamedTuple):
    graphs: Anchored  # the targets, then the queries
    target_of: Tensor
    positive: Tensor
    total: int  # neighbourhoods in this step over all workers
    seed: int


class Anchors(NamedTuple):
    splits: dict[str, np.ndarray]  # the nodes that can anchor a pair
    member: np.ndarray  # each node's member graph, or else its component
    by_graph: bool


def split_anchors(graph: LabelledGraph, config: Config) -> Anchors:
    member = component = graph.components()
    if graph.graphs is not None:
        member = member_codes(graph.graphs, graph.num_nodes)
    usable = np.flatnonzero(np.bincount(component)[component] > SMALLEST_QUERY)
    rng, shares = np.random.default_rng([config.data.split_seed, 2]), config.matching.split
    present = np.unique(member[usable])
    # Unnamed components are often one giant and many specks, which no split by graph would suit.
    by_graph = graph.graphs is not None and len(present) >= FEWEST_GRAPHS
    parts = cut(rng.permutation(present if by_graph else usable), shares)
    if by_graph:
        parts = [usable[np.isin(member[usable], graphs)] for graphs in parts]
    return Anchors(dict(zip(SPLITS, parts, strict=True)), member, by_graph)


class SubgraphMatching(Task[OrderEncoder, Batch]):
    metric = "auroc"
    steps_at_once = STEPS_AT_ONCE

    @classmethod
    def check(cls, config: Config, store: Store) -> None:
        task = cls(config, store, Group())
        if len(task.anchors["val"]) == 0 or len(task.held_out("val").kinds) == 0:
            raise InputError(
                f"{config.data.path} yields no pairs to learn from. It needs components of more "
                f"than {SMALLEST_QUERY} nodes that are not complete graphs."
            )
        if not task.by_graph:
            log.warning(
                "Anchors are split by node, so held-out neighbourhoods overlap with others."
            )

    def __init__(self, config: Config, store: Store, group: Group) -> None:
        super().__init__(config, store, group)
        self.steps_per_epoch = config.matching.steps_per_epoch
        self._read(Vocabulary.of(store.summary(config.matching.directed)))
        self.encoder = ORDER_ENCODERS[config.model.name]
        self.curriculum = Curriculum(0 if config.matching.curriculum else len(STAGES) - 1)
        self.anchors, member, self.by_graph = split_anchors(self.graph, config)
        self._held_out: dict[str, HeldOut] = {}

        owned = store.source_rows()[store.nodes_of(group.rank, group.size)]
        own = np.intersect1d(self.anchors["train"], owned)
        # Member graphs in a random order, so that a stage's graphs are a prefix of the anchors.
        turn = np.random.default_rng(config.train.seed).permutation(member.max() + 1)[member[own]]
        self.own = own[np.argsort(turn, kind="stable")]
        self.graph_ends = np.unique(turn, return_counts=True)[1].cumsum()
        # The batch is shared out in proportion to anchors, so that each is as likely as any other.
        weights = np.r_[0, np.cumsum(group.gather(len(own)))]
        self.share = int(
            np.diff(weights * config.train.batch_size // max(weights[-1], 1))[group.rank]
        )

    def _read(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, width = vocabulary, self.config.matching.max_nodes
        self.graph = LabelledGraph.stored(self.store, vocabulary.directed)
        self.source = Neighbourhoods(vocabulary.code(self.graph), width)

    def adopt(self, learned: dict[str, Any], all_edges: bool) -> None:
        if learned["fingerprint"] != self.store.manifest.fingerprint:
            self._read(Vocabulary.of(learned))

    def build_model(self) -> OrderEncoder:
        return self.encoder(self.config.model, self.vocabulary.labels, self.vocabulary.relations)

    def batches(self, epoch: int, first: int = 0) -> Generator[Batch, None, None]:
        device, share = self.group.device, self.share
        for start in range(first, self.steps_per_epoch, STEPS_AT_ONCE):
            rng = np.random.default_rng([self.config.train.seed, epoch, start, self.group.rank])
            radius, graphs = STAGES[self.curriculum.stage]
            pool = self.own[: self.graph_ends[:graphs].max(initial=0)]
            sizes = rng.integers(SMALLEST_QUERY + 1, self.source.width + 1, STEPS_AT_ONCE * share)
            grown = self.source.grow(
                rng.choice(pool, len(sizes)), sizes, radius, int(rng.integers(2**31))
            )
            for step in range(min(STEPS_AT_ONCE, self.steps_per_epoch - start)):
                targets = grown.take(slice(step * share, (step + 1) * share))
                small = (rng.random(share) < SMALL_QUERIES) | (targets.sizes <= SMALLEST_QUERY)
                query_seed, dropout_seed = rng.integers(2**31, size=2).tolist()
                pairs = pairs_for(targets, np.where(small, 2, SMALLEST_QUERY), query_seed)
                yield Batch(
                    anchored_patches(targets, pairs.queries, self.encoder).to(device),
                    torch.from_numpy(pairs.target_of).to(device),
                    torch.from_numpy(pairs.kinds == POSITIVE).to(device),
                    self.config.train.batch_size,
                    dropout_seed,
                )

    def loss(self, model: OrderEncoder, batch: Batch) -> Tensor:
        targets, queries = model(batch.graphs).tensor_split([self.share])
        targets = targets.index_select(0, batch.target_of)
        margin = self.config.matching.margin
        return order_loss(queries, targets, batch.positive, margin).sum() / batch.total

    def observe(self, loss: float) -> None:
        self.curriculum.observe(loss)

    def state(self) -> dict[str, Any]:
        return dataclasses.asdict(self.curriculum)

    def restore(self, state: dict[str, Any]) -> None:
        self.curriculum = Curriculum(**state)

    def held_out(self, split: str) -> HeldOut:
        if split not in self._held_out:
            rng = np.random.default_rng([self.config.data.split_seed, 3, SPLITS.index(split)])
            count = self.config.matching.eval_pairs
            self._held_out[split] = HeldOut(self.source, self.anchors[split], count, rng)
        return self._held_out[split]

    @torch.no_grad()
    def evaluate(
        self, model: OrderEncoder, splits: Sequence[str], thorough: bool = False
    ) -> Evaluation:
        model.eval()
        scores = {}
        for split in splits:
            pairs = self.held_out(split)
            violations = self._violations(model, pairs)
            if split == "val":
                model.threshold.fill_(pairs.fit_threshold(violations))
            scores[split] = (
                pairs.scores(violations, float(model.threshold)) if len(violations) else {}
            )
        warning = None
        if self.curriculum.finished and scores["val"]["auroc"] < COLLAPSED:
            warning = "The order embedding has collapsed: it scores no better than chance. "
            warning += "Try a lower train.lr."
        curves = {"stage": self.curriculum.stage, "threshold": float(model.threshold)}
        return Evaluation(scores, {"matching": curves}, warning)

    def _violations(self, model: OrderEncoder, pairs: HeldOut) -> np.ndarray:
        own = np.array_split(np.arange(len(pairs.targets.sizes)), self.group.size)[self.group.rank]
        found = []
        for rows in np.array_split(own, 1 + len(own) // EVALUATED_AT_ONCE):
            queries = pairs.queries.take(np.c_[2 * rows, 2 * rows + 1].ravel())
            graphs = anchored_patches(pairs.targets.take(rows), queries, self.encoder)
            targets, embedded = model(graphs.to(self.group.device)).tensor_split([len(rows)])
            found.append(violation(embedded, targets.repeat_interleave(2, dim=0)).cpu().numpy())
        violations = np.concatenate(self.group.gather(np.concatenate(found)))
        if not np.isfinite(violations).all():
            raise TrainingError("the embeddings are no longer finite. Try a lower train.lr.")
        return violations
