"""Find the values that lie far from all others: codes for a missing value, and outliers."""

from typing import Any, NamedTuple

import numpy as np

EDGE = 0.02  # the share of the distinct values, at either end, that may be far
FAR = 10  # in widths of the range of the rest. With fewer distinct values than this, its square
MAX_CODES = 4
NINES = [sign * (10**digits - 1) for digits in range(2, 10) for sign in (-1, 1)]
MARGIN = 3  # an outlier is moved to so many typical deviations beyond the other values


class Tidy(NamedTuple):
    """A column without its far values.

    Attributes:
        values: The sample without the codes, and with the outliers as they were.
        low, high: The extremes of those values.
        codes: Far values that recur, such as -9999.
        limits: The range to which outliers should be clipped, if there are any.
    """

    values: np.ndarray
    low: float
    high: float
    codes: list[float]
    limits: list[float] | None = None

    def clipped(self) -> tuple["Tidy", dict[str, Any]]:
        """Clip the outliers. Also returns the fields of an entry that say so."""
        if not self.limits:
            return self, {}
        low, high = max(self.low, self.limits[0]), min(self.high, self.limits[1])
        worst = self.low if low - self.low > self.high - high else self.high
        tidy = self._replace(values=self.values.clip(low, high), low=low, high=high)
        return tidy, {"limits": self.limits, "outlier": worst}


def median(values: np.ndarray) -> float:
    """Return the lower median, which is one of the values, or 0 if there are none."""
    middle = (len(values) - 1) // 2
    return float(np.partition(values, middle)[middle]) if len(values) else 0.0


def spread(values: np.ndarray) -> float:
    """Return the typical distance from the median of the values that differ from it, or 0."""
    centre = median(values)
    return median(np.abs(values[values != centre] - centre))


def find_far(
    values: np.ndarray, low: float, high: float, columns: np.ndarray | None = None
) -> Tidy:
    """Judge by the distinct values, so that neither many zeros nor many codes hide the others.

    Args:
        values: [R] a sample of a column, or of the entries of several.
        low, high: The extremes of all the values.
        columns: [R] the column of each entry of sparse rows. A code must occur in more than one.
    """
    distinct = np.unique(np.r_[values, low, high, low if columns is None else 0])
    if len(distinct) < 3:
        return Tidy(values, low, high, [])
    edge, typical = max(int(EDGE * len(distinct)), 1), spread(distinct)
    first, last = distinct[edge], distinct[-1 - edge]
    widths = FAR if len(distinct) >= FAR else FAR**2
    # A usual code is suspect as soon as it stands apart.
    reach = max(last - first, typical) * np.where(np.isin(distinct, NINES), widths / FAR, widths)
    near = (distinct >= first - reach) & (distinct <= last + reach)
    if near.all():
        return Tidy(values, low, high, [])
    bulk, far = distinct[near], np.isin(values, distinct[~near])
    places = np.flatnonzero(far) if columns is None else columns[far]
    pairs = np.unique(np.c_[values[far], places], axis=0)
    found, counts = np.unique(pairs[:, 0], return_counts=True)
    codes = found[counts > 1] if (counts > 1).sum() <= MAX_CODES else found[:0]
    rest = np.setdiff1d(distinct, codes)
    ends = [float(bulk[0] - MARGIN * typical), float(bulk[-1] + MARGIN * typical)]
    limits = ends if len(rest) > len(bulk) else None
    kept = values[~np.isin(values, codes)]
    return Tidy(kept, float(rest[0]), float(rest[-1]), codes.tolist(), limits)
