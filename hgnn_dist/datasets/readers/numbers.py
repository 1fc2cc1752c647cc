"""Read a column as numbers or as times, leaving NaN where a cell is neither."""

import warnings

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.table import is_text, matches

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
THOUSANDS = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
POINTS = r"^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"  # thousands, where the decimal mark is a comma
SPACED = r"^[-+]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?$"
NO_VALUE = r"(?i)^\s*(|na|n/a|#n/a|<na>|nan|nat|null|none|nil|\\N|-|\?)\s*$"


def is_missing(cells: pa.Array) -> np.ndarray:
    """Return a mask of the cells that are null, NaN, blank, or a word for those such as NA."""
    missing = cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    return missing | matches(cells, NO_VALUE) if is_text(cells) else missing


def as_numbers(cells: pa.Array) -> np.ndarray:
    """Return [R] float64. A comma is the decimal mark only if it cannot separate thousands."""
    try:
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        if not is_text(cells):
            return np.full(len(cells), np.nan)
    cells = pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))
    cells = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    cells = pc.if_else(matches(cells, SPACED), pc.replace_substring_regex(cells, "[ ']", ""), cells)
    grouped = matches(cells, POINTS)
    decimal_commas = matches(cells, r"^[-+]?[\d.]*,\d+$") & ~matches(cells, THOUSANDS)
    if decimal_commas.any() and not (matches(cells, r"\d\.\d") & ~grouped).any():
        cells = pc.if_else(grouped, pc.replace_substring(cells, ".", ""), cells)
        cells = pc.replace_substring(cells, ",", ".")
    elif (matches(cells, THOUSANDS) & matches(cells, r"\.|,.*,")).any():
        cells = pc.if_else(matches(cells, THOUSANDS), pc.replace_substring(cells, ",", ""), cells)
    return as_numbers(pc.if_else(matches(cells, f"^{NUMBER}$"), cells, None))


def as_times(cells: pa.Array, day_first: bool | None = None) -> np.ndarray:
    """Return [R] float64: numbers as they are, and dates as seconds since 1970 in UTC.

    Dates such as 01/02/2024 are read only if `day_first` or some of them show their order.
    """
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(cells.type):
        ticks = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]
        return as_numbers(cells.cast(pa.int64())) / ticks
    sample = cells[:1000].filter(~is_missing(cells[:1000]))
    if not is_text(cells) or 2 * np.isfinite(as_numbers(sample)).sum() > len(sample):
        return as_numbers(cells)
    encoded = cells.fill_null("").dictionary_encode()
    return _parse_dates(encoded.dictionary, day_first)[0][encoded.indices.to_numpy()]


def is_day_first(dates: pa.Array) -> bool | None:
    """Tell whether the day comes before the month in text such as 25/03/2024. None for others."""
    return _day_first(_parse_dates(dates.filter(~is_missing(dates)).unique(), None)[1])


def _day_first(layout: str) -> bool | None:
    return layout.index("%d") < layout.index("%m") if "%d" in layout and "%m" in layout else None


def _parse_dates(dates: pa.Array, day_first: bool | None) -> tuple[np.ndarray, str]:
    """Return the seconds and the layout, which is empty if none fits best."""
    import pandas as pd  # a slow import that most files do not need

    text = pd.Series(dates.to_pandas())

    def seconds(layout: str) -> np.ndarray:
        parsed = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
        epoch = pd.Timestamp("1970-01-01", tz="UTC")  # not in nanoseconds, which end in 2262
        return np.asarray((parsed - epoch).dt.total_seconds())

    year_first = matches(dates, r"^\s*\d{4}\b")  # no one writes year, day, month
    if 2 * year_first.sum() >= (~is_missing(dates)).sum():
        return seconds("ISO8601"), "ISO8601"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a guess contradicts `dayfirst`
        guess = pd.tseries.api.guess_datetime_format
        layouts = {guess(date, order) or "" for date in text[:20] for order in (False, True)}
    if day_first is not None:
        layouts = {it for it in layouts if _day_first(it) in (day_first, None)}
    readings = [(np.full(len(text), np.nan), ""), *((seconds(it), it) for it in layouts if it)]
    *others, (best, layout) = sorted(readings, key=lambda it: np.isfinite(it[0]).sum())
    for other, _ in others:
        if (np.isnan(other) == np.isnan(best)).all() and not np.array_equal(other, best, True):
            return readings[0]
    return best, layout
