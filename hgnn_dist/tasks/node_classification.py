"""Predicting each node's class, or its classes if nodes have several."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from hgnn_dist.config.schema import CLASS_KEYS, CLASS_METRICS, MAX_DIM, Config, TrainConfig
from hgnn_dist.datasets.readers.nodes import CAPTION
from hgnn_dist.errors import InputError
from hgnn_dist.nn.decoders import DirectClassifier, HyperplaneClassifier, NodeClassifier, NodeModel
from hgnn_dist.nn.encoder import Encoder, EncoderConfig
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.classes import advice
from hgnn_dist.tasks.classes.evaluator import ClassEvaluator
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.predictor import ClassPredictor
from hgnn_dist.tasks.classes.state import MOST_MIXED, Decision, Mix, is_rare
from hgnn_dist.tasks.links.task import LINK_KEYS, LinkPrediction, check_link_keys
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeObjective
from hgnn_dist.tasks.node_task import NodeTask
from hgnn_dist.tasks.task import Context

MAX_CLASSES = 50_000


class ClassObjective(NodeObjective):
    """An example's target is its class, or a mask of the classes if nodes have several."""

    items = fields.NODES["train"]

    def __init__(self, context: Context, model: Any) -> None:
        super().__init__(context, model)
        self._labels = Labels(context)
        model.decision.count(self._labels)
        log_weights = model.decision.log_weights
        self._weights = log_weights.exp() if log_weights.any() else None

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        labels, nodes = self._labels, items[:, 0]
        targets = labels.mask(nodes) if labels.several else labels.of(nodes, local=True).values
        return LocalBatch(Examples(items, targets), count)

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.info.several_labels:
            return binary_cross_entropy_with_logits(
                logits, targets.float(), reduction="sum", pos_weight=self._weights
            )
        return cross_entropy(logits, targets, self._weights, reduction="sum")


class NodeClassification(NodeTask):
    objective = ClassObjective
    evaluator = ClassEvaluator
    predictor = ClassPredictor
    keys = (
        *NodeTask.keys,
        *LINK_KEYS,
        "model.classifier",
        "train.pretrain_epochs",
        "train.pretrain_batch_size",
    )

    def embedding_dim(self, context: Context) -> int | None:
        return len(context.info.classes) if context.config.model.classifier == "none" else None

    def add_decoder(self, context: Context, encoder: Encoder) -> NodeModel:
        classifier, info = context.config.model.classifier, context.info
        if classifier == "none":
            return DirectClassifier(encoder)
        if classifier == "hyperbolic":
            return HyperplaneClassifier(encoder, len(info.classes))
        return NodeClassifier(encoder, len(info.classes), info.several_labels)

    def build_model(self, context: Context) -> NodeModel:
        config, classes = context.config, len(context.info.classes)
        model: Any = super().build_model(context)
        model.decision = Decision(config.train, classes, context.info.several_labels)
        model.mix = Mix(classes) if self.reads_labels(config) and classes <= MOST_MIXED else None
        return model

    def reads_labels(self, config: Config) -> bool:
        """By default, a model that ignores edges gives answers that ignore them too."""
        wanted = config.train.known_labels
        wanted = config.model.aggregates if wanted == "auto" else wanted
        return wanted and config.data.split_by != "graph"

    def warnings(self, context: Context) -> list[str]:
        return advice.about_classes(Labels(context))

    def notes(self, config: Config, store: Store) -> list[str]:
        reads_features = config.model.inputs == "auto" and not self.data_info(config, store).table
        notes = [
            *super().notes(config, store),
            *advice.about_source(config, store, reads_features),
        ]
        if self.reads_labels(config) and len(store.manifest.classes) > MOST_MIXED:
            notes.append(f"train.known_labels has no effect with over {MOST_MIXED:,} classes.")
        return notes

    def advice(self, config: Config, store: Store, metrics: dict[str, Any]) -> str:
        metric = self.evaluator.metric(config, self.data_info(config, store))
        return "\n".join(advice.about_result(config, metric, metrics))

    def check_config(self, config: Config) -> None:
        super().check_config(config)
        if config.train.pretrain_epochs:
            check_link_keys(config)
        elif config.train.metric not in ("auto", *CLASS_METRICS):
            raise InputError(
                f"train.metric={config.train.metric} is for links. Classes have "
                f"{', '.join(CLASS_METRICS)}."
            )
        model = config.model
        assert isinstance(model, EncoderConfig)
        if model.classifier == "none" and (config.train.pretrain_epochs or model.shallow):
            raise InputError(
                "model.classifier=none has the last layer give logits, so it is not for shallow "
                "models or for train.pretrain_epochs, which give embeddings."
            )

    def unused_keys(self, config: Config) -> Iterator[tuple[tuple[str, ...], str]]:
        yield from super().unused_keys(config)
        if not config.train.pretrain_epochs:
            for_links = (key for key in LINK_KEYS if key != "train.metric")
            yield (*for_links, "train.pretrain_batch_size"), "without train.pretrain_epochs"
        if config.train.known_labels is True and config.data.split_by == "graph":
            yield ("train.known_labels",), "with data.split_by=graph, whose test graphs have none"
        yield ("train.rerank",), f"with task={config.task}"

    def resolve_config(self, config: Config, store: Store) -> Config:
        _check_labels(config, store)
        config = _for_rare_class(super().resolve_config(config, store), store)
        model = config.model
        assert isinstance(model, EncoderConfig)
        if pretraining := self.pretraining(config, store):
            LinkPrediction().check_links(pretraining, store, "train.pretrain_batch_size")
        elif self.data_info(config, store).table and not (model.aggregates or model.needs_features):
            raise InputError(
                f"model.name={model.name} sees only a node's own point in the table, and labels "
                "train none but the training nodes'. Set train.pretrain_epochs and "
                "train.freeze_encoder=true, to learn the points from links."
            )
        return config

    def pretraining(self, config: Config, store: Store) -> Config | None:
        if not config.train.pretrain_epochs:
            return None
        dropped = {"batch_size", "pretrain_epochs", "pretrain_batch_size", "freeze_encoder"}
        dropped |= {"rerank", *(key.removeprefix("train.") for key in CLASS_KEYS)}
        if config.train.metric in CLASS_METRICS:
            dropped.add("metric")
        train = config.train.model_dump(exclude=dropped)
        train["epochs"] = config.train.pretrain_epochs
        if config.train.pretrain_batch_size:
            train["batch_size"] = config.train.pretrain_batch_size
        changed = {
            "task": "link_prediction",
            "model": config.model.model_copy(update={"classifier": "linear"}),
            "train": TrainConfig.model_validate(train),
            "output": config.output.model_copy(update={"pictures": False}),
        }
        return LinkPrediction().auto_defaults(config.model_copy(update=changed), store)

    def start_from(self, model: NodeModel, pretrained: NodeModel) -> None:
        model.encoder.load_state_dict(pretrained.encoder.state_dict())
        if model.table:
            model.table.points.copy_(pretrained.table.best)


def _for_rare_class(config: Config, store: Store) -> Config:
    """Choose the defaults that suit a detector, if one of two classes is rare.

    The best F1 of a few positives is mostly luck, so average precision picks the epoch. And a rare
    node's neighbours are mostly common ones, so a plain average would drown its own features.
    """
    train, model, manifest = config.train, config.model, store.manifest
    if len(manifest.classes) != 2 or manifest.several_labels or not train.thresholds:
        return config
    trained = store.array(fields.LABELS)[store.array(fields.NODES["train"])[:, 0]]
    if not is_rare(np.bincount(trained, minlength=2)):
        return config
    if "metric" not in train.model_fields_set:
        train = train.model_copy(update={"metric": "ap"})
    if model.name == "hgcn" and "residual" not in model.model_fields_set and not train.init_from:
        model = model.model_copy(update={"residual": True})
    return config.model_copy(update={"train": train, "model": model})


def _check_labels(config: Config, store: Store) -> None:
    name, classes = config.data.path, len(store.manifest.classes)
    numeric = classes > 2 and advice.are_numbers(store.manifest.classes)
    if_numbers = numeric * f" {advice.REGRESSION}"
    if config.data.reconstruct and not config.train.pretrain_epochs:
        raise InputError(
            "data.reconstruct=true needs task=link_prediction, or train.pretrain_epochs."
        )
    if store.has(fields.VALUES):
        raise InputError(f"{name} has numbers as labels, not classes. Set task=node_regression.")
    if classes == 0:
        raise InputError(
            f"{name} has no node labels. Add a `label` column to its nodes file, name yours "
            "with data.columns.label, or set task=link_prediction."
        )
    for file, column, use in store.manifest.columns:
        if use == CAPTION:
            raise InputError(
                f"{name} has no classes: {column} in {file} differs for nearly every node. Name "
                "the column of classes with data.columns.label, or set task=link_prediction."
                + if_numbers
            )
    if not 2 <= classes <= MAX_CLASSES:
        raise InputError(
            f"{name} has {classes:,} distinct label(s); node classification takes 2 to "
            f"{MAX_CLASSES:,}.{if_numbers}"
        )
    if config.model.classifier == "none" and classes > MAX_DIM:
        raise InputError(
            f"model.classifier=none takes at most {MAX_DIM:,} classes, and {name} has {classes:,}."
        )
    for split in ("train", "val"):
        if store.count(fields.NODES[split]) == 0:
            raise InputError(f"{name} has no labelled node in its {split} split.")
