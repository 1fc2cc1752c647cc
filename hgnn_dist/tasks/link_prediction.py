"""Telling edges from non-edges by the distance between their ends.

Held-out edges are absent from the message graph, and a step's supervised edges are hidden from
it. A model that could see the edge it is asked about would learn nothing that holds at test time.
"""

import logging
from functools import cached_property

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from hgnn_dist.config import Config
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.graph.negatives import Members, draw_non_edges
from hgnn_dist.graph.store import Store
from hgnn_dist.models.decoders import LinkPredictor, Model
from hgnn_dist.tasks.embedding_task import EmbeddingTask, Examples
from hgnn_dist.tasks.task import Scores

log = logging.getLogger(__name__)


def _labelled(edges: np.ndarray, non_edges: np.ndarray) -> Examples:
    pairs = np.concatenate([edges, non_edges])
    return Examples(pairs, (np.arange(len(pairs)) < len(edges)).astype(np.float32))


class LinkPrediction(EmbeddingTask):
    metric = "auc"
    items = "edges"
    messages = "train"

    @classmethod
    def check(cls, config: Config, store: Store) -> None:
        name = config.data.path
        if any(len(store.array(f"{split}_edges")) == 0 for split in SPLITS):
            edges = store.manifest.num_edges
            raise InputError(f"{name} has {edges} edge(s); link prediction needs at least 3.")
        if any(len(store.array(f"{split}_non_edges")) == 0 for split in SPLITS[1:]):
            raise InputError(f"{name} has too few unlinked pairs of nodes for link prediction.")
        training = len(store.array("train_edges"))
        if config.train.batch_size >= training:
            log.warning(
                f"One batch holds all {training:,} training edges. Its edges carry no messages, "
                f"so the model will see no graph. Try train.batch_size={-(-training // 4)}."
            )

    @cached_property
    def members(self) -> Members:
        return self.store.members()

    def build_model(self) -> Model:
        model = self.config.model
        return LinkPredictor(self.build_encoder(), model.fermi_dirac_r, model.fermi_dirac_t)

    def training_examples(
        self, items: np.ndarray, rng: np.random.Generator
    ) -> tuple[Examples, np.ndarray]:
        # Only training edges are avoided: avoiding held-out ones would leak them.
        non_edges = draw_non_edges(self.adjacency, self.members, len(items), rng)
        return _labelled(items, non_edges), items

    def held_out_examples(self, split: str) -> Examples:
        return _labelled(self.store.array(f"{split}_edges"), self.store.array(f"{split}_non_edges"))

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, targets, reduction="sum")

    def decide(self, logits: Tensor) -> Tensor:
        return logits

    def score(self, targets: np.ndarray, decisions: np.ndarray) -> Scores:
        return {
            "auc": float(roc_auc_score(targets, decisions)),
            "ap": float(average_precision_score(targets, decisions)),
        }
