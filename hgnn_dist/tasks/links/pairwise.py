"""The losses in which each edge has negatives of its own: the paper's `binary`, and `ranking`."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from hgnn_dist.sampling.negatives import draw_local_non_edges, draw_negatives
from hgnn_dist.sampling.sampler import NO_EDGES
from hgnn_dist.store import fields
from hgnn_dist.tasks.node_objective import Examples, LocalBatch, NodeObjective


def _labelled(edges: np.ndarray, non_edges: np.ndarray) -> Examples:
    pairs = np.concatenate([edges, non_edges])
    return Examples(pairs, (np.arange(len(pairs)) < len(edges)).astype(np.float32))


class PairwiseObjective(NodeObjective):
    """By default an example is a pair of nodes, and its target is 1 for an edge.

    With other negatives or the ranking loss, an example is an edge's two nodes and then K
    negatives for the first. Its target is a [K] mask of the negatives that are valid.
    """

    items = fields.EDGES["train"]

    def local_batch(self, items: np.ndarray, count: int, rng: np.random.Generator) -> LocalBatch:
        # Negatives avoid only training edges: avoiding held-out ones would leak them.
        train, graph, reconstruct = self.config.train, self.graph, self.info.reconstruct
        if (train.negatives, train.hard_negatives, train.link_loss) == (1, 0, "binary"):
            examples = _labelled(items, draw_local_non_edges(graph, count, rng))
            edges = NO_EDGES if reconstruct else graph.channel.all_gather(items)
        else:  # an edge is an example in each direction, on the worker that owns its first node
            edges = graph.channel.all_gather(items)
            local = np.concatenate([items, edges[graph.owns(edges[:, 1]), ::-1]])
            negatives, valid = draw_negatives(
                graph, local, train.negatives, train.hard_negatives, rng
            )
            examples = Examples(np.c_[local, negatives], valid)
        return LocalBatch(examples, 2 * count, NO_EDGES if reconstruct else edges)

    def summed_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if logits.dim() == 1:
            return binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        if self.config.train.link_loss == "binary":
            negative_losses = softplus(logits[:, 1:]) * targets
            return (softplus(-logits[:, 0]) + negative_losses.mean(1)).sum() / 2
        r, t = self.config.model.fermi_dirac_r, self.config.model.fermi_dirac_t
        scores = -(r - t * logits).clamp_min(1e-6).sqrt() / t  # -d / t, with a finite slope at 0
        positive, negatives = scores[:, :1], scores[:, 1:].masked_fill(~targets, -torch.inf)
        return -torch.cat([positive, negatives], dim=1).log_softmax(1)[:, 0].sum()
