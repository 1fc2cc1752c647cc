"""Mini-batches for the tasks on node embeddings: shuffling, sharing among workers, and sampling."""

from abc import abstractmethod
from collections.abc import Generator, Iterator
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.block import Block
from hgnn_dist.graph.keyed import shuffle
from hgnn_dist.graph.rows import group_by_range
from hgnn_dist.inputs.node_inputs import NodeInputs, Prefetched
from hgnn_dist.nn.decoders import NodeModel
from hgnn_dist.sampling.device_sampler import sampler_for
from hgnn_dist.sampling.prefetcher import Prefetcher
from hgnn_dist.sampling.sampler import EMPTY, NO_EDGES, SamplerInput
from hgnn_dist.store import fields
from hgnn_dist.tasks.task import Context, Objective

_ORDER, _SHARED, _LOCAL = range(3)  # independent random streams
ITEMS_PER_CALL, MAX_BATCHES_PER_CALL = 8192, 16  # of the sampler


class Examples(NamedTuple):
    """N examples of M nodes each. An example belongs to the worker that owns its first node.

    Attributes:
        nodes: [N, M] nodes, such as one for a class or two for a link.
        targets: [N, ...] what the decoder should give for each.
    """

    nodes: np.ndarray
    targets: np.ndarray


class LocalBatch(NamedTuple):
    """This worker's share of a step, before neighbours are sampled.

    Attributes:
        total: The number of examples on all workers.
        exclude_edges: [X, 2] edges that must carry no message in this step.
        shared: [C] further nodes to embed, which all examples share.
    """

    examples: Examples
    total: int
    exclude_edges: np.ndarray = NO_EDGES
    shared: np.ndarray = EMPTY


class NodeBatch(NamedTuple):
    """A `LocalBatch` with its sampled blocks.

    Attributes:
        inputs: Those of the first block's sources.
        ends: [N, M] the examples' nodes, as rows of the encoder's output.
        shared: [C] the shared nodes, likewise.
    """

    inputs: Prefetched
    blocks: list[Block]
    ends: Tensor
    shared: Tensor
    targets: Tensor
    total: int
    seed: int


class NodeObjective(Objective[NodeBatch]):
    """A loss over stored training items, such as nodes or edges.

    Attributes:
        items: The field that holds the training items.
    """

    items: ClassVar[fields.Field]

    def __init__(self, context: Context, model: NodeModel) -> None:
        super().__init__(context, model)
        self.inputs = NodeInputs(model.encoder.config, self.graph, model.table)
        self._sample = sampler_for(self.graph, self.config.sampler.backend, self.group.device)
        self._prefetch = Prefetcher(self.group.device, self.config.cluster.sharded)
        self._num_items = self.store.count(self.items)
        self.steps_per_epoch = -(-self._num_items // self.config.train.batch_size)
        # Small batches are sampled several at a time, which spreads the cost of each call.
        count = ITEMS_PER_CALL // (self.config.train.batch_size / self.group.size)
        self.batches_per_call = int(np.clip(count, 1, MAX_BATCHES_PER_CALL))
        if -1 in self.config.fanouts:  # a single batch may reach the whole graph
            self.batches_per_call = 1

    @abstractmethod
    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        """Make this worker's examples for one step.

        Args:
            items: [N, nodes per item] the step's training items that this worker owns.
            count: The number of the step's items on all workers.
            rng: In the same state on every worker.
        """

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the scalar sum of N losses, from [N, ...] logits and targets. N may be 0."""
        raise NotImplementedError

    def embed(self, batch: NodeBatch) -> Tensor:
        """Return the [seed nodes, dim] embeddings of a batch."""
        return self.model.encoder(self.inputs.complete(batch.inputs), batch.blocks)

    def loss(self, batch: NodeBatch) -> Tensor:
        embeddings = self.embed(batch)
        # The gradient of plain indexing sums in an order that varies between runs.
        ends = embeddings.index_select(0, batch.ends.flatten()).unflatten(0, batch.ends.shape)
        return self.summed_loss(self.model(ends), batch.targets) / batch.total

    def batches(self, epoch: int, first_step: int = 0) -> Generator[NodeBatch, None, None]:
        """Yield this worker's shares of global batches that do not depend on the worker count.

        The global batches are of equal size, so that no short last one weighs more per example.
        """
        seed, steps, per_call = self.config.train.seed, self.steps_per_epoch, self.batches_per_call
        items = self.graph.local(self.items)
        positions = self.graph.local(fields.POSITIONS[self.items])
        # A worker computes where the epoch's permutation puts its own items, and so their steps.
        key = int(np.random.default_rng([seed, _ORDER, epoch]).integers(2**63))
        bounds = np.arange(steps + 1) * self._num_items // steps
        order, counts = group_by_range(shuffle(positions, self._num_items, key), bounds)
        starts = np.r_[0, counts.cumsum()]

        def share_of(step: int) -> LocalBatch:
            rng = np.random.default_rng([seed, _SHARED, epoch, step])
            local = items[order[starts[step] : starts[step + 1]]]
            return self.local_batch(local, int(bounds[step + 1] - bounds[step]), rng)

        def sampled() -> Iterator[NodeBatch]:
            for start in range(first_step - first_step % per_call, steps, per_call):
                rng = np.random.default_rng([seed, _LOCAL, epoch, start, self.group.rank])
                shares = [share_of(step) for step in range(start, min(start + per_call, steps))]
                yield from self._with_blocks(shares, rng, max(first_step - start, 0))

        yield from self._prefetch(sampled())

    def _with_blocks(
        self, shares: list[LocalBatch], rng: np.random.Generator, skip: int
    ) -> Iterator[NodeBatch]:
        """Sample blocks for all `shares`, then drop the first `skip`, so a resume is exact."""
        seeds = [
            np.unique(np.r_[it.examples.nodes.ravel(), it.shared], return_inverse=True)
            for it in shares
        ]
        requests = [
            SamplerInput(nodes, share.exclude_edges)
            for (nodes, _), share in zip(seeds, shares, strict=True)
        ]
        all_local = shares[0].examples.nodes.shape[1] == 1  # a pair's second node may be anywhere
        sampled = self._sample(requests, self.config.fanouts, rng, all_local)
        dropout_seeds = rng.integers(2**31, size=len(shares)).tolist()
        for at in range(skip, len(shares)):
            (nodes, targets), total, exclude_edges, _ = shares[at]
            ends, shared = np.split(seeds[at][1], [nodes.size])
            self.graph.count_rows(sampled[at].nodes)
            yield NodeBatch(
                self.inputs.prefetch(sampled[at].nodes, exclude_edges),
                sampled[at].blocks,
                torch.from_numpy(ends.reshape(nodes.shape)),
                torch.from_numpy(shared),
                torch.from_numpy(targets),
                total,
                dropout_seeds[at],
            )
