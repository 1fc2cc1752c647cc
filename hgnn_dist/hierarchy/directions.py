"""Sets of unit vectors that are as far from each other as can be had cheaply."""

from functools import lru_cache

import numpy as np

EXACT_UP_TO = 32  # larger sets come in sizes that are a step apart, and only a part of one is used
SIZE_STEP = 1.25
REPEL_UP_TO = 2048  # beyond, each round's cost is quadratic and its gain small
ROUNDS = 40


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
        vectors = _repelled(vectors) if count <= REPEL_UP_TO else vectors
    vectors = _normalised(vectors)
    cosines = vectors[: max(16, 2**22 // count)] @ vectors.T
    np.fill_diagonal(cosines, -1)
    return vectors, float(np.sqrt(max(2 - 2 * np.quantile(cosines.max(1), 0.95), 1e-16)))


def _repelled(vectors: np.ndarray) -> np.ndarray:
    """Push each vector away from its nearest others, in steps that shrink."""
    vectors = vectors.astype(np.float32)
    for turn in range(ROUNDS):
        cosines = vectors @ vectors.T
        np.fill_diagonal(cosines, -1)
        gaps = np.maximum(1 - cosines.max(1, keepdims=True), 1e-6)
        push = -np.exp(np.maximum(8 - 8 * (1 - cosines) / gaps, -30)) @ vectors
        push -= (push * vectors).sum(1, keepdims=True) * vectors
        vectors = _normalised(
            vectors + 0.3 * (1 - turn / ROUNDS) * np.sqrt(np.median(gaps)) * _normalised(push)
        )
    return vectors.astype(np.float64)


def _normalised(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-30))
