"""A predictor for a slightly changed graph, which embeds only the nodes that it must."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.inputs.node_inputs import NodeInputs
from hgnn_dist.nn.encoder import EncoderInputs
from hgnn_dist.sampling.sampler import SamplerInput, sample
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.store.overlay import Overlay
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.tasks.node_task import NodePredictor, in_chunks

SEEDS = 1024  # the nodes whose neighbourhoods are held at a time


class LocalTable(RowTable):
    """Computes a node's embedding when it is asked for, from all its neighbours in `graph`."""

    def __init__(self, base: NodePredictor, graph: Overlay) -> None:
        super().__init__([], base.model.encoder.dim, np.zeros(2, np.int64), graph.channel)
        self._encoder, self._graph = base.model.encoder, graph
        self._inputs = NodeInputs(self._encoder.config, graph, base.model.table)
        self._fanouts = [-1] * len(base.config.fanouts)

    def take(self, nodes: np.ndarray) -> Tensor:
        distinct, rows = np.unique(nodes.ravel(), return_inverse=True)
        embedded = [self._embed(seeds) for seeds in in_chunks(distinct, SEEDS)]
        found = torch.cat([torch.empty(0, self.width), *embedded])
        return found[torch.from_numpy(rows)].reshape(*nodes.shape, self.width)

    def _embed(self, seeds: np.ndarray) -> Tensor:
        device, unused = self._graph.group.device, np.random.default_rng(0)
        ((nodes, blocks),) = sample(self._graph, [SamplerInput(seeds)], self._fanouts, unused)
        inputs = self._inputs.complete(self._inputs.prefetch(nodes))
        inputs = EncoderInputs._make(it if it is None else it.to(device) for it in inputs)
        return self._encoder(inputs, [block.to(device) for block in blocks]).float().cpu()

    def affected(self) -> np.ndarray:
        """Return the sorted nodes whose embeddings the change can reach."""
        config, graph = self._encoder.config, self._graph
        reads_degrees = config.needs_degrees or config.inputs == "degree"
        nodes = np.unique(graph.touched)
        for _ in range(len(self._fanouts) - 1 + reads_degrees):
            nodes = np.union1d(nodes, Ragged(*graph.take(graph.messages, nodes)).values)
        return nodes

    def over(self, before: RowTable) -> RowTable:
        """Return a table of all nodes, with the rows of `before` where nothing has changed."""
        graph, nodes = self._graph, self.affected()
        rows = np.empty((graph.num_nodes, self.width), np.float32)
        rows[: len(before.own)], rows[nodes] = before.own, self.take(nodes).numpy()
        return RowTable([torch.from_numpy(rows)], self.width, graph.bounds, graph.channel)


def predictor_on(
    base: NodePredictor, graph: Overlay, ids: NodeIds, whole: bool = False
) -> NodePredictor:
    """Return a predictor with the model of `base`, for its graph with a change.

    Args:
        whole: Whether it will look at all nodes' embeddings, as when it ranks them.
    """
    predictor = type(base)(replace(base.context, graph=graph), base.model)
    table = LocalTable(base, graph)
    rows = table.over(base.embeddings.table) if whole else table
    predictor.ids, predictor.embeddings = ids, base.embeddings._replace(table=rows)
    return predictor
