"""Mini-batches for the tasks on node embeddings: shuffling, sharing among workers, and sampling."""

from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain, pairwise
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.distributed.balance import balance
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
CALIBRATIONS = 3  # each about halves the difference between the workers' loads


class Examples(NamedTuple):
    """N examples of M nodes each. The owner of an example's first node makes it.

    Attributes:
        nodes: [N, M] nodes, such as one for a class or two for a link.
        targets: [N, ...] what the decoder should give for each.
    """

    nodes: np.ndarray
    targets: np.ndarray


class Step(NamedTuple):
    """The arguments of `NodeObjective.local_batch`."""

    items: np.ndarray
    size: int
    rng: np.random.Generator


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

    @property
    def nodes(self) -> np.ndarray:
        """[N * M + C] all nodes to embed, with repeats."""
        return np.concatenate([self.examples.nodes.ravel(), self.shared])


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
        self._prefetch = Prefetcher(self.group.device, self.graph.channel.remote)
        self._num_items = self.store.count(self.items)
        self.steps_per_epoch = -(-self._num_items // self.config.train.batch_size)
        # Small batches are sampled several at a time, which spreads the cost of each call.
        count = ITEMS_PER_CALL // (self.config.train.batch_size / self.group.size)
        self.batches_per_call = int(np.clip(count, 1, MAX_BATCHES_PER_CALL))
        if -1 in self.config.fanouts:  # a single batch may reach the whole graph
            self.batches_per_call = 1
        self._costs, self._calibrated = np.ones(self.group.size), self.group.size == 1

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        """Make this worker's examples for one step.

        Args:
            items: [N, nodes per item] the step's training items that this worker owns.
            count: The number of the step's items on all workers.
            rng: In the same state on every worker.
        """
        raise NotImplementedError

    def local_batches(self, steps: list[Step]) -> list[LocalBatch]:
        """Make this worker's shares of some steps. An override can serve them all at once."""
        shares = [self.local_batch(*step) for step in steps]
        examples = self.balanced([share.examples for share in shares])
        return [share._replace(examples=it) for share, it in zip(shares, examples, strict=True)]

    def balanced(self, examples: list[Examples]) -> list[Examples]:
        """Move some of each step's examples between the workers, so that all have as much to do."""
        return [Examples(*it) for it in balance(self.graph.channel, examples, self._costs)]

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
        if not self._calibrated:
            self._calibrate()
        calls = self._calls(epoch, first_step - first_step % self.batches_per_call)
        # A generator ends at an error. A `chain` would go on, out of step with the other workers.
        batches = (
            batch
            for start, steps, rng in calls
            for batch in self._with_blocks(self.local_batches(steps), rng, first_step - start)
        )
        early_rows = self.model.table and self.graph.channel.remote
        yield from self._prefetch(_chained(batches) if early_rows else batches)

    def _calls(
        self, epoch: int, first: int
    ) -> Iterator[tuple[int, list[Step], np.random.Generator]]:
        """Yield the steps that are sampled together, with the first one's number and an `rng`."""
        seed, total, per_call = self.config.train.seed, self.steps_per_epoch, self.batches_per_call
        items = self.graph.local(self.items)
        positions = self.graph.local(fields.POSITIONS[self.items])
        # A worker computes where the epoch's permutation puts its own items, and so their steps.
        key = int(np.random.default_rng([seed, _ORDER, epoch]).integers(2**63))
        bounds = np.arange(total + 1) * self._num_items // total
        order, counts = group_by_range(shuffle(positions, self._num_items, key), bounds)
        starts = np.r_[0, counts.cumsum()]

        def step_at(step: int) -> Step:
            rng = np.random.default_rng([seed, _SHARED, epoch, step])
            local = items[order[starts[step] : starts[step + 1]]]
            return Step(local, int(bounds[step + 1] - bounds[step]), rng)

        for start in range(first, total, per_call):
            steps = [step_at(step) for step in range(start, min(start + per_call, total))]
            yield start, steps, np.random.default_rng([seed, _LOCAL, epoch, start, self.group.rank])

    def _calibrate(self) -> None:
        """Find the workers' costs for `balance` that even out the rows of the run's first batches.

        Rows are counted, and nothing is timed, so that a resumed run finds the same costs.
        """
        self._calibrated, (_, steps, rng) = True, next(self._calls(0, 0))
        for _ in range(CALIBRATIONS):
            used = [share.nodes for share in self.local_batches(steps)]
            sampled = self._sample(
                [SamplerInput(np.unique(it)) for it in used], self.config.fanouts, rng
            )
            rows = sum(len(nodes) + sum(it.num_dst for it in blocks) for nodes, blocks in sampled)
            loads = self.graph.channel.all_gather(np.array([1 + rows + sum(map(len, used))]))
            self._costs *= (loads / loads.mean()).clip(0.5, 2)

    def _with_blocks(
        self, shares: list[LocalBatch], rng: np.random.Generator, skip: int
    ) -> Iterator[NodeBatch]:
        """Sample blocks for all `shares`, then drop the first `skip`, so a resume is exact."""
        seeds = [np.unique(share.nodes, return_inverse=True) for share in shares]
        requests = [
            SamplerInput(nodes, share.exclude_edges)
            for (nodes, _), share in zip(seeds, shares, strict=True)
        ]
        sampled = self._sample(requests, self.config.fanouts, rng)
        dropout_seeds, kept = (
            rng.integers(2**31, size=len(shares)).tolist(),
            range(max(skip, 0), len(shares)),
        )
        inputs: Iterable[Callable[[], Prefetched]] = (
            self.inputs.request(sampled[at].nodes, shares[at].exclude_edges) for at in kept
        )
        if not self._prefetch.depth:  # every exchange makes the faster worker wait, so bunch them
            inputs = list(inputs)
        for at, gather in zip(kept, inputs, strict=True):
            (nodes, targets), total, _, _ = shares[at]
            ends, shared = np.split(seeds[at][1], [nodes.size])
            self.graph.count_rows(sampled[at].nodes)
            yield NodeBatch(
                gather(),
                sampled[at].blocks,
                torch.from_numpy(ends.reshape(nodes.shape)),
                torch.from_numpy(shared),
                torch.from_numpy(targets),
                total,
                dropout_seeds[at],
            )


def _chained(batches: Iterator[NodeBatch]) -> Iterator[NodeBatch]:
    """Tell each batch which rows of the node table the next one needs."""
    for batch, following in pairwise(chain(batches, [None])):
        assert batch
        if following and (now := batch.inputs.points) and (then := following.inputs.points):
            now.precede(then)
        yield batch
