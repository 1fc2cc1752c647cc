"""The small networks that turn a pair's signals into the log odds of a link."""

from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

FOLDS, WIDTH = 4, 32
SLOTS = 96  # more than there are signals, so that a later release can add some
FIRST = "distance"  # the signal whose order the networks start from
ROWS_PER_PASS = 1024  # so few that the hidden layers stay in the cache
LEAST_DEVIATION = 0.1  # or a signal that was nearly constant would be huge on another graph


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


class PairNetwork(nn.Module):
    """One network for each fold, which is fitted on the pairs of the other folds.

    All weights are buffers, as the encoder's optimiser must not see them.

    Attributes:
        names: [SLOTS] the checksum of each signal that is read, and then zeros.
        scaling: [3, SLOTS] each signal's unit, and its mean and deviation once it is compressed.
        weights: [FOLDS, W] each network's: a linear map, beside two hidden layers.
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
        """Return [FOLDS, P] log odds."""
        inputs, relations = self.inputs(pairs), torch.tensor(pairs.relations)
        weights = self.weights.cpu()
        passes = zip(inputs.split(ROWS_PER_PASS), relations.split(ROWS_PER_PASS), strict=True)
        logits = [
            self.logits(weights, x.expand(FOLDS, -1, -1), it.expand(FOLDS, -1)) for x, it in passes
        ]
        return torch.cat(logits, dim=1).numpy()

    def start(self, pairs: Pairs, rng: np.random.Generator) -> None:
        """Choose and scale the signals that vary among `pairs`, and score by FIRST alone.

        A signal's heavy tail is compressed, by the asinh of its multiple of a typical size.
        """
        varying = [name for name, it in pairs.signals.items() if name != FIRST and np.ptp(it) > 0]
        self.names.zero_()
        for slot, name in enumerate([FIRST, *varying]):
            values = pairs.signals[name]
            unit = np.median(abs(values[values != 0])) / 2 if values.any() else 1
            values = np.arcsinh(values / unit)
            self.names[slot], deviation = _checksum(name), max(values.std(), LEAST_DEVIATION)
            self.scaling[:, slot] = torch.tensor([unit, values.mean(), deviation])
        self.weights.copy_(self.prior())
        layers = self._layers(self.weights)
        for name, fan_in in (("first", 1 + len(varying)), ("second", WIDTH)):
            layers[name].copy_(torch.tensor(rng.normal(0, fan_in**-0.5, layers[name].shape)))

    def prior(self) -> Tensor:
        """Return the least `weights` that keep the model's own order."""
        weights = torch.zeros(self.weights.shape)
        self._layers(weights)["direct"][:, 0] = -1
        return weights

    def inputs(self, pairs: Pairs) -> Tensor:
        """Return the [P, S] scaled signals. One that this graph lacks is taken to be 0."""
        known = {_checksum(name): values for name, values in pairs.signals.items()}
        absent = np.zeros(len(pairs.folds), np.float32)
        columns = np.stack([known.get(name, absent) for name in self.names.tolist() if name])
        units, means, deviations = self.scaling[:, : len(columns), None].cpu().numpy()
        inputs = np.empty(columns.shape[::-1], np.float32)
        for start in range(0, len(inputs), ROWS_PER_PASS):
            rows = slice(start, start + ROWS_PER_PASS)
            inputs[rows] = ((_asinh(columns[:, rows] / units) - means) / deviations).T
        return torch.from_numpy(inputs)

    def logits(self, weights: Tensor, inputs: Tensor, relations: Tensor) -> Tensor:
        """Map [FOLDS, P, S] inputs and [FOLDS, P] relations to [FOLDS, P] log odds."""
        layers, used = self._layers(weights), inputs.shape[2]
        first, second, last = layers["biases"].split(1, dim=1)
        if layers["by_relation"].shape[1] > 1:
            first = first + layers["by_relation"].gather(
                1, relations[..., None].expand(-1, -1, WIDTH)
            )
        hidden = silu(torch.baddbmm(first, inputs, layers["first"][:, :used]))
        hidden = silu(torch.baddbmm(second, hidden, layers["second"]))
        direct = (inputs * layers["direct"][:, :used].mT).sum(-1)
        return direct + (hidden * layers["last"].mT).sum(-1) + last.sum(-1)

    def _layers(self, weights: Tensor) -> dict[str, Tensor]:
        """Return views of [FOLDS, W] weights."""
        parts = weights.split([rows * columns for rows, columns in self._shapes.values()], dim=1)
        named = zip(self._shapes.items(), parts, strict=True)
        return {name: part.unflatten(1, shape) for (name, shape), part in named}


def _asinh(values: np.ndarray) -> np.ndarray:
    """NumPy's own is not vectorised without AVX-512, and is several times slower."""
    sizes = np.minimum(abs(values), np.float32(1e19))
    return np.asarray(np.log(sizes + np.sqrt(sizes * sizes + 1)) * np.sign(values))


def _checksum(name: str) -> int:
    return 1 + crc32(name.encode())
