"""Link prediction from the distances between embeddings.

Held-out edges carry no messages, and neither do the edges that a step is trained on. A model that
could see the edge it is asked about would learn nothing that holds at test time. A reconstruction
is the exception: it is trained and scored on the whole graph.
"""

import logging
from collections.abc import Iterator
from typing import Any

from hgnn_dist.analysis.advice import link_config
from hgnn_dist.config.schema import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MERGED
from hgnn_dist.inputs.attributes import check_has_lists
from hgnn_dist.links.reranker import RerankerState
from hgnn_dist.nn.decoders import NodeModel
from hgnn_dist.nn.encoder import Encoder, EncoderConfig
from hgnn_dist.nn.link_decoders import FermiDiracDecoder, LinkModel, RelationDecoder, SoftmaxDecoder
from hgnn_dist.partitioning.marks import NOT_SCORED
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.links.evaluator import LinkEvaluator
from hgnn_dist.tasks.links.pairwise import PairwiseObjective
from hgnn_dist.tasks.links.predictor import LinkPredictor
from hgnn_dist.tasks.links.softmax import SoftmaxObjective
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_objective import NodeObjective
from hgnn_dist.tasks.node_task import NodeTask, Pace
from hgnn_dist.tasks.task import Context

log = logging.getLogger(__name__)

LINK_KEYS = (
    "data.edge_split",
    "model.decoder",
    "model.fermi_dirac_",
    "train.metric",
    "train.rerank",
    "train.negatives",
    "train.hard_negatives",
    "train.link_loss",
)
MAX_OWN_NEGATIVES = 1000
CLEARLY_LOWER = 0.95


def check_link_keys(config: Config) -> None:
    train = config.train
    if config.model.decoder == "relations" and train.link_loss != "softmax":
        raise InputError("model.decoder=relations needs train.link_loss=softmax.")
    if config.model.decoder == "relations" and config.data.reconstruct:
        raise InputError(
            "data.reconstruct=true scores plain distances, so not with model.decoder=relations."
        )
    if train.rerank and config.data.reconstruct:
        raise InputError(
            "train.rerank=true learns from held-out edges, and data.reconstruct=true holds none "
            "out. Set train.rerank=false."
        )
    if train.negatives > MAX_OWN_NEGATIVES and train.link_loss != "softmax":
        raise InputError(
            f"train.negatives={train.negatives} is over {MAX_OWN_NEGATIVES:,}, which needs "
            "train.link_loss=softmax."
        )


class LinkPrediction(NodeTask):
    objective = PairwiseObjective
    evaluator = LinkEvaluator
    predictor = LinkPredictor
    keys = (*NodeTask.keys, *LINK_KEYS)
    message_edges = "train"

    def build_objective(self, context: Context, model: LinkModel) -> NodeObjective:
        softmax = context.config.train.link_loss == "softmax"
        return (SoftmaxObjective if softmax else PairwiseObjective)(context, model)

    def build_model(self, context: Context) -> NodeModel:
        model = super().build_model(context)
        if context.config.train.rerank:
            model.reranker = RerankerState(relations_of(context.config, context.info))
        return model

    def add_decoder(self, context: Context, encoder: Encoder) -> LinkModel:
        config = context.config
        if relations := relations_of(config, context.info):
            return RelationDecoder(encoder, config.model.fermi_dirac_t, relations)
        if config.train.link_loss == "softmax":
            return SoftmaxDecoder(encoder, config.model.fermi_dirac_t)
        return FermiDiracDecoder(encoder, config.model.fermi_dirac_r, config.model.fermi_dirac_t)

    def check_config(self, config: Config) -> None:
        super().check_config(config)
        check_link_keys(config)

    def unused_keys(self, config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
        yield from super().unused_keys(config)
        if config.train.link_loss == "softmax":
            yield ("train.hard_negatives", "model.fermi_dirac_r"), "with train.link_loss=softmax"

    def pace(self, config: Config) -> Pace:
        model = config.model
        assert isinstance(model, EncoderConfig)
        if config.train.link_loss != "softmax":
            return super().pace(config)
        if model.table_only:  # any batch reaches most of the graph, so a large one costs no more
            return Pace(batch_size=16_384, epochs=8, batches=20, steps=160)
        if model.aggregates:  # a batch's edges carry no messages, so it must be a small share
            return Pace(batch_size=2048, epochs=4, batches=10, steps=300)
        return Pace(epochs=80 if model.decoder == "relations" else 30)

    def resolve_config(self, config: Config, store: Store) -> Config:
        config = super().resolve_config(config, store)
        self.check_links(config, store, "train.batch_size")
        return config

    def notes(self, config: Config, store: Store) -> list[str]:
        notes, manifest = super().notes(config, store), store.manifest
        if relations_of(config, self.data_info(config, store)):  # which tell a pair's edges apart
            notes = [it for it in notes if not it.startswith((MERGED, NOT_SCORED))]
        # Without a header, three columns of numbers are read as two ids and a weight.
        unlabelled = not manifest.edge_classes and store.has(fields.ARC_VALUES["weights"])
        if config.model.decoder == "relations" and unlabelled:
            notes.append(
                f"{config.data.path} has edge weights but no edge labels, so model.decoder="
                "relations sees one relation. If a column holds relations, name it with "
                "data.columns.edge_label, or without a header as in "
                "data.columns.names=[src,label,dst]."
            )
        return notes

    def advice(self, config: Config, store: Store, metrics: dict[str, Any]) -> str:
        """Say so if validation shows that training or re-ranking has not paid."""
        mrrs = {name: it["mrr"] for name, it in metrics.get("baselines", {}).get("val", {}).items()}
        if not mrrs:
            return ""
        own, before = metrics["val"]["mrr"], mrrs.pop("before_reranking", 0)
        if own < CLEARLY_LOWER * before and before >= max(mrrs.values()):
            return (
                f"Re-ranking lowers the validation MRR from {before:.4f} to {own:.4f}. "
                "Train with train.rerank=false."
            )
        if mrrs[best := max(mrrs, key=mrrs.__getitem__)] <= own:
            return ""
        manifest = store.manifest
        suited = link_config(
            bool(manifest.sides), bool(manifest.edge_classes), manifest.num_features > 0
        )
        remedy = f"To rank links, train with the config {suited}, or add train.rerank=true."
        if manifest.by_graph and suited != "wordnet_lp":  # the others have a node table
            remedy = "To rank links, add train.rerank=true."
        if config.train.rerank:
            remedy = "The re-ranker learns from validation edges, so more of them may help."
        return f"The untrained baseline {best} beats this run's validation MRR. {remedy}"

    def check_links(self, config: Config, store: Store, batch_key: str) -> None:
        """Check that the graph suits link prediction. A warning on batches names `batch_key`."""
        info = self.data_info(config, store)
        self.evaluator.check(config, store, info)
        if relations_of(config, info):
            check_has_lists(store, config.data.path)
        manifest = store.manifest
        if manifest.reconstruct:
            return
        training = store.count(fields.EDGES["train"])
        if config.model.aggregates and config.train.batch_size >= training > 1:
            log.warning(
                f"One batch holds all {training:,} training edges. Its edges carry no messages, "
                f"so the model will see no graph. Try {batch_key}={-(-training // 4)}."
            )
        if manifest.num_features == 0 and manifest.num_edges < manifest.num_nodes:
            refused = config.train.rerank or config.model.decoder == "relations"
            remedy = "train with task=hierarchy" if refused else "set data.reconstruct=true"
            log.warning(
                f"{config.data.path} is as sparse as a tree and has no features, so nothing tells "
                f"where a held-out edge belongs. To embed the whole hierarchy, {remedy}."
            )
