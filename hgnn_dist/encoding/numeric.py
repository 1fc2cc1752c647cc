"""Columns of numbers: fill their gaps, clip outliers, and bring wild ones to about unit size."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from hgnn_dist.datasets.readers.features import LARGEST
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.encoding.layout import Entry
from hgnn_dist.encoding.outliers import Tidy, find_far, median, spread
from hgnn_dist.encoding.sample import Sample

# The encoders divide a large column by its root mean square. That is enough unless its largest
# value is outside ORDINARY, or the division would shrink its typical variation by these factors.
ORDINARY, OFFSET, TAIL = (0.03, 1e6), 10, 5
LINEAR_LIMIT = 6  # standard deviations, beyond which a standardised value is clipped
RANK_SHARES = [NormalDist().cdf(z) for z in np.linspace(-3, 3, 25)]

Scale = bool | Literal["auto"]


class Profile(NamedTuple):
    """What a sample says about a column.

    Attributes:
        entry: The fields of its entry, if it is not scaled.
        tidy: Its values, as those fields leave them.
        deviation: Their standard deviation.
        heavy: Whether they have a heavy tail.
        wild: Whether a model would learn badly from them as they are.
    """

    entry: Entry
    tidy: Tidy
    deviation: float
    heavy: bool
    wild: bool

    @np.errstate(over="ignore", invalid="ignore")
    def scaled(self, size: float = 1) -> Entry:
        """Return the entry with the `knots` that give the column a deviation of about `size`."""
        values, low, high, *_ = self.tidy
        centre = self.entry["fill"] + (np.mean(values - self.entry["fill"]) if len(values) else 0)
        outputs = np.array([-LINEAR_LIMIT, LINEAR_LIMIT], np.float64)
        inputs = centre + outputs * self.deviation
        if self.heavy or not 0 < inputs[1] - inputs[0] < np.inf:
            inputs, outputs = _rank_knots(np.r_[values, low, high])
        return self.entry | {"knots": [inputs.tolist(), (size * outputs).tolist()]}


@np.errstate(over="ignore", invalid="ignore")
def profile(tidy: Tidy, tail: float = TAIL) -> Profile:
    """Describe a column. Its far values count as outliers, unless they are the end of a tail."""
    clipped, fields = tidy.clipped()
    deviation, ratio = _deviation(clipped)
    if heavy := ratio > tail:
        clipped, fields = tidy, {}
    values, low, high, codes, _ = clipped
    centre, peak = median(values), max(-low, high)
    wild = low < high and (heavy or peak < ORDINARY[0] or abs(centre) > OFFSET * deviation)
    room = high - low or max(peak, 1)
    limits = np.nan_to_num([low - room, high + room]).tolist()
    entry = {"width": 1 + bool(codes), "fill": centre, "limits": limits, "usual": deciles(values)}
    entry |= fields | ({"missing": codes} if codes else {})
    return Profile(entry, clipped, deviation, heavy, wild or peak > ORDINARY[1])


def deciles(values: np.ndarray) -> list[float]:
    """Return the first decile, the median and the last decile, or nothing without values."""
    places = [(len(values) - 1) * tenths // 10 for tenths in (1, 5, 9)]
    return list(np.partition(values, places)[places].tolist()) if len(values) else []


def profiles(sample: Sample, scale: Sequence[Scale], tail: float = TAIL) -> list[Profile]:
    """Describe each column of a dense sample. One that may not be scaled keeps its far values."""
    ends = np.nan_to_num([sample.low, sample.high]).T.tolist()
    with np.errstate(over="ignore", invalid="ignore"):
        return [
            profile(find_far(values, low, high) if wanted else Tidy(values, low, high, []), tail)
            for values, (low, high), wanted in zip(sample.values(), ends, scale, strict=True)
        ]


def fit_numbers(sample: Sample, scale: Sequence[Scale]) -> list[dict[str, Any]]:
    """Decide how each of C columns of single numbers is filled, clipped and scaled.

    Args:
        sample: Of the rows to learn from, with NaN in the gaps.
        scale: For each column, whether to scale it. "auto" does if it is wild or has gaps.

    Returns:
        The fields of each column's entry, which docs/features.md lists.
    """
    fitted = []
    for it, wanted, gaps in zip(profiles(sample, scale), scale, sample.gaps, strict=True):
        entry = it.scaled() if wanted is True or (wanted and (it.wild or gaps)) else it.entry
        fitted.append(entry | {"width": 2} if gaps else entry)
    return fitted


def _deviation(tidy: Tidy) -> tuple[float, float]:
    """Return the standard deviation, and how far the median is by root mean square, in spreads."""
    values, low, high, *_ = tidy
    if not (unit := spread(values)):  # whatever differs is too rare to be in the sample
        return high - low, 0.0
    distances = ((values - median(values)) / unit).clip(-1e100, 1e100)
    return float(unit * distances.std()), float(np.sqrt(np.mean(distances**2)))


def _rank_knots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Map quantiles to those of a Gaussian, which no tail or outlier can distort."""
    values = np.sort(values)
    inputs = np.unique(np.quantile(values, [0, *RANK_SHARES, 1], method="nearest"))
    ranks = np.searchsorted(values, inputs) + np.searchsorted(values, inputs, "right")
    return inputs, np.round([NormalDist().inv_cdf(it / 2 / len(values)) for it in ranks], 4)


class NumberMap:
    """Applies the entries of C columns to [R, C] numbers, with NaN in the gaps.

    Attributes:
        marked: [C] which columns have a second feature, for their gaps.
    """

    def __init__(self, entries: Encoding) -> None:
        fields = [(it["width"], it["fill"], *it["limits"]) for it in entries]
        widths, self._fill, self._low, self._high = np.array(fields).reshape(-1, 4).T
        self.marked = widths == 2
        self._codes = [(i, it["missing"]) for i, it in enumerate(entries) if "missing" in it]
        knots = {i: it["knots"] for i, it in enumerate(entries) if "knots" in it}
        lines = {i: it for i, it in knots.items() if len(it[0]) == 2 and max(it[0]) < LARGEST}
        self._curves = {i: it for i, it in knots.items() if i not in lines}
        self._lines = list(lines)
        self._ends = np.array([[*x, *y] for x, y in lines.values()]).reshape(-1, 4).T

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        """Return the [R, C] values, followed by the indicators of the `marked` columns."""
        values = numbers.astype(np.float64)
        gaps = np.isnan(values)
        for i, codes in self._codes:
            gaps[:, i] |= np.isin(values[:, i], codes)
        np.copyto(values, self._fill, where=gaps)
        values.clip(self._low, self._high, out=values)
        if self._lines:
            x0, x1, y0, y1 = self._ends
            shares = (values[:, self._lines].clip(x0, x1) - x0) / (x1 - x0)
            values[:, self._lines] = y0 + shares * (y1 - y0)
        for i, (inputs, outputs) in self._curves.items():
            # Between denormal knots the slope overflows.
            values[:, i] = np.interp(values[:, i], inputs, outputs).clip(outputs[0], outputs[-1])
        return np.hstack([values, gaps[:, self.marked]], dtype=np.float32)
