"""Link prediction from the distances between embeddings.

Held-out edges carry no messages, and neither do the edges that a step is trained on. A model that
could see the edge it is asked about would learn nothing that holds at test time. A reconstruction
is the exception: it is trained and scored on the whole graph.
"""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.evaluation import ranking, reconstruction
from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.nn.decoders import FermiDiracDecoder, NodeModel
from hgnn_dist.nn.encoder import Encoder
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.sampling.negatives import draw_local_non_edges, draw_negatives
from hgnn_dist.sampling.sampler import NO_EDGES
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeObjective
from hgnn_dist.tasks.node_task import NodeEvaluator, NodePredictor, NodeTask, in_chunks
from hgnn_dist.tasks.task import Context, PredictRequest, Scores

log = logging.getLogger(__name__)

LINK_KEYS = (
    "data.edge_split",
    "model.fermi_dirac_",
    "train.negatives",
    "train.hard_negatives",
    "train.link_loss",
)
DEFAULT_TOP, QUERIES_PER_CHUNK = 10, 512
MAX_DISTANCES = 10**11  # for the likeliest links: queries x nodes


def _labelled(edges: np.ndarray, non_edges: np.ndarray) -> Examples:
    pairs = np.concatenate([edges, non_edges])
    return Examples(pairs, (np.arange(len(pairs)) < len(edges)).astype(np.float32))


class LinkObjective(NodeObjective):
    """By default an example is a pair of nodes, and its target is 1 for an edge.

    With other negatives or the ranking loss, an example is an edge's two nodes and then K
    negatives for the first. Its target is a [K] mask of the negatives that are valid.
    """

    items = fields.EDGES["train"]

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        # Negatives avoid only training edges: avoiding held-out ones would leak them.
        train, graph, reconstruct = self.config.train, self.graph, self.info.reconstruct
        if (train.negatives, train.hard_negatives, train.link_loss) == (1, 0, "binary"):
            examples = _labelled(items, draw_local_non_edges(graph, count, rng))
            edges = NO_EDGES if reconstruct else graph.channel.all_gather(items)
        else:  # an edge is an example in each direction, on the worker that owns its first node
            edges = graph.channel.all_gather(items)
            local = np.concatenate([items, edges[graph.owns(edges[:, 1]), ::-1]])
            negatives, valid = draw_negatives(
                graph, local, train.negatives, train.hard_negatives, rng
            )
            examples = Examples(np.c_[local, negatives], valid)
        return LocalBatch(examples, 2 * count, NO_EDGES if reconstruct else edges)

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if logits.dim() == 1:
            return binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        if self.config.train.link_loss == "binary":
            negative_losses = softplus(logits[:, 1:]) * targets
            return (softplus(-logits[:, 0]) + negative_losses.mean(1)).sum() / 2
        r, t = self.config.model.fermi_dirac_r, self.config.model.fermi_dirac_t
        scores = -(r - t * logits).clamp_min(1e-6).sqrt() / t  # -d / t, with a finite slope at 0
        positive, negatives = scores[:, :1], scores[:, 1:].masked_fill(~targets, -torch.inf)
        return -torch.cat([positive, negatives], dim=1).log_softmax(1)[:, 0].sum()


class LinkEvaluator(NodeEvaluator):
    items = fields.EDGES

    @classmethod
    def metric(cls, info: DataInfo) -> str:
        return "map" if info.reconstruct else "auc"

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

    def examples(self, split: str, size: int) -> Iterator[Examples]:
        for edges in in_chunks(self.graph.local(fields.EDGES[split]), size):
            yield _labelled(edges, NO_EDGES)
        for non_edges in in_chunks(self.graph.local(fields.NON_EDGES[split]), size):
            yield _labelled(NO_EDGES, non_edges)

    def outcomes(self, logits: Tensor, targets: Tensor) -> Tensor:
        return torch.stack([targets, logits], dim=1)

    def score(self, outcomes: np.ndarray) -> Scores:
        from sklearn.metrics import average_precision_score, roc_auc_score  # a slow import

        targets, logits = outcomes.T
        return {
            "auc": float(roc_auc_score(targets, logits)),
            "ap": float(average_precision_score(targets, logits)),
        }

    def score_split(self, embeddings: Embeddings, split: str, thorough: bool) -> Scores:
        scores = super().score_split(embeddings, split, thorough)
        manifold = self.model.encoder.manifold
        if thorough:
            scores |= ranking.link_ranks(manifold, embeddings.table, self.graph, split)
        if self.store.manifest.reconstruct:
            scores |= reconstruction.scores(manifold, embeddings.table, self.graph, split)
        return scores


def _count_sources(store: Store) -> int:
    """Count the nodes that are answered for by default: all, or a bipartite graph's source side."""
    manifest = store.manifest
    if not manifest.sides:
        return manifest.num_nodes
    sizes = np.diff(store.common.array(fields.TYPE_BOUNDS))
    return int(sizes[manifest.sides[0] :: len(manifest.type_names)].sum())


class LinkPredictor(NodePredictor):
    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        if store and not request.pairs:
            count = store.manifest.num_nodes
            queries = _count_sources(store) if request.nodes is None else len(request.nodes)
            if queries * count > MAX_DISTANCES:
                raise InputError(
                    f"the likeliest links of {queries:,} nodes among {count:,} are too much work. "
                    f"Name at most {MAX_DISTANCES // count:,} with --id, or give --pairs."
                )

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        if request.pairs:
            sides = self.store.manifest.sides or (None, None)
            pairs = np.stack(list(map(self.find, request.pairs, sides)), axis=1)
            return map(self._score, in_chunks(pairs, chunk_rows(self.model.values_per_example)))
        chunks = self._queries(request.nodes)
        return (self._score(self._nearest(nodes, request.top or DEFAULT_TOP)) for nodes in chunks)

    def _queries(self, ids: pa.Array | None) -> Iterator[np.ndarray]:
        """Yield the nodes to answer for. In doubt they are a bipartite graph's sources."""
        if not (sides := self.store.manifest.sides):
            yield from self.node_chunks(ids, QUERIES_PER_CHUNK)
        elif ids is None:
            for nodes in self.node_chunks(None, QUERIES_PER_CHUNK):
                if len(sources := nodes[self.graph.take(fields.NODE_TYPE, nodes) == sides[0]]):
                    yield sources
        else:
            sources = self.ids.find(ids, sides[0])
            nodes = np.where(sources >= 0, sources, self.ids.find(ids))
            yield from in_chunks(self.checked(nodes, ids), QUERIES_PER_CHUNK)

    def _nearest(self, nodes: np.ndarray, top: int) -> np.ndarray:
        manifold, table = self.model.encoder.manifold, self.embeddings.table
        linked = Ragged(*self.graph.take(fields.NEIGHBOURS["all"], nodes))
        among = ranking.other_side(self.graph, nodes)
        return ranking.nearest(manifold, table, self.group, nodes, linked, top, among)

    def _score(self, pairs: np.ndarray) -> pa.Table:
        ends = self.rows(pairs)
        squares = self.model.encoder.manifold.squared_distance(ends[:, 0], ends[:, 1])
        columns = {
            "src": self.ids.of(pairs[:, 0]),
            "dst": self.ids.of(pairs[:, 1]),
            "probability": torch.sigmoid(self.model(ends).double()).cpu().numpy(),
            "distance": squares.sqrt().cpu().numpy(),
        }
        return pa.table(columns | self.ids.type_columns(src_type=pairs[:, 0], dst_type=pairs[:, 1]))


class LinkPrediction(NodeTask):
    objective = LinkObjective
    evaluator = LinkEvaluator
    predictor = LinkPredictor
    keys = (*NodeTask.keys, *LINK_KEYS)
    message_edges = "train"

    def add_decoder(self, context: Context, encoder: Encoder) -> NodeModel:
        model = context.config.model
        return FermiDiracDecoder(encoder, model.fermi_dirac_r, model.fermi_dirac_t)

    def resolve_config(self, config: Config, store: Store) -> Config:
        config = super().resolve_config(config, store)
        self.check_links(config, store, "train.batch_size")
        return config

    def check_links(self, config: Config, store: Store, batch_key: str) -> None:
        """Check that the graph suits link prediction. A warning on batches names `batch_key`."""
        self.evaluator.check(config, store, self.data_info(config, store))
        manifest = store.manifest
        if manifest.reconstruct:
            return
        training = store.count(fields.EDGES["train"])
        if config.model.aggregates and config.train.batch_size >= training:
            log.warning(
                f"One batch holds all {training:,} training edges. Its edges carry no messages, "
                f"so the model will see no graph. Try {batch_key}={-(-training // 4)}."
            )
        if manifest.num_features == 0 and manifest.num_edges < manifest.num_nodes:
            log.warning(
                f"{config.data.path} is as sparse as a tree and has no features, so nothing tells "
                "where a held-out edge belongs. To embed the whole hierarchy, set "
                "data.reconstruct=true."
            )
