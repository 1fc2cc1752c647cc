"""Negatives mined from an index: the places that the model would wrongly propose for a query."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.config.schema import MatchingConfig
from hgnn_dist.distributed.group import Group
from hgnn_dist.geometry.order import order_loss, violation
from hgnn_dist.matching.pairs import verify
from hgnn_dist.matching.pairs.planted import planted_balls
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, SubgraphBatch, balls

INDEXED = 4096  # training anchors, or twice the queries of a round if that is fewer
ROUND = 100  # steps for which one index serves
NEAREST, NEGATIVES = 16, 2  # each query gets so many of the first as the second
SEARCH_STEPS = 200


class Planted(NamedTuple):
    """The Q planted queries of one step.

    Attributes:
        anchors: [Q] the target node at which each was cut out.
        balls: The ball around that node within each query.
        draws: [Q, NEGATIVES] which of the NEAREST places to take.
        round: The step's number, divided by ROUND.
    """

    anchors: np.ndarray
    balls: SubgraphBatch
    draws: np.ndarray
    round: int


class Miner:
    """Trains on the pairs that the index is asked about: a query node's ball, and a target node's.

    Args:
        anchors: The training anchors of all workers.
        embed: Maps a batch of B graphs to [B, dim] embeddings.
        queries: How many the workers plant in one step, together.

    Attributes:
        state: The `round`, and its index of `nodes` and `embeddings`, the same on every worker.
    """

    def __init__(
        self,
        graph: EncodedGraph,
        anchors: np.ndarray,
        embed: Callable[[SubgraphBatch], Tensor],
        config: MatchingConfig,
        queries: int,
        group: Group,
    ) -> None:
        self._graph, self._anchors, self._embed, self._group = graph, anchors, embed, group
        self._shape, self._margin = (config.index_radius, config.max_nodes), config.margin
        self._size = min(INDEXED, len(anchors), 2 * ROUND * max(queries, 1))
        self.state: dict[str, Tensor] = {"round": torch.tensor(-1)}

    def plant(self, anchors: np.ndarray, step: int, rng: np.random.Generator) -> Planted:
        """Draw a query at each anchor. The model has no part in this, so any thread may do it."""
        draws = rng.integers(NEAREST, size=(len(anchors), NEGATIVES)) % self._size
        queries = planted_balls(self._graph, anchors, *self._shape, rng)
        return Planted(anchors, queries, draws, step // ROUND)

    def loss(self, planted: Planted) -> Tensor | float:
        """Return the summed loss of the true places and the mined ones. Every worker calls this."""
        if planted.round > self.state["round"]:
            self._build_index(planted.round)
        if not (count := len(planted.anchors)):
            return 0.0
        queries = self._embed(planted.balls)
        mined = self._mine(planted, queries.detach().cpu())
        places = balls(self._graph, np.r_[planted.anchors, mined], *self._shape)
        wrong = [
            verify.contains(places, count + at, planted.balls, at // NEGATIVES, SEARCH_STEPS)
            for at in range(len(mined))
        ]
        wrong_mask = torch.tensor(wrong).eq(verify.NO).view(count, -1).to(queries.device)
        true, others = self._embed(places).tensor_split([count])
        others = others.view(count, NEGATIVES, -1)
        apart = order_loss(queries[:, None], others, ~wrong_mask, self._margin) * wrong_mask
        return violation(queries, true).sum() + apart.sum()

    def _mine(self, planted: Planted, queries: Tensor) -> np.ndarray:
        """Return [Q * NEGATIVES] places of low violation that labels and degrees leave open."""
        graph, nodes = self._graph, self.state["nodes"].numpy()
        needed = np.count_nonzero(planted.balls.links[:, 0], axis=1)[:, None]
        closed = graph.labels[nodes] != planted.balls.labels[:, :1]
        closed |= graph.indptr[nodes + 1] - graph.indptr[nodes] < needed
        scores = torch.stack([violation(query, self.state["embeddings"]) for query in queries])
        scores[torch.from_numpy(closed | (nodes == planted.anchors[:, None]))] += 1e6
        nearest = scores.topk(min(NEAREST, len(nodes)), largest=False).indices.numpy()
        return np.asarray(nodes[np.take_along_axis(nearest, planted.draws, 1)].ravel())

    @torch.no_grad()
    def _build_index(self, number: int) -> None:
        group = self._group
        nodes = np.random.default_rng(number).choice(self._anchors, self._size, replace=False)
        own = np.array_split(nodes, group.size)[group.rank]
        chunks = [own[start : start + 256] for start in range(0, len(own), 256)]
        rows = [self._embed(balls(self._graph, chunk, *self._shape)).cpu() for chunk in chunks]
        self.state = {
            "round": torch.tensor(number),
            "nodes": torch.from_numpy(nodes),
            "embeddings": torch.cat([it for part in group.all_gather_object(rows) for it in part]),
        }
