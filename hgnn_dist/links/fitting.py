"""Fitting a `PairNetwork`, on the CPU."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from hgnn_dist.links.network import FOLDS, PairNetwork, Pairs

BATCH, WRONG_EACH, RATE = 64, 24, 0.015
EPOCHS, STEPS = 15, (100, 400)
DECAY, MOST_DECAY = 800, 5  # the first is divided by the number of edges


class Examples(NamedTuple):
    """What to learn from, as rows of some `Pairs`.

    Attributes:
        edges, non_edges: Held-out edges, and random pairs.
        listed: [L] those of the edges that are on their query's shortlist.
        wrong: [L, 2] for each of them, the range of rows of that list's wrong answers. Not empty.
    """

    edges: np.ndarray
    non_edges: np.ndarray
    listed: np.ndarray
    wrong: np.ndarray


def fit(network: PairNetwork, pairs: Pairs, examples: Examples, seed: int) -> None:
    """Learn to put each edge first on its shortlist, and to tell it from a random pair.

    The fewer the edges, the harder the weights are pulled towards the model's own order.
    """
    rng = np.random.default_rng(seed)
    network.start(pairs, rng)
    inputs, relations = network.inputs(pairs), torch.tensor(pairs.relations)
    weights, prior = network.weights.to("cpu", copy=True).requires_grad_(), network.prior()
    steps = int(np.clip(EPOCHS * len(examples.edges) // BATCH, *STEPS))
    decay = min(DECAY / len(examples.edges), MOST_DECAY)
    rows, present = _draw_batches(pairs.folds, examples, steps, rng)
    mean, square = torch.zeros_like(prior), torch.zeros_like(prior)
    for step, batch in enumerate(rows.flatten(2), 1):
        with torch.enable_grad():
            signals = inputs.index_select(0, batch.flatten()).unflatten(0, batch.shape)
            logits = network.logits(weights, signals, relations[batch]).view(FOLDS, BATCH, -1)
            far = softplus(-logits[..., 0]) + softplus(logits[..., 1])
            near = -logits[..., 2:].log_softmax(-1)[..., 0]
            losses = far * present[0] * present[1] + near * present[2]
            (gradient,) = torch.autograd.grad(losses.mean(1).sum(), weights)
        # AdamW. Importing torch.optim would take longer than all these steps.
        mean.lerp_(gradient, max(0.1, 1 / step))
        square.lerp_(gradient.square(), max(0.01, 1 / step))
        rate = RATE * min(10 * step, steps + 1 - step) / steps
        weights.data -= rate * (mean / (square.sqrt() + 1e-8) + decay * (weights.data - prior))
    network.weights.copy_(weights.data)


def _draw_batches(
    folds: np.ndarray, examples: Examples, steps: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Draw each fold's examples from the other folds.

    Returns:
        [steps, FOLDS, BATCH, 3 + WRONG_EACH] rows of an edge, a non-edge, a listed edge and its
        wrong answers. And [3, FOLDS, 1], which is False where a fold has none of one of the first
        three kinds, and another row stands in.
    """
    kinds, shape = examples[:3], (steps, BATCH)
    allowed = [[np.flatnonzero(folds[rows] != fold) for fold in range(FOLDS)] for rows in kinds]
    drawn = [
        np.stack([rng.choice(it if len(it) else [-1], shape) for it in by_fold], axis=1)
        for by_fold in allowed
    ]
    firsts = [np.r_[rows, 0][at][..., None] for rows, at in zip(kinds, drawn, strict=True)]
    starts, stops = np.split(np.r_[examples.wrong, [[0, 1]]][drawn[2]], 2, axis=-1)
    wrong = rng.integers(starts, stops, (*starts.shape[:-1], WRONG_EACH))
    present = [[[len(it) > 0] for it in by_fold] for by_fold in allowed]
    return torch.from_numpy(np.concatenate([*firsts, wrong], axis=-1)), torch.tensor(present)
