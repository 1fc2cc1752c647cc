"""What the tasks on node embeddings share: dealing out batches, and evaluation."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.block import Block, Features
from hgnn_dist.config import Config
from hgnn_dist.errors import TrainingError
from hgnn_dist.graph.sampler import Sampler
from hgnn_dist.graph.store import Store
from hgnn_dist.group import Group
from hgnn_dist.models.decoders import Model
from hgnn_dist.models.encoder import Encoder
from hgnn_dist.tasks import inference
from hgnn_dist.tasks.task import Evaluation, Scores, Task

_ORDER, _SHARED, _PRIVATE = range(3)  # independent random streams


class Examples(NamedTuple):
    nodes: np.ndarray  # [n, ends]; an example belongs to the worker that owns its first node
    targets: np.ndarray  # [n]


class Batch(NamedTuple):
    features: Features
    blocks: list[Block]
    ends: Tensor  # [n, ends] rows of the last block's destinations
    targets: Tensor
    total: int
    seed: int


class EmbeddingTask(Task[Model, Batch]):
    items: ClassVar[str]  # the stored arrays `train_<items>` and so on
    messages: ClassVar[str]  # the stored adjacency that carries messages

    def __init__(self, config: Config, store: Store, group: Group) -> None:
        super().__init__(config, store, group)
        self.adjacency = store.adjacency(self.messages)
        self.sampler = Sampler(self.adjacency)
        self.bounds = store.worker_bounds(group.size)
        self.training = store.array(f"train_{self.items}")
        self.steps_per_epoch = -(-len(self.training) // config.train.batch_size)

    @abstractmethod
    def training_examples(
        self, items: np.ndarray, rng: np.random.Generator
    ) -> tuple[Examples, np.ndarray]:
        """A global batch's examples, and the edges that must carry no message in its step."""

    @abstractmethod
    def held_out_examples(self, split: str) -> Examples: ...

    @abstractmethod
    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def decide(self, logits: Tensor) -> Tensor:
        """Reduce each example's logits to the one number that `score` needs."""

    @abstractmethod
    def score(self, targets: np.ndarray, decisions: np.ndarray) -> Scores: ...

    def build_encoder(self) -> Encoder:
        return Encoder(self.config.model, torch.tensor(self.store.array("feature_rms")))

    def batches(self, epoch: int) -> Iterator[Batch]:
        """Every worker draws the same global batches, whatever their number, and keeps its own.

        The batches are of equal size, so that no short last one counts for more per example.
        """
        seed, device = self.config.train.seed, self.group.device
        order = np.random.default_rng([seed, _ORDER, epoch]).permutation(len(self.training))
        for step, chosen in enumerate(np.array_split(order, self.steps_per_epoch)):
            shared = np.random.default_rng([seed, _SHARED, epoch, step])
            private = np.random.default_rng([seed, _PRIVATE, epoch, step, self.group.rank])
            sampling_seed, dropout_seed = private.integers(2**31, size=2).tolist()
            everyones, hidden = self.training_examples(self.training[chosen], shared)
            own = self._own(everyones)
            seeds, ends = np.unique(own.nodes, return_inverse=True)
            inputs, blocks = self.sampler.sample(seeds, self.config.fanouts, sampling_seed, hidden)
            yield Batch(
                self.store.features(inputs).to(device),
                [block.to(device) for block in blocks],
                torch.from_numpy(ends.reshape(own.nodes.shape)).to(device),
                torch.from_numpy(own.targets).to(device),
                len(everyones.targets),
                dropout_seed,
            )

    def loss(self, model: Model, batch: Batch) -> Tensor:
        embeddings = model.encoder(batch.features, batch.blocks)
        # The gradient of plain indexing sums in an order that varies between runs.
        ends = embeddings.index_select(0, batch.ends.flatten()).unflatten(0, batch.ends.shape)
        return self.summed_loss(model(ends), batch.targets) / batch.total

    @torch.no_grad()
    def evaluate(self, model: Model, splits: Sequence[str], scratch: Path) -> Evaluation:
        model.eval()
        table = inference.embed(
            model.encoder, self.store, self.sampler, self.bounds, self.group, scratch
        )
        radius = inference.radius(table, self.group)
        if not np.isfinite(radius["mean"]):
            raise TrainingError("the embeddings are no longer finite. Try a lower train.lr.")
        scores = {}
        for split in splits:
            own = self._own(self.held_out_examples(split))
            decisions = [
                self.decide(model(table.take(nodes).to(self.group.device))).cpu().numpy()
                for nodes in np.array_split(own.nodes, 1 + own.nodes.size // table.chunk_rows)
            ]
            gathered = self.group.gather((own.targets, np.concatenate(decisions)))
            targets, decided = map(np.concatenate, zip(*gathered, strict=True))
            scores[split] = self.score(targets, decided) if len(targets) else {}
        return Evaluation(scores, {"radius": radius})

    def curvatures(self, model: Model) -> list[float]:
        return model.encoder.curvatures()

    def _own(self, examples: Examples) -> Examples:
        start, stop = self.bounds[self.group.rank : self.group.rank + 2]
        own = (examples.nodes[:, 0] >= start) & (examples.nodes[:, 0] < stop)
        return Examples(examples.nodes[own], examples.targets[own])
