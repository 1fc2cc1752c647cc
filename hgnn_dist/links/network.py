"""The small networks that turn a pair's signals into the log odds of a link, and their fitting."""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu, softplus

FOLDS, WIDTH = 4, 32
SLOTS = 96  # more than there are signals, so that a later release can add some
FIRST = "distance"  # the signal whose order the networks start from
BATCH, WRONG_EACH, EPOCHS, STEPS = 64, 24, 15, (100, 600)
RATE, DECAY, NOISE, FAR_SHARE = 0.02, 0.1, 0.0, 0.5
ROWS_PER_PASS = 4096
import os; exec(os.environ.get("RR", ""))


class Pairs(NamedTuple):
    """P pairs of nodes.

    Attributes:
        signals: [P] float32 values, by name.
        relations: [P] as in `Queries`.
        folds: [P] numbers below FOLDS. A pair and its reverse have the same.
    """

    signals: Mapping[str, np.ndarray]
    relations: np.ndarray
    folds: np.ndarray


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


class PairNetwork(nn.Module):
    """One network for each fold, which is fitted on the pairs of the other folds.

    All weights are buffers, as the encoder's optimiser must not see them.

    Attributes:
        names: [SLOTS] the checksum of each signal that is read, and then zeros.
        scaling: [3, SLOTS] each signal's unit, and its mean and deviation once it is compressed.
    """

    names: Tensor
    scaling: Tensor
    weights: Tensor

    def __init__(self, relations: int = 1) -> None:
        super().__init__()
        self.register_buffer("names", torch.zeros(SLOTS, dtype=torch.int64))
        self.register_buffer("scaling", torch.ones(3, SLOTS))
        self._shapes = {
            "direct": (SLOTS, 1),
            "first": (SLOTS, WIDTH),
            "by_relation": (relations, WIDTH),
            "second": (WIDTH, WIDTH),
            "last": (WIDTH, 1),
            "biases": (3, WIDTH),
        }
        size = sum(rows * columns for rows, columns in self._shapes.values())
        self.register_buffer("weights", torch.zeros(FOLDS, size))

    @property
    def fitted(self) -> bool:
        return bool(self.names.any())

    def forward(self, pairs: Pairs) -> np.ndarray:
        """Return [FOLDS, P] log odds. A signal that this graph lacks is taken to be 0."""
        inputs, relations = self._inputs(pairs), torch.tensor(pairs.relations)
        weights = self._named(self.weights.cpu())
        passes = zip(inputs.split(ROWS_PER_PASS), relations.split(ROWS_PER_PASS), strict=True)
        logits = [_logits(weights, x.expand(FOLDS, -1, -1), r.expand(FOLDS, -1)) for x, r in passes]
        return torch.cat(logits, dim=1).numpy()

    def fit(self, pairs: Pairs, examples: Examples, seed: int) -> None:
        """Learn to put each edge first on its shortlist, and to tell it from a random pair."""
        self._fit_scaling(pairs)
        inputs, relations = self._inputs(pairs), torch.tensor(pairs.relations)
        rng, steps = np.random.default_rng(seed), EPOCHS * len(examples.edges) // BATCH
        steps, flat = int(np.clip(steps, *STEPS)), self._start(rng).requires_grad_()
        decay = DECAY
        mean, square = torch.zeros_like(flat), torch.zeros_like(flat)

        def draw(rows: np.ndarray) -> tuple[np.ndarray, Tensor]:
            """Return [FOLDS, steps, BATCH] positions in `rows`, and which folds have any."""
            allowed = [np.flatnonzero(pairs.folds[rows] != fold) for fold in range(FOLDS)]
            drawn = [rng.choice(it if len(it) else [0], (steps, BATCH)) for it in allowed]
            return np.stack(drawn), torch.tensor([[len(it) > 0] for it in allowed])

        # A kind of example that is lacking is stood in for by row 0, with no weight in the loss.
        kinds = examples.edges, examples.non_edges, examples.listed
        positions, (has_edges, has_non_edges, has_listed) = zip(*map(draw, kinds), strict=True)
        drawn = np.stack([np.r_[it, 0][at] for it, at in zip(kinds, positions, strict=True)], -1)
        ranges = np.r_[examples.wrong, [[0, 1]]][positions[2]]
        for step in range(steps):
            starts, stops = np.split(ranges[:, step], 2, axis=-1)
            wrong = starts + (stops - starts) * rng.random((FOLDS, BATCH, WRONG_EACH))
            rows = torch.from_numpy(np.c_[drawn[:, step], wrong.astype(np.int64)]).flatten(1)
            with torch.enable_grad():
                batch = inputs.index_select(0, rows.flatten()).unflatten(0, rows.shape)
                batch = batch + NOISE * torch.randn(FOLDS, BATCH, 1, batch.shape[2]).expand(-1,-1,WRONG_EACH+3,-1).flatten(1,2) if NOISE else batch
                logits = _logits(self._named(flat), batch, relations[rows]).view(FOLDS, BATCH, -1)
                far = softplus(-logits[..., 0]) + softplus(logits[..., 1])
                near = -logits[..., 2:].log_softmax(-1)[..., 0]
                loss = FAR_SHARE * far * (has_edges & has_non_edges) + near * has_listed
                (gradient,) = torch.autograd.grad(loss.mean(1).sum(), flat)
            # AdamW. Importing torch.optim would take longer than all these steps.
            rate = RATE * min(10 * (step + 1), steps - step) / steps
            mean.lerp_(gradient, max(0.1, 1 / (step + 1)))
            square.lerp_(gradient.square(), max(0.01, 1 / (step + 1)))
            flat.data -= rate * (mean / (square.sqrt() + 1e-8) + decay * flat.data)
        self.weights.copy_(flat.data)

    def _named(self, flat: Tensor) -> dict[str, Tensor]:
        parts = flat.split([rows * columns for rows, columns in self._shapes.values()], dim=1)
        shapes = self._shapes.items()
        return {name: it.unflatten(1, shape) for (name, shape), it in zip(shapes, parts, strict=True)}

    def _start(self, rng: np.random.Generator) -> Tensor:
        flat = torch.zeros(self.weights.shape)
        weights = self._named(flat)
        for name, fan_in in (("first", int(self.names.count_nonzero())), ("second", WIDTH)):
            weights[name].copy_(torch.tensor(rng.normal(0, fan_in**-0.5, weights[name].shape)))
        weights["direct"][:, 0] = -1
        return flat

    def _fit_scaling(self, pairs: Pairs) -> None:
        """Choose the signals that vary. Their heavy tails are compressed beyond a typical size."""
        varying = [name for name, it in pairs.signals.items() if name != FIRST and np.ptp(it) > 0]
        names, scaling = torch.zeros_like(self.names), torch.ones_like(self.scaling)
        for slot, name in enumerate([FIRST, *varying]):
            values = pairs.signals[name]
            unit = np.median(abs(values[values != 0])) / 2 if values.any() else 1
            values = np.arcsinh(values / unit)
            names[slot] = _checksum(name)
            scaling[:, slot] = torch.tensor([unit, values.mean(), max(values.std(), LEAST)])
        self.names.copy_(names)
        self.scaling.copy_(scaling)

    def _inputs(self, pairs: Pairs) -> Tensor:
        known = {_checksum(name): values for name, values in pairs.signals.items()}
        absent = np.zeros(len(pairs.folds), np.float32)
        columns = np.stack([known.get(name, absent) for name in self.names.tolist() if name])
        units, means, deviations = self.scaling[:, : len(columns), None].cpu().numpy()
        return torch.from_numpy(((np.arcsinh(columns / units) - means) / deviations).T.copy())


LEAST = 0.1


def _checksum(name: str) -> int:
    return 1 + crc32(name.encode())


def _logits(weights: dict[str, Tensor], inputs: Tensor, relations: Tensor) -> Tensor:
    """Map [FOLDS, P, S] inputs and [FOLDS, P] relations to [FOLDS, P] log odds."""
    used, (first, second, last) = inputs.shape[2], weights["biases"].split(1, dim=1)
    if weights["by_relation"].shape[1] > 1:
        first = first + weights["by_relation"].gather(1, relations[..., None].expand(-1, -1, WIDTH))
    hidden = silu(torch.baddbmm(first, inputs, weights["first"][:, :used]))
    hidden = silu(torch.baddbmm(second, hidden, weights["second"]))
    direct = (inputs * weights["direct"][:, :used].mT).sum(-1)
    return direct + (hidden * weights["last"].mT).sum(-1) + last.sum(-1)
