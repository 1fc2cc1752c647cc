"""`train.link_loss=softmax`: rank each edge's tail above negatives that the whole batch shares."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from hgnn_dist.graph.rows import group_by_range
from hgnn_dist.kernels.softmax import NEAREST, Labels, shared_softmax
from hgnn_dist.links.questions import source_first
from hgnn_dist.nn.link_decoders import RelationDecoder
from hgnn_dist.sampling.negatives import draw_pools
from hgnn_dist.sampling.sampler import NO_EDGES
from hgnn_dist.store import fields
from hgnn_dist.store.routing import to_owners
from hgnn_dist.tasks.links.near_misses import TrainingTriples
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeBatch, NodeObjective, Step

# Weights beside the softmax: of the tail's squared logit, of the head as a wrong tail, and of each
# near miss.
PULL, OWN_HEAD, NEAR_MISS = 0.02, 0.15, 1.5


class SoftmaxObjective(NodeObjective):
    """An example is a head and a tail, and its target is their relation.

    An edge gives one in each direction, for each of its relations. Without relations, that of a
    bipartite graph gives only the one from the source side.

    The shared nodes are the pool of negatives and then any P near misses. For these the targets go
    on with P numbers, which say whose example each is.
    """

    items = fields.EDGES["train"]

    def local_batches(self, steps: list[Step]) -> list[LocalBatch]:
        graph, typed = self.graph, self._triples
        one_way = not typed and bool(self.store.manifest.sides) and not self.info.reconstruct
        hidden = self.config.model.aggregates and not self.info.reconstruct
        pools = draw_pools(graph, self.config.train.negatives, one_way, [it.rng for it in steps])
        if typed:
            examples = self._typed_examples(typed, steps)
        else:
            pairs = (
                source_first(graph, it) if one_way else np.r_[it, it[:, ::-1]] for it, *_ in steps
            )
            examples = [Examples(it, np.zeros((len(it), 1), np.int64)) for it in pairs]
        totals = graph.channel.all_gather(np.array([[len(it.nodes) for it in examples]])).sum(0)
        shares = []
        for i, (ends, targets) in enumerate(self.balanced(examples)):
            asking, walks = np.nonzero(targets[:, 1:] >= 0)
            edges = graph.channel.all_gather(steps[i].items) if hidden else NO_EDGES
            shared = np.r_[pools[i], targets[asking, 1 + walks]]
            share = Examples(ends, np.r_[targets[:, 0], asking])
            shares.append(LocalBatch(share, int(totals[i]), edges, shared))
        return shares

    def _typed_examples(self, typed: TrainingTriples, steps: list[Step]) -> list[Examples]:
        """Return each step's triples whose head this worker owns.

        A row of targets has the relation, and then the near misses.
        """
        graph, numbers = self.graph, np.arange(len(steps)).repeat([len(it.items) for it in steps])
        pairs = np.c_[np.concatenate([it.items for it in steps]), numbers]
        turned = to_owners(graph.channel, graph.bounds, pairs[:, [1, 0, 2]])
        rows = typed.between(np.r_[pairs, turned])  # head, tail, step and relation
        seeds = np.array([it.rng.integers(2**63) for it in steps])[rows[:, 2]]
        targets = np.c_[rows[:, 3], typed.near_misses(rows[:, [0, 1, 3]], seeds)]
        order, counts = group_by_range(rows[:, 2], np.arange(len(steps) + 1))
        return [Examples(rows[it, :2], targets[it]) for it in np.split(order, counts.cumsum()[:-1])]

    def loss(self, batch: NodeBatch) -> Tensor:
        model, embeddings = self.model, self.embed(batch)
        relations, asking = batch.targets.tensor_split([len(batch.ends)])
        pooled, misses = batch.shared.tensor_split([self.config.train.negatives])
        heads, tails, pool = (embeddings.index_select(0, it) for it in (*batch.ends.T, pooled))
        points = model.move(heads, relations)
        every = torch.arange(len(model.offsets), device=relations.device)
        right, rates = model.squares(points, tails, relations), model.rates()
        labels, kernels = Labels(relations, batch.ends, pooled), self.config.model.kernels
        loss = shared_softmax(points, pool, right, labels, model.curvatures(every), rates, kernels)
        if isinstance(model, RelationDecoder):
            # Random nodes are soon all far off, and the softmax then asks for nothing more. So the
            # query is pulled to its tail, and must be nearer there than to its head or a near miss.
            to_tail = self._surprise(right, relations)
            to_head = self._surprise(model.squares(points, heads, relations), relations)
            start, asked, bar = (it.index_select(0, asking) for it in (points, relations, to_tail))
            missed = model.squares(start, embeddings.index_select(0, misses), asked)
            loss = loss + (PULL * to_tail**2 + OWN_HEAD * softplus(to_tail - to_head)).sum()
            loss = loss + NEAR_MISS * softplus(bar - self._surprise(missed, asked)).sum()
        return loss / batch.total

    def _surprise(self, squares: Tensor, relations: Tensor) -> Tensor:
        """Return d / t, which is minus the logit, for [P] squared distances and their relations."""
        return squares.clamp_min(NEAREST).sqrt() * self.model.rates().index_select(0, relations)

    @cached_property
    def _triples(self) -> TrainingTriples | None:
        relations = relations_of(self.config, self.info)
        return relations and TrainingTriples(self.graph, relations)
