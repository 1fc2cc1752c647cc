"""Learning to tell whether an anchored query fits an anchored neighbourhood of the target."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config import registry
from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.matching.models.neuromatch import NeuroMatch
from hgnn_dist.matching.models.order import OrderEncoder
from hgnn_dist.matching.models.pair_model import PairBatch, PairModel, PairModelConfig
from hgnn_dist.matching.pairs.curriculum import STAGES, Curriculum
from hgnn_dist.matching.pairs.mining import Miner, Planted
from hgnn_dist.matching.pairs.pairs import POSITIVE, pairs_for
from hgnn_dist.matching.pairs.protocol import SMALLEST_QUERY
from hgnn_dist.matching.pairs.source import PairSource
from hgnn_dist.matching.pairs.subgraphs import SubgraphBatch, union
from hgnn_dist.matching.pairs.vocabulary import model_input
from hgnn_dist.matching.query.index import embed_nodes
from hgnn_dist.matching.query.model import OrderEmbedder, build_model, check_embeds
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.sampling.prefetcher import Prefetcher
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.matching_evaluator import MatchingEvaluator
from hgnn_dist.tasks.task import (
    Context,
    Objective,
    Predictor,
    PredictRequest,
    Scores,
    Task,
)

SMALL_QUERIES = 0.2  # the share of training targets whose queries may be as small as one edge
STEPS_PER_CALL = 5  # a DGL call costs much the same for five steps' anchors as for one's
SEARCH_STEPS = 200  # in training, where a negative that is slow to verify is cheaper to replace
COLLAPSED_AUROC = 0.55


class MatchingBatch(NamedTuple):
    """P pairs, with a [P] mask of those that match, and any queries to mine negatives for.

    `total` counts neighbourhoods, not pairs.
    """

    pairs: PairBatch
    positive: Tensor
    total: int
    seed: int
    planted: Planted | None = None


class MatchingObjective(Objective[MatchingBatch]):
    """Draws fresh pairs around this worker's training anchors, easy ones first.

    Attributes:
        anchors: This worker's, ordered so that a stage's member graphs are a prefix.
        local_batch_size: The neighbourhoods that this worker draws for each step.
    """

    resume_every = STEPS_PER_CALL
    adaptive = True

    def __init__(self, context: Context, model: PairModel) -> None:
        super().__init__(context, model)
        config, store, group = self.config, self.store, self.group
        self.source = source = context.shared(PairSource)
        self.steps_per_epoch = config.matching.steps_per_epoch
        self.curriculum = Curriculum(0 if config.matching.curriculum else len(STAGES) - 1)
        self.use_prefetcher(Prefetcher(group.device, False))

        owned = store.source_rows()[store.nodes_of(group.rank, group.size)]
        anchors = np.intersect1d(source.anchors["train"], owned, assume_unique=True)
        graph_order = np.random.default_rng(config.train.seed).permutation(source.member.max() + 1)
        position = graph_order[source.member[anchors]]
        self.anchors = anchors[np.argsort(position, kind="stable")]
        self._graph_ends = np.unique(position, return_counts=True)[1].cumsum()
        # The batch is shared out in proportion to anchors, so that each is as likely as any other.
        counts = np.r_[0, np.cumsum(group.all_gather_object(len(anchors)))]
        bounds = counts * config.train.batch_size // max(counts[-1], 1)
        self.local_batch_size = int(np.diff(bounds)[group.rank])
        self.miner, share = None, config.train.hard_negatives
        if share and isinstance(model, NeuroMatch):
            planted = np.round(bounds * share).astype(int)
            self._local_planted, graph = np.diff(planted)[group.rank], source.neighbourhoods.graph
            self.miner = Miner(
                graph, source.anchors["train"], self._embed, config.matching, planted[-1], group
            )

    def _embed(self, graphs: SubgraphBatch) -> Tensor:
        inputs = model_input(union(graphs), graphs.sizes, 0, self.model)
        embeddings: Tensor = self.model(inputs.to(self.group.device))
        return embeddings

    def use_prefetcher(self, prefetcher: Prefetcher) -> None:
        # A background thread must use only losses that are sure to have arrived, or batches would
        # depend on timing. It runs ahead of the steps, and a GPU's losses arrive one step late.
        self._prefetch, self._delay = prefetcher, prefetcher.depth + 1 if prefetcher.depth else 0

    def batches(self, epoch: int, first_step: int = 0) -> Generator[MatchingBatch, None, None]:
        yield from self._prefetch(self._batches(epoch, first_step))

    def _batches(self, epoch: int, first_step: int) -> Iterator[MatchingBatch]:
        size, max_nodes = self.local_batch_size, self.config.matching.max_nodes
        for start in range(first_step, self.steps_per_epoch, STEPS_PER_CALL):
            rng = np.random.default_rng([self.config.train.seed, epoch, start, self.group.rank])
            stage = self.curriculum.stage_after(epoch * self.steps_per_epoch + start - self._delay)
            pool = self.anchors[: self._graph_ends[: stage.graphs].max(initial=0)]
            sizes = rng.integers(SMALLEST_QUERY + 1, max_nodes + 1, STEPS_PER_CALL * size)
            anchors, seed = rng.choice(pool, len(sizes)), int(rng.integers(2**31))
            grown = self.source.neighbourhoods.grow(anchors, sizes, stage.radius, seed)
            for step in range(min(STEPS_PER_CALL, self.steps_per_epoch - start)):
                targets = grown.take(slice(step * size, (step + 1) * size))
                small = (rng.random(size) < SMALL_QUERIES) | (targets.sizes <= SMALLEST_QUERY)
                query_seed, dropout_seed = rng.integers(2**31, size=2).tolist()
                smallest = np.where(small, 2, SMALLEST_QUERY)
                pairs = pairs_for(targets, smallest, query_seed, SEARCH_STEPS)
                planted, done = None, epoch * self.steps_per_epoch + start + step
                if self.miner and stage == STAGES[-1]:
                    planted = self.miner.plant(rng.choice(pool, self._local_planted), done, rng)
                yield MatchingBatch(
                    self.source.batch(self.model, targets, pairs.queries, pairs.target_of),
                    torch.from_numpy(pairs.kinds == POSITIVE),
                    self.config.train.batch_size,
                    dropout_seed,
                    planted,
                )

    def loss(self, batch: MatchingBatch) -> Tensor:
        losses = self.model.losses(batch.pairs, batch.positive, self.config.matching.margin)
        mined = self.miner.loss(batch.planted) if self.miner and batch.planted else 0.0
        return (losses.sum() + mined) / batch.total

    def observe(self, step: int, loss: float) -> None:
        self.curriculum.observe(step, loss, self.config.train.epochs * self.steps_per_epoch)

    def end_epoch(self, val: Scores, warn: Callable[[str], None]) -> dict[str, Scores]:
        if self.curriculum.finished and val["auroc"] < COLLAPSED_AUROC:
            warn("The model has collapsed: it scores no better than chance. Try a lower train.lr.")
        return {"matching": {"stage": self.curriculum.stage}}

    def state_dict(self) -> dict[str, Any]:
        return asdict(self.curriculum) | ({"index": self.miner.state} if self.miner else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.miner:
            self.miner.state = state["index"]
        self.curriculum = Curriculum(**{key: state[key] for key in state.keys() - {"index"}})


class MatchingPredictor(Predictor):
    """Gives embeddings only. Queries are answered by `hgnn-dist match`, in `matching.query`."""

    pictures = ("order", "match", "alignment")

    @classmethod
    def check_embed(cls, run: RunFolder, config: Config, space: str | None) -> None:
        if space:
            raise InputError(f"{run} has order embeddings, which lie in no {space} space.")
        check_embeds(run, config)

    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        raise InputError(f"{run} is a matching model. Use it with `hgnn-dist match --model`.")

    def embed(self) -> Embeddings:
        embedder = OrderEmbedder(self.config, self.info, self.model)
        return Embeddings(
            embed_nodes(self.store, embedder, self.info.directed, self.group), "order"
        )


class SubgraphMatching(Task):
    objective = MatchingObjective
    evaluator = MatchingEvaluator
    predictor = MatchingPredictor
    default_model = "neuromatch"
    model_config = PairModelConfig
    keys = ("matching.", "train.hard_negatives", "train.rerank")
    exact_graph = True

    def build_model(self, context: Context) -> PairModel:
        return build_model(context.config, context.info)

    def check_config(self, config: Config) -> None:
        super().check_config(config)
        if config.cluster.sharded:
            raise InputError(
                "cluster.sharded=true is not for task=subgraph_matching, whose workers each hold "
                "the target's labels and edges."
            )

    def unused_keys(self, config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
        yield from super().unused_keys(config)
        if not isinstance(config.model, NeuroMatch.Config):
            yield ("train.hard_negatives",), f"with model.name={config.model.name}"
        if not issubclass(registry.model_class(config.model.name), OrderEncoder):
            yield ("train.rerank",), f"with model.name={config.model.name}"

    def resolve_config(self, config: Config, store: Store) -> Config:
        self.evaluator.check(config, store, self.data_info(config, store))
        return config

    def data_info(self, config: Config, store: Store) -> DataInfo:
        info, directed = super().data_info(config, store), config.matching.directed
        return info if directed == "auto" else replace(info, directed=directed)
