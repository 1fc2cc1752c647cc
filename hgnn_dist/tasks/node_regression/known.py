"""What the values of the training nodes say about every other node.

Random walks leave each node, and average the training values on which they land. A training node's
averages must not hold its own value, or the model would learn to read the answer from them. A walk
of one step cannot return. For longer walks the training nodes are divided into folds, and a node
sees only the folds that it is not in.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.datasets.readers.node_values import class_values
from hgnn_dist.graph.keyed import uniform_rows
from hgnn_dist.inputs.neighbour_means import NeighbourMeans
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

REACHES = (1, 2, 4, 8, 16)  # an average is over the walks longer than the last reach, up to its own
FOLDS = 8
FAINT = 1e-30  # float32 keeps no digits of a chance much below this


class Known(NamedTuple):
    """This worker's T training nodes, and their [T] float64 values."""

    nodes: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, graph: GraphView) -> "Known":
        nodes = graph.local(fields.NODES["train"])[:, 0]
        if graph.store.has(fields.VALUES) or is_numeric(graph.store.manifest.classes):
            return cls(nodes, values_of(graph, nodes))
        return cls(nodes[:0], np.empty(0))

    def only(self, chosen: np.ndarray) -> "Known":
        return Known(self.nodes[chosen], self.values[chosen])


def is_numeric(classes: list[int | str]) -> bool:
    return bool(classes) and not np.isnan(class_values(classes)).any()


def values_of(graph: GraphView, nodes: np.ndarray) -> np.ndarray:
    """Return the [N] values of this worker's labelled nodes.

    A store that was partitioned with no task in mind may have them as classes.
    """
    if graph.store.has(fields.VALUES):
        return np.asarray(graph.take_local(fields.VALUES, nodes))
    return class_values(graph.store.manifest.classes)[graph.take_local(fields.LABELS, nodes)]


def neighbours_mean(graph: GraphView, known: Known, default: float) -> np.ndarray:
    """Return the mean of the known values next to each of this worker's nodes, or `default`."""
    rows = np.zeros((len(graph.nodes), 2))
    rows[known.nodes - graph.nodes.start] = np.c_[known.values, np.ones(len(known.nodes))]
    sums, shares = NeighbourMeans(graph, 2)(torch.from_numpy(rows)).numpy().T
    return np.divide(sums, shares, out=np.full(len(sums), default), where=shares > 0)


def surroundings(graph: GraphView, known: Known) -> Tensor:
    """Describe the known values around each of this worker's nodes. All workers call this.

    Args:
        known: Values of about unit size, whose mean is 0.

    Returns:
        [own nodes, 2, len(REACHES)]. First come the averages; where no walk of some reach finds a
        value, that of the next reach stands in. Then comes the chance that a step finds one, which
        for the first reach is replaced by the number of neighbours that have one.
    """
    at = torch.from_numpy(known.nodes - graph.nodes.start)
    draws = uniform_rows(np.asarray(graph.take_local(fields.KEYS, known.nodes)), 1, 0)[:, 0]
    folds = torch.from_numpy((draws + 1) * FOLDS / 2).long() % FOLDS
    rows = torch.zeros(len(graph.nodes), 2, FOLDS)
    rows[at, 0, folds], rows[at, 1, folds] = torch.from_numpy(known.values).float(), 1
    visible = torch.ones(len(rows), 1, FOLDS)
    visible[at, 0, folds] = 0

    found, lengths = torch.zeros(len(rows), 2, len(REACHES)), np.diff(REACHES, prepend=0)
    walk = NeighbourMeans(graph, 2 * FOLDS)
    for reach, steps in enumerate(lengths.tolist()):
        for _ in range(steps):
            rows = walk(rows.flatten(1)).view_as(rows)
            found[..., reach] += (rows * visible if reach else rows).sum(2) / steps
    further = torch.zeros(len(rows))
    for sums, chances in reversed(found.permute(2, 1, 0).unbind()):
        sums[:] = further = torch.where(chances > FAINT, sums / chances, further)
    found[:, 1, 0] *= torch.tensor(graph.local(fields.DEGREES[graph.edge_set]))
    return found
