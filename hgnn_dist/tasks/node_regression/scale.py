"""Bringing targets of any offset and size to unit scale, and telling outliers from a long tail."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.errors import InputError
from hgnn_dist.store.view import GraphView
from hgnn_dist.tasks.node_regression.known import Known, neighbours_mean

WIDENING = 4.0  # of each fence that is tried over the last
BULK = 0.85  # the share of values that are never outliers
HARMLESS = 1.25  # values that raise the spread by less than this factor need no support


class Scale(NamedTuple):
    """The mean and standard deviation of the training values from `low` to `high`.

    Values beyond those fences are outliers.
    """

    mean: float
    std: float
    low: float
    high: float

    def standardise(self, values: np.ndarray) -> np.ndarray:
        return (values - self.mean) / self.std

    def restore(self, standard: np.ndarray) -> np.ndarray:
        return standard.astype(np.float64) * self.std + self.mean

    def inside(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.low) & (values <= self.high)


def root_mean_square(values: np.ndarray) -> float:
    """Its squares neither overflow nor vanish, whatever the values' unit."""
    largest = float(abs(values).max())
    return largest and largest * float(np.sqrt(np.square(values / largest).mean()))


def check_spread(values: np.ndarray) -> None:
    if values.min() == values.max():
        raise InputError(f"every training node has the label {values[0]:g}, so nothing is learned.")


def fit_scale(graph: GraphView, known: Known) -> Scale:
    """Fit a scale to the training values. Every worker must call this.

    No threshold can tell a mountain airport from a typing error, but its neighbours can. So the
    fences are widened wherever the values that they let in make the neighbours' mean a better guess
    of the training values.
    """
    every = np.sort(graph.channel.all_gather(known.values))  # in one order for any partitioning
    check_spread(every)
    median = float(np.median(every))
    distances = abs(every - median)
    unit = float(np.quantile(distances[distances > 0], BULK, method="lower"))
    standard = Known(known.nodes, (known.values - median) / unit)

    def error(fence: float, outer: float) -> float:
        guesses = neighbours_mean(graph, standard.only(abs(standard.values) <= fence), 0.0)
        local = abs(guesses[known.nodes - graph.nodes.start] - standard.values.clip(-outer, outer))
        return sum(graph.group.all_gather_object(float(local.sum())))

    def spread(fence: float) -> float:
        return root_mean_square(sizes[sizes <= fence])

    sizes = distances / unit
    fence = wider = WIDENING
    while len(beyond := sizes[sizes > wider]):
        wider = WIDENING * float(beyond.min())
        if spread(wider) < HARMLESS * spread(fence) or error(wider, wider) < error(fence, wider):
            fence = wider
    kept = every[sizes <= fence]
    mean = median + float((kept - median).mean())
    return Scale(mean, root_mean_square(kept - mean), median - fence * unit, median + fence * unit)
