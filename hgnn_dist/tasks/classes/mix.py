"""Mixing the model's logits with the labels that are known around a node.

For node i and class c, with 12 clues x and 3 gates g (1, the log of i's degree, and the share of
its neighbours whose labels are known):

    logit_ic = sum_jk g_ij W_jk x_ick

This is a local function with no state per node. It reads the training labels within two hops and
the model's logits within one, and never the label of node i itself.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_softmax, softmax

from hgnn_dist.graph import rows
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.sampling.degrees import degrees_of
from hgnn_dist.tasks.classes.labels import Labels
from hgnn_dist.tasks.classes.state import CLUES, Mix, as_array
from hgnn_dist.tasks.classes.tally import Scorer

MOST_NODES = 4096  # whose neighbour lists are held at a time
FARTHEST = 30.0  # of the model's logits, so that one wild node cannot steer the fit
FAINT = 1e-9  # far above the rounding that is left where a node's own label is taken out
KNEE = 0.02  # a share counts about linearly below this, and by its logarithm above


class Surroundings(NamedTuple):
    """What lies around N nodes. In a [N, C + 1] array the last column is for any known node.

    Attributes:
        logits: [N, C] the model's, for the nodes themselves.
        degrees: [N].
        near: [N, C + 1] the share of the neighbours that are known to have each class.
        quiet: The same, with each neighbour weighted by 1 / sqrt(its degree).
        far: [N, C + 1] the chance that a walk of two steps ends on another node that is.
        guessed: [N, C] like `near`, from the model's probabilities for the other neighbours.
    """

    logits: np.ndarray
    degrees: np.ndarray
    near: np.ndarray
    quiet: np.ndarray
    far: np.ndarray
    guessed: np.ndarray

    @property
    def neighbours(self) -> np.ndarray:
        """[N, C] the share of the neighbours in each class, known or guessed."""
        return np.asarray(self.near[:, :-1] + self.guessed)


def chunk_size(classes: int) -> int:
    return min(rows.chunk_rows(CLUES * classes), MOST_NODES)


def surroundings(labels: Labels, model: Scorer, nodes: np.ndarray) -> Surroundings:
    """Look around any [N] nodes. Every worker must call this."""
    graph, width = labels.graph, labels.width + 1
    indptr, neighbours = graph.take(graph.messages, nodes)
    others, places = np.unique(np.concatenate([nodes, neighbours]), return_inverse=True)
    selves, degrees = places[: len(nodes)], np.diff(indptr)
    shares = (1 / degrees.clip(1)).repeat(degrees)
    mean = csr_array((shares, places[len(nodes) :], indptr), (len(nodes), len(others))).tocsc()
    sizes = degrees_of(graph, others).numpy().astype(np.float64).clip(1)[:, None]

    sums, own = np.zeros((len(nodes), 4 * width)), np.zeros((len(nodes), width))
    logits = np.empty((len(nodes), labels.width), np.float32)
    for piece in graph.channel.in_lockstep(_pieces(sizes[:, 0] + width), slice(0, 0)):
        some, size = others[piece], sizes[piece]
        known, theirs = np.zeros((len(some), width)), model(some)
        known[labels.known(some)] = 1
        guessed = (expit(theirs) if labels.several else softmax(theirs, 1)) * (1 - known[:, -1:])
        columns = known, known / np.sqrt(size), _votes(labels, some) / size, guessed, 1 / size
        sums += (mean if len(some) == len(others) else mean[:, piece]) @ np.hstack(columns)
        here = (selves >= piece.start) & (selves < piece.stop)
        logits[here], own[here] = (it[selves[here] - piece.start] for it in (theirs, known))
    near, quiet, far, rest = sums.reshape(len(nodes), 4, width).transpose(1, 0, 2)
    far = far - own * rest[:, -1:]  # less the walks that return to the node
    return Surroundings(logits, degrees, near, quiet, far * (far > FAINT / 1e3), rest[:, :-1])


def _pieces(costs: np.ndarray) -> Iterator[slice]:
    """Cut a range into slices whose values fit in a chunk, but for one item that is larger."""
    numbers = costs.cumsum() // rows.chunk_rows(8)
    starts = np.flatnonzero(np.diff(numbers, prepend=-1)).tolist()
    return (slice(*bounds) for bounds in pairwise([*starts, len(costs)]))


def _votes(labels: Labels, nodes: np.ndarray) -> np.ndarray:
    """Count the known labels among the neighbours of each node, as [N, C + 1]."""
    lists, width = Ragged(*labels.graph.take(labels.graph.messages, nodes)), labels.width + 1
    entries, columns = labels.known(lists.values)
    cells = lists.row_ids()[entries] * width + columns
    return np.bincount(cells, minlength=len(nodes) * width).reshape(len(nodes), width)


def evidence(around: Surroundings, mix: Mix, several: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the [N, GATES] gates and the [N, CLUES, C] clues, each of about unit size."""
    logits, neighbours = around.logits, around.neighbours
    clues = np.zeros((len(logits), CLUES, logits.shape[1]), np.float32)
    clues[:, 0] = (logits if several else log_softmax(logits, 1)).clip(-FARTHEST, FARTHEST) / 2
    clues[:, 1], clues[:, 2] = 1, np.log(as_array(mix.prior)) / 2
    if mix.affinity is not None:
        clues[:, 3] = (
            neighbours / (neighbours.sum(1, keepdims=True) + FAINT) @ mix.affinity.cpu().numpy()
        )
    clues[:, 4], clues[:, 5] = around.near[:, :-1], around.guessed
    clues[:, 6], clues[:, 7] = (
        it[:, :-1] / (it[:, -1:] + FAINT) for it in (around.quiet, around.far)
    )
    clues[:, 8:] = np.log1p(clues[:, 4:8] / KNEE) / 2
    gates = np.stack([np.ones(len(logits)), np.log1p(around.degrees) / 2, around.near[:, -1]], 1)
    return gates.astype(np.float32), clues


def combine(gates: np.ndarray, clues: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the [N, C] logits."""
    return np.asarray(((gates @ weights)[:, None] @ clues)[:, 0])


def mixed(labels: Labels, model: Scorer, mix: Mix) -> Scorer:
    """Return the scorer that mixes the answers of `model` with the known labels."""
    weights, size = as_array(mix.weights), chunk_size(labels.width)

    def score(nodes: np.ndarray) -> np.ndarray:
        logits = np.empty((len(nodes), labels.width), np.float32)
        pieces = (slice(start, start + size) for start in range(0, len(nodes), size))
        for piece in labels.graph.channel.in_lockstep(pieces, slice(0, 0)):
            around = surroundings(labels, model, nodes[piece])
            logits[piece] = combine(*evidence(around, mix, labels.several), weights)
        return logits

    return score
