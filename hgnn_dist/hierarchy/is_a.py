"""The probability that one node lies under another, from their points alone.

An ancestor lies near the geodesic from its root to the descendant. A small network reads how near,
from the distances between the two points, the root and the origin. docs/is-a.md repeats
`probability` in NumPy for users of the exported points, so the two must change together.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hgnn_dist.hierarchy.polar import Polar
from hgnn_dist.hierarchy.structure import Hierarchy, mark_ancestors
from hgnn_dist.jit import compiled

ROOTS = 1024  # the most that are kept
FEATURES, HIDDEN = 8, 16
POSITIVES = 3000  # in a sample, each with ten negatives
ROUNDS = 100
CHUNK = 4096  # pairs whose roots are looked up at once


class IsA(NamedTuple):
    """What is needed beside the points. All arrays are float64, of the shapes that `blank` gives.

    Attributes:
        roots: [ROOTS, D] tangent vectors of the roots with most below them, repeated to fill it.
        hidden: [FEATURES + 1, HIDDEN] weights of a tanh layer. The last row is its bias.
        output: [HIDDEN + 1] weights of the logit, and its bias.
    """

    roots: np.ndarray
    hidden: np.ndarray
    output: np.ndarray

    @classmethod
    def blank(cls, dim: int) -> "IsA":
        return cls(np.zeros((ROOTS, dim)), np.zeros((FEATURES + 1, HIDDEN)), np.zeros(HIDDEN + 1))


def fit(points: Polar, hierarchy: Hierarchy, seed: int) -> IsA:
    """Fit the probability on pairs drawn from a hierarchy, which must have an edge."""
    # Slow to import, and only fitting needs it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    main = np.resize(_main_roots(hierarchy), ROOTS)
    roots = points.radii[main, None] * points.directions[main]
    pairs, under = draw_pairs(hierarchy, seed, "train")
    features = _features(points, pairs, roots)
    mean, scale = features.mean(0), features.std(0).clip(min=1e-3)
    network = MLPClassifier(
        (HIDDEN,), "tanh", solver="lbfgs", alpha=0.1, max_iter=ROUNDS, random_state=seed % 2**32
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        network.fit((features - mean) / scale, under)
    weights = network.coefs_[0] / scale[:, None]
    hidden = np.vstack([weights, network.intercepts_[0] - mean @ weights])
    return IsA(roots, hidden, np.r_[network.coefs_[1][:, 0], network.intercepts_[1]])


def probability(points: Polar, pairs: np.ndarray, fitted: IsA) -> np.ndarray:
    """Return for [P, 2] pairs the [P] probability that the first lies under the second.

    It is calibrated for the mix of `draw_pairs`, in which about one pair in eleven does.
    """
    features = _features(points, pairs, fitted.roots)
    hidden = np.tanh(features @ fitted.hidden[:-1] + fitted.hidden[-1])
    return np.where(features[:, 0] > 0, expit(hidden @ fitted.output[:-1] + fitted.output[-1]), 0)


def held_back_f1(points: Polar, hierarchy: Hierarchy, fitted: IsA, seed: int, split: str) -> float:
    """Return F1 at probability 0.5 on the sample "val" or "test", drawn apart from `fit`'s."""
    pairs, under = draw_pairs(hierarchy, seed, split)
    said = probability(points, pairs, fitted) > 0.5
    return float(2 * (said & under).sum() / (said.sum() + under.sum()))


def draw_pairs(hierarchy: Hierarchy, seed: int, split: str) -> tuple[np.ndarray, np.ndarray]:
    """Return [P, 2] pairs, and a [P] mask of those whose first node lies under the second.

    A random node and a random ancestor give eleven pairs: their own, the reverse, the node with a
    child of the ancestor, and four each with the node or the ancestor replaced at random.
    """
    rng = np.random.default_rng([seed, 6, ("train", "val", "test").index(split)])
    count = min(POSITIVES, 20 * len(hierarchy.edges))
    below = rng.choice(np.flatnonzero(np.diff(hierarchy.parents.indptr)), count)
    above = _some_ancestors(below, rng.random(count), *hierarchy.parents)
    indptr, children = hierarchy.children
    kinds = [(below, above), (above, below)]
    kinds.append((below, children[rng.integers(indptr[above], indptr[above + 1])]))
    for _ in range(4):
        others = rng.integers(hierarchy.num_nodes, size=(2, count))
        kinds += [(below, others[0]), (others[1], above)]
    pairs = np.concatenate([np.stack(kind, axis=1) for kind in kinds])
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    return pairs, hierarchy.is_under(pairs)


def _features(points: Polar, pairs: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Return [P, FEATURES] for [P, 2] pairs. Their root is the one in the second's direction."""
    known = Polar.of(np.unique(roots, axis=0), points.hyperbolic)
    features = np.empty((len(pairs), FEATURES))
    for start in range(0, len(pairs), CHUNK):
        u, v = pairs[start : start + CHUNK].T
        root = (points.directions[v] @ known.directions.T).argmax(1)
        corners = Polar(
            np.r_[points.radii[u], points.radii[v], known.radii[root]],
            np.r_[points.directions[u], points.directions[v], known.directions[root]],
            points.hyperbolic,
        )
        first, second, third = np.arange(3 * len(u)).reshape(3, -1)
        sides = (first, second), (third, first), (third, second)
        apart, root_u, root_v = (corners.distances(np.stack(it, axis=1)) for it in sides)
        columns = [apart, np.log(apart + 1e-3)]
        for to_u, to_v in ((root_u, root_v), (points.radii[u], points.radii[v])):
            excess = to_v + apart - to_u
            columns += [to_v, excess, np.log(np.abs(excess) + 1e-3)]
        features[start : start + CHUNK] = np.stack(columns, axis=1)
    return features


def _main_roots(hierarchy: Hierarchy) -> np.ndarray:
    """Return up to `ROOTS` roots that have children, those with most below them first."""
    roots = np.flatnonzero((hierarchy.depths == 0) & (np.diff(hierarchy.children.indptr) > 0))
    sizes = _shares_below(hierarchy.order, *hierarchy.parents)
    return np.asarray(roots[np.argsort(-sizes[roots], kind="stable")[:ROOTS]])


@compiled
def _shares_below(order: np.ndarray, indptr: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Count the nodes at or below each node. One with several parents is shared among them."""
    sizes = np.ones(len(order))
    for node in order[::-1]:
        for parent in parents[indptr[node] : indptr[node + 1]]:
            sizes[parent] += sizes[node] / (indptr[node + 1] - indptr[node])
    return sizes


@compiled
def _some_ancestors(
    nodes: np.ndarray, draws: np.ndarray, indptr: np.ndarray, parents: np.ndarray
) -> np.ndarray:
    """Pick an ancestor of each of [P] nodes, by [P] uniform numbers below 1."""
    marks, found = np.full(len(indptr) - 1, -1), np.empty(len(indptr) - 1, np.int64)
    picked = np.empty(len(nodes), np.int64)
    for i, node in enumerate(nodes):
        picked[i] = found[int(draws[i] * mark_ancestors(node, i, marks, found, indptr, parents))]
    return picked
