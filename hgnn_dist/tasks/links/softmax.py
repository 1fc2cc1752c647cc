"""`train.link_loss=softmax`: rank each edge's tail above negatives that the whole batch shares."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from hgnn_dist.kernels.softmax import NEAREST, Labels, shared_softmax
from hgnn_dist.links.questions import source_first
from hgnn_dist.nn.link_decoders import RelationDecoder
from hgnn_dist.sampling.negatives import draw_pool
from hgnn_dist.sampling.sampler import EMPTY, NO_EDGES
from hgnn_dist.store import fields
from hgnn_dist.tasks.links.near_misses import TrainingTriples
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeBatch, NodeObjective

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

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        graph, typed = self.graph, self._triples
        one_way = not typed and bool(self.store.manifest.sides) and not self.info.reconstruct
        hidden = self.config.model.aggregates and not self.info.reconstruct
        edges = graph.channel.all_gather(items) if hidden or typed else NO_EDGES
        pool = draw_pool(graph, self.config.train.negatives, one_way, rng)
        if typed:  # a triple is an example on the worker that owns its head
            triples = typed.between(np.r_[items, edges[graph.owns(edges[:, 1]), ::-1]])
            total = int(graph.channel.all_gather(np.array([len(triples)])).sum())
            asking, misses = typed.near_misses(triples, int(rng.integers(2**63)))
        else:
            pairs = source_first(graph, items) if one_way else np.r_[items, items[:, ::-1]]
            triples, total = np.c_[pairs, np.zeros(len(pairs), np.int64)], (2 - one_way) * count
            asking = misses = EMPTY
        examples = Examples(triples[:, :2], np.r_[triples[:, 2], asking])
        return LocalBatch(examples, total, edges if hidden else NO_EDGES, np.r_[pool, misses])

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
