"""Sets of unit vectors that are as far from each other as can be had cheaply, and their turns.

Nodes with as many children share a set, and a small set spans only the first few axes. Unless each
node turned its own, a tree would stay in those axes and run into itself.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betaincinv

from hgnn_dist.graph.keyed import mix
from hgnn_dist.jit import inlined

EXACT_UP_TO = 32  # larger sets come in sizes that are a step apart, and only a part of one is used
SIZE_STEP = 1.25
REPEL_UP_TO = 2048  # beyond, each round's cost is quadratic and its gain small
ROUNDS = 40
CROWDED = 0.02  # the share of a random set that may have a nearer vector than `spread` says
MIRRORS = 3


def set_size(counts: np.ndarray) -> np.ndarray:
    """Round numbers of directions up to the sizes of the sets that provide them."""
    steps = np.ceil(np.log(np.maximum(counts, 1) / EXACT_UP_TO) / np.log(SIZE_STEP))
    return np.where(
        counts <= EXACT_UP_TO, counts, np.maximum(EXACT_UP_TO * SIZE_STEP**steps, counts)
    ).astype(np.int64)


@lru_cache(maxsize=256)
def spread(count: int, dim: int) -> tuple[np.ndarray, float]:
    """Return [count, dim] well-spread unit vectors, and the typical chord to a nearest one."""
    if dim == 2:
        angles = np.arange(count) * 2 * np.pi / count
        vectors = np.c_[np.cos(angles), np.sin(angles)]
    elif count <= dim + 1:  # a regular simplex
        vectors = np.zeros((count, dim))
        vectors[:, : max(count - 1, 1)] = np.linalg.svd(np.eye(count) - 1 / count)[0][
            :, : max(count - 1, 1)
        ]
    elif count <= 2 * dim:  # a cross-polytope, whose nearest vertices are at right angles
        vectors = np.r_[np.eye(dim), -np.eye(dim)][:count]
    else:
        vectors = _normalised(np.random.default_rng([count, dim]).normal(size=(count, dim)))
        if count > REPEL_UP_TO:  # a cap of angle a covers I(sin(a)^2; (dim - 1) / 2, 1 / 2) / 2
            sine = np.sqrt(betaincinv((dim - 1) / 2, 0.5, 2 * CROWDED / count))
            return vectors, float(2 * np.sin(np.arcsin(sine) / 2))
        vectors = _repelled(vectors)
    vectors = _normalised(vectors)
    cosines = vectors[: max(16, 2**22 // count)] @ vectors.T
    np.fill_diagonal(cosines, -1)
    return vectors, float(np.sqrt(max(2 - 2 * np.quantile(cosines.max(1), 0.95), 1e-16)))


def _repelled(vectors: np.ndarray) -> np.ndarray:
    """Push each vector away from its nearest others, in steps that shrink."""
    vectors = vectors.astype(np.float32)
    for done in range(ROUNDS):
        cosines = vectors @ vectors.T
        np.fill_diagonal(cosines, -1)
        gaps = np.maximum(1 - cosines.max(1, keepdims=True), 1e-6)
        push = -np.exp(np.maximum(8 - 8 * (1 - cosines) / gaps, -30)) @ vectors
        push -= (push * vectors).sum(1, keepdims=True) * vectors
        vectors = _normalised(
            vectors + 0.3 * (1 - done / ROUNDS) * np.sqrt(np.median(gaps)) * _normalised(push)
        )
    return vectors.astype(np.float64)


def _normalised(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30))


@inlined
def draw_turn(state: int, axes: np.ndarray, signs: np.ndarray, mirrors: np.ndarray) -> None:
    """Fill in a random orthogonal map: a signed permutation of [D] axes, and [MIRRORS, D] normals.

    Applying it costs O(D), where a uniformly random rotation would cost O(D^2).
    """
    for k in range(len(axes)):
        state = mix(state)
        other = (state >> 1) % (k + 1)
        axes[k] = axes[other]
        axes[other], signs[k] = k, 2.0 * (state & 1) - 1
        for mirror in range(len(mirrors)):
            state = mix(state)
            mirrors[mirror, k] = state / 2.0**62 - 1


@inlined
def turn(
    vector: np.ndarray, axes: np.ndarray, signs: np.ndarray, mirrors: np.ndarray, out: np.ndarray
) -> None:
    """Put in `out` the image of a [D] vector under a map from `draw_turn`."""
    for k in range(len(out)):
        out[k] = signs[k] * vector[axes[k]]
    for mirror in range(len(mirrors)):
        reflect(out, mirrors[mirror])


@inlined
def reflect(vector: np.ndarray, normal: np.ndarray) -> None:
    """Reflect a vector in place. A normal of no length leaves it as it is."""
    overlap, square = 0.0, 0.0
    for k in range(len(vector)):
        overlap += vector[k] * normal[k]
        square += normal[k] ** 2
    if square > 1e-20:
        for k in range(len(vector)):
            vector[k] -= 2 * overlap / square * normal[k]
