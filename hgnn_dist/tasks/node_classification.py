"""Predicting each node's class."""

from functools import cached_property

import numpy as np
from sklearn.metrics import accuracy_score, f1_score
from torch import Tensor
from torch.nn.functional import cross_entropy

from hgnn_dist.config import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.sampler import NO_EDGES
from hgnn_dist.graph.store import Store
from hgnn_dist.models.decoders import Model, NodeClassifier
from hgnn_dist.tasks.embedding_task import EmbeddingTask, Examples
from hgnn_dist.tasks.task import Scores

MAX_CLASSES = 50_000


class NodeClassification(EmbeddingTask):
    metric = "f1"
    items = "nodes"
    messages = "all"

    @classmethod
    def check(cls, config: Config, store: Store) -> None:
        name = config.data.path
        classes = len(store.manifest.classes)
        if classes == 0:
            raise InputError(
                f"{name} has no node labels. Add a `label` column to its nodes file, or set "
                "task=link_prediction."
            )
        if not 2 <= classes <= MAX_CLASSES:
            raise InputError(
                f"{name} has {classes:,} distinct label(s); node classification takes 2 to "
                f"{MAX_CLASSES:,}."
            )
        for split in ("train", "val"):
            if len(store.array(f"{split}_nodes")) == 0:
                raise InputError(f"{name} has no labelled node in its {split} split.")

    @cached_property
    def labels(self) -> np.ndarray:
        return self.store.array("labels")

    def build_model(self) -> Model:
        return NodeClassifier(self.build_encoder(), len(self.store.manifest.classes))

    def training_examples(
        self, items: np.ndarray, rng: np.random.Generator
    ) -> tuple[Examples, np.ndarray]:
        return Examples(items[:, None], self.labels[items]), NO_EDGES

    def held_out_examples(self, split: str) -> Examples:
        nodes = self.store.array(f"{split}_nodes")
        return Examples(nodes[:, None], self.labels[nodes])

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(logits, targets, reduction="sum")

    def decide(self, logits: Tensor) -> Tensor:
        return logits.argmax(dim=1)

    def score(self, targets: np.ndarray, decisions: np.ndarray) -> Scores:
        average = "binary" if len(self.store.manifest.classes) == 2 else "micro"
        return {
            "f1": float(f1_score(targets, decisions, average=average, zero_division=0)),
            "accuracy": float(accuracy_score(targets, decisions)),
        }
