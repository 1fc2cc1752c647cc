"""`train.link_loss=softmax`: rank each edge's tail above negatives that the whole batch shares."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from hgnn_dist.graph.rows import entry_positions
from hgnn_dist.kernels.softmax import NEAREST, Labels, shared_softmax
from hgnn_dist.links.questions import source_first
from hgnn_dist.links.relations import typed_lists
from hgnn_dist.nn.link_decoders import RelationDecoder
from hgnn_dist.sampling.negatives import draw_pool
from hgnn_dist.sampling.sampler import NO_EDGES
from hgnn_dist.store import fields
from hgnn_dist.tasks.links.typed import relations_of
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeBatch, NodeObjective

PULL = 0.02  # the weight of a right answer's squared logit


class SoftmaxObjective(NodeObjective):
    """An example is a head and a tail, and its target is their relation.

    An edge gives one in each direction, for each of its relations. Without relations, that of a
    bipartite graph gives only the one from the source side.
    """

    items = fields.EDGES["train"]

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        graph, relations = self.graph, relations_of(self.config, self.info)
        one_way = (
            relations is None and bool(self.store.manifest.sides) and not self.info.reconstruct
        )
        if relations is not None:
            triples = relations.both_ways(self._triples(items))
            total = int(graph.channel.all_gather(np.array([len(triples)])).sum())
        else:
            pairs = source_first(graph, items) if one_way else np.r_[items, items[:, ::-1]]
            triples, total = np.c_[pairs, np.zeros(len(pairs), np.int64)], (2 - one_way) * count
        hidden = self.config.model.aggregates and not self.info.reconstruct
        return LocalBatch(
            Examples(triples[:, :2], triples[:, 2].copy()),
            total,
            graph.channel.all_gather(items) if hidden else NO_EDGES,
            draw_pool(graph, self.config.train.negatives, one_way, rng),
        )

    def loss(self, batch: NodeBatch) -> Tensor:
        model, relations = self.model, batch.targets
        embeddings = self.embed(batch)
        heads, tails, pool = (
            embeddings.index_select(0, it) for it in (*batch.ends.T, batch.shared)
        )
        points = model.move(heads, relations)
        every = torch.arange(len(model.offsets), device=relations.device)
        right, rates = model.squares(points, tails, relations), model.rates()
        labels, kernels = Labels(relations, batch.ends, batch.shared), self.config.model.kernels
        loss = shared_softmax(points, pool, right, labels, model.curvatures(every), rates, kernels)
        if isinstance(model, RelationDecoder):
            # Random nodes are soon all far off, and the softmax then asks for nothing more. So the
            # query must also be nearer to its tail than to its own head, and is pulled there.
            squares = torch.stack([right, model.squares(points, heads, relations)])
            to_tail, to_head = squares.clamp_min(NEAREST).sqrt() * rates.index_select(0, relations)
            loss = loss + (softplus(to_tail - to_head) + PULL * to_tail**2).sum()
        return loss / batch.total

    def _triples(self, pairs: np.ndarray) -> np.ndarray:
        """Return the [T, 3] training triples between [P, 2] pairs, with their first as the head."""
        codes, numbers = self._own_triples
        asked = pairs @ [self.graph.num_nodes, 1]
        bounds = np.c_[codes.searchsorted(asked), codes.searchsorted(asked, "right")].ravel()
        found = entry_positions(bounds, np.arange(0, len(bounds), 2))
        return np.c_[pairs[found.row_ids()], numbers[found.values]]

    @cached_property
    def _own_triples(self) -> tuple[np.ndarray, np.ndarray]:
        """The sorted pairs of head and tail, each as one number, and the relations."""
        relations, own = relations_of(self.config, self.info), self.graph.nodes
        assert relations is not None
        tails, numbers = typed_lists(self.graph, relations, np.arange(own.start, own.stop), "train")
        return (tails.row_ids() + own.start) * self.graph.num_nodes + tails.values, numbers
