"""Columns of single numbers: fill their gaps, and bring wild ones to about unit size."""

from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.graph.spool import Spool

SAMPLE_VALUES, SAMPLE_ROWS = 1 << 21, (500, 100_000)  # quantiles come from a sample of this size
# The encoders divide a large column by its root mean square. That is enough unless its largest
# value is outside ORDINARY, or the division would shrink its typical variation by these factors.
ORDINARY, OFFSET, TAIL = (1e-2, 1e6), 25, 5
LINEAR_LIMIT = 6  # standard deviations, beyond which a standardised value is clipped
RANK_SHARES = [NormalDist().cdf(z) for z in np.linspace(-3, 3, 25)]


def sample_rows(matrix: np.ndarray | Spool, fit_on: np.ndarray) -> np.ndarray:
    """Return some of the rows in an [N] mask: all of a small matrix, and always the same."""
    size = int(np.clip(SAMPLE_VALUES // max(matrix.shape[1], 1), *SAMPLE_ROWS))
    chosen = np.zeros(len(matrix), bool)
    chosen[np.random.default_rng(0).permutation(np.flatnonzero(fit_on))[:size]] = True
    return np.concatenate([matrix[rows][chosen[rows]] for rows in row_slices(matrix)])


@np.errstate(over="ignore", invalid="ignore")
def fit_numbers(
    numbers: np.ndarray | Spool, fit_on: np.ndarray, scale: list[bool | Literal["auto"]]
) -> list[dict[str, Any]]:
    """Decide how each column is filled and scaled.

    Args:
        numbers: [N, C] float64, with NaN in the gaps.
        fit_on: [N] mask of the rows to learn from.
        scale: For each column, whether to scale it. "auto" does if it is wild or has gaps.

    Returns:
        For each column, its `width`, which is 2 with an indicator of gaps; the `fill` for a gap;
        and if it is scaled, the `knots` [[inputs], [outputs]] of a piecewise linear function.
    """
    samples = [column[~np.isnan(column)] for column in sample_rows(numbers, fit_on).T]
    medians = np.array([_median(column) for column in samples])
    # Values at the median do not count, or a column of mostly zeros would have no spread.
    spreads = np.array(
        [_median(np.abs(it[it != at] - at)) or 1 for it, at in zip(samples, medians, strict=True)]
    )
    low, high = medians.copy(), medians.copy()
    filled, sums, squares = np.zeros((3, len(samples)))
    for rows in row_slices(numbers):
        chunk = numbers[rows][fit_on[rows]]
        low = np.fmin(low, np.fmin.reduce(chunk, initial=np.inf))
        high = np.fmax(high, np.fmax.reduce(chunk, initial=-np.inf))
        deviations = ((chunk - medians) / spreads).clip(-1e100, 1e100)
        filled += (~np.isnan(chunk)).sum(0)
        sums += np.nansum(deviations, 0)
        squares += np.nansum(deviations**2, 0)
    means, squares = sums / filled.clip(min=1), squares / filled.clip(min=1)
    centres, deviations = medians + spreads * means, spreads * np.sqrt(squares - means**2)

    gaps, heavy, peaks = filled < fit_on.sum(), squares > TAIL**2, np.maximum(-low, high)
    wild = heavy | (peaks < ORDINARY[0]) | (np.abs(medians) > OFFSET * deviations)
    wild = (wild & (low < high)) | (peaks > ORDINARY[1])
    fitted = []
    for i, wanted in enumerate(scale):
        entry: dict[str, Any] = {"width": 1 + int(gaps[i]), "fill": float(medians[i])}
        if wanted is True or (wanted == "auto" and (wild[i] or gaps[i])):
            ends = centres[i] + np.array([-LINEAR_LIMIT, LINEAR_LIMIT]) * deviations[i]
            if heavy[i] or not 0 < ends[1] - ends[0] < np.inf:
                entry["knots"] = _rank_knots(np.r_[samples[i], low[i], high[i]])
            else:
                entry["knots"] = [ends.tolist(), [-LINEAR_LIMIT, LINEAR_LIMIT]]
        fitted.append(entry)
    return fitted


def _median(values: np.ndarray) -> float:
    return float(np.quantile(values, 0.5, method="lower")) if len(values) else 0.0


def _rank_knots(values: np.ndarray) -> list[list[float]]:
    """Map quantiles to those of a Gaussian, which no tail or outlier can distort."""
    values = np.sort(values)
    inputs = np.unique(np.quantile(values, [0, *RANK_SHARES, 1], method="nearest"))
    ranks = np.searchsorted(values, inputs) + np.searchsorted(values, inputs, "right")
    outputs = [round(NormalDist().inv_cdf(rank / 2 / len(values)), 4) for rank in ranks]
    return [inputs.tolist(), outputs]


def apply_numbers(entries: Encoding, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the [R, C] numbers filled and scaled, and the [R, C] mask of their gaps."""
    gaps = np.isnan(numbers)
    values = np.where(gaps, [entry["fill"] for entry in entries], numbers)
    for i, entry in enumerate(entries):
        if "knots" in entry:
            inputs, outputs = entry["knots"]
            # Between denormal knots the slope overflows.
            values[:, i] = np.interp(values[:, i], inputs, outputs).clip(outputs[0], outputs[-1])
    return values, gaps
