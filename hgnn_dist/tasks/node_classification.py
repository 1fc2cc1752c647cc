"""Predicting each node's class, or its classes if nodes have several."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from hgnn_dist.config.schema import MAX_DIM, Config, TrainConfig
from hgnn_dist.datasets.readers.nodes import CAPTION
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.nn.decoders import DirectClassifier, HyperplaneClassifier, NodeClassifier, NodeModel
from hgnn_dist.nn.encoder import Encoder, EncoderConfig
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store
from hgnn_dist.tasks.links.task import LINK_KEYS, LinkPrediction, check_link_keys
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeObjective
from hgnn_dist.tasks.node_task import NodeEvaluator, NodePredictor, NodeTask, in_chunks
from hgnn_dist.tasks.task import Context, PredictRequest, Scores

MAX_CLASSES = 50_000


def _model_codes(config: Config, info: DataInfo, store: Store) -> np.ndarray:
    """Map the store's label codes to the model's, which differ on another graph."""
    codes = {str(label): code for code, label in enumerate(info.classes)}
    return np.array([codes.get(str(label), MISSING) for label in store.manifest.classes], np.int64)


def _labelled(context: Context, nodes: np.ndarray) -> Examples:
    """Pair [N, 1] local nodes with [N] classes, or an [N, classes] mask if they have several."""
    labels = context.graph.take_local(fields.LABELS, nodes[:, 0])
    codes = context.shared(_model_codes)
    if not isinstance(labels, Ragged):
        if not context.info.several_labels:
            return Examples(nodes, codes[labels])
        labels = Ragged(np.arange(len(nodes) + 1), labels)
    mask = np.zeros((len(nodes), len(context.info.classes)), bool)
    mask[labels.row_ids(), codes[labels.values]] = True
    return Examples(nodes, mask)


def _predicted(logits: Tensor, multi_label: bool) -> Tensor:
    """Return an [N, classes] mask of the argmax and, if `multi_label`, of all above one half."""
    mask = logits > 0 if multi_label else torch.zeros_like(logits, dtype=torch.bool)
    return mask.scatter_(1, logits.argmax(dim=1, keepdim=True), True)


class ClassObjective(NodeObjective):
    items = fields.NODES["train"]

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        return LocalBatch(_labelled(self.context, items), count)

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.info.several_labels:
            return binary_cross_entropy_with_logits(logits, targets.float(), reduction="sum")
        return cross_entropy(logits, targets, reduction="sum")


class ClassEvaluator(NodeEvaluator):
    items = fields.NODES

    def __init__(self, context: Context, model: NodeModel) -> None:
        super().__init__(context, model)
        if not context.is_training_data:
            self.splits = (*self.splits, "all")

    @classmethod
    def metric(cls, config: Config, info: DataInfo) -> str:
        return "f1"

    @classmethod
    def check(cls, config: Config, store: Store, info: DataInfo) -> None:
        name, manifest = config.data.path, store.manifest
        if not manifest.classes:
            raise InputError(f"{name} has no node labels to score against. Use `predict`.")
        if manifest.several_labels and not info.several_labels:
            raise InputError(f"{name} has nodes with several labels, but the model predicts one.")
        if len(unknown := np.flatnonzero(_model_codes(config, info, store) == MISSING)):
            label = manifest.classes[unknown[0]]
            raise InputError(f"{name} has the label {label!r}, which the model never saw.")

    def examples(self, split: str, size: int) -> Iterator[Examples]:
        chunks = in_chunks(self.graph.local(fields.NODES[split]), size)
        return (_labelled(self.context, nodes) for nodes in chunks)

    def outcomes(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return [N, 4]: true positives, predicted labels, true labels, and an exact match."""
        multi_label = self.info.several_labels
        predicted = _predicted(logits, multi_label)
        if not multi_label:
            targets = torch.zeros_like(predicted).scatter_(1, targets[:, None], True)
        counted = slice(1 if logits.shape[1] == 2 and not multi_label else 0, None)  # binary F1
        counts = [mask[:, counted].sum(1) for mask in (predicted & targets, predicted, targets)]
        return torch.stack([*counts, (predicted == targets).all(1)], dim=1).int()

    def score(self, outcomes: np.ndarray) -> Scores:
        correct, predicted, actual, exact = outcomes.sum(0).tolist()
        return {"f1": 2 * correct / max(predicted + actual, 1), "accuracy": exact / len(outcomes)}


class ClassPredictor(NodePredictor):
    @classmethod
    def check_predict(cls, run: RunFolder, request: PredictRequest, store: Store | None) -> None:
        if request.pairs:
            raise InputError(f"{run} predicts classes; --pairs needs a task=link_prediction run.")

    def predict(self, request: PredictRequest) -> Iterator[pa.Table]:
        multi_label, top = self.info.several_labels, request.top
        for nodes in self.node_chunks(request.nodes, chunk_rows(self.model.values_per_example)):
            logits = self.model(self.rows(nodes[:, None])).cpu()
            mask = _predicted(logits, multi_label)
            if top:
                mask.zero_().scatter_(1, logits.topk(min(top, logits.shape[1])).indices, True)
            rows, codes = mask.numpy().nonzero()
            probabilities = logits.sigmoid() if multi_label else logits.softmax(1)
            probability = probabilities.numpy()[rows, codes]
            order = np.lexsort((-probability, rows))
            ids = self.ids.of(nodes).take(rows[order])
            labels = pa.array(self.info.classes).take(codes[order])
            columns = {"id": ids, "label": labels, "probability": probability[order]}
            yield pa.table(columns | self.ids.type_columns(type=nodes[rows[order]]))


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

    def check_config(self, config: Config) -> None:
        super().check_config(config)
        if config.train.pretrain_epochs:
            check_link_keys(config)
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
            yield (*LINK_KEYS, "train.pretrain_batch_size"), "without train.pretrain_epochs"
        yield ("train.rerank",), f"with task={config.task}"

    def resolve_config(self, config: Config, store: Store) -> Config:
        _check_labels(config, store)
        config = super().resolve_config(config, store)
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
        train = config.train.model_dump(exclude=dropped | {"rerank"})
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


def _check_labels(config: Config, store: Store) -> None:
    name, classes = config.data.path, len(store.manifest.classes)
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
            )
    if not 2 <= classes <= MAX_CLASSES:
        raise InputError(
            f"{name} has {classes:,} distinct label(s); node classification takes 2 to "
            f"{MAX_CLASSES:,}."
        )
    if config.model.classifier == "none" and classes > MAX_DIM:
        raise InputError(
            f"model.classifier=none takes at most {MAX_DIM:,} classes, and {name} has {classes:,}."
        )
    for split in ("train", "val"):
        if store.count(fields.NODES[split]) == 0:
            raise InputError(f"{name} has no labelled node in its {split} split.")
