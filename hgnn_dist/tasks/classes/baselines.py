"""Classifiers that need no training, which a model has to beat."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.sampling.sampler import NO_BLOCK, own_blocks
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.tally import Scorer

ROUNDS = 20
MOST_WORK = 1 << 29  # nodes and edges, times classes
TIE_BREAK = 1e-6  # the weight of the classes' sizes beside the propagated labels


def baselines(labels: Labels) -> Iterator[tuple[str, Scorer]]:
    """Yield each baseline with its name. This is collective."""
    prior = (labels.sizes("train")[: labels.width] + 1) / (labels.count("train") + 2)

    def logits(shares: np.ndarray) -> np.ndarray:
        odds = shares / (1 - shares) if labels.several else shares
        return np.asarray(np.log(odds), np.float32)

    yield "majority", lambda nodes: np.tile(logits(prior), (len(nodes), 1))
    manifest = labels.graph.store.manifest
    if (manifest.num_nodes + 2 * manifest.num_edges) * labels.width > MOST_WORK:
        return
    table = propagate(labels)

    def propagated(nodes: np.ndarray) -> np.ndarray:
        reached = table.take(nodes).double().numpy()
        return logits((reached[:, :-1] + TIE_BREAK * prior) / (reached[:, -1:] + TIE_BREAK))

    yield "label_propagation", propagated


def propagate(labels: Labels) -> RowTable:
    """Propagate the training labels, as in Zhu and Ghahramani 2002.

    In each round every other node takes the mean of its neighbours' rows.

    Returns:
        [nodes, C + 1] rows. The last column is the weight of all the labels that have arrived.
    """
    graph, width = labels.graph, labels.width + 1

    def next_round(before: RowTable | None) -> Iterator[Tensor]:
        blocks = own_blocks(graph, graph.messages, chunk_rows(width))
        for nodes, block in graph.channel.in_lockstep(blocks, NO_BLOCK):
            indptr, rows = block.indptr.numpy(), np.zeros((block.num_dst, width), np.float32)
            if before is not None:
                degrees = np.diff(indptr)
                shares = (1 / degrees.clip(1)).astype(np.float32).repeat(degrees)
                mean = csr_array((shares, block.indices.numpy(), indptr), (len(rows), len(nodes)))
                rows = mean @ before.take(nodes).numpy()
            known = labels.known(nodes[: len(rows)])
            rows[known[0]] = 0
            rows[known] = 1
            yield torch.from_numpy(rows)

    table = RowTable(next_round(None), width, graph.bounds, graph.channel)
    for _ in range(ROUNDS):
        table = RowTable(next_round(table), width, graph.bounds, graph.channel)
    return table
