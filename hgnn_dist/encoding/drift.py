"""Notes on numbers that were changed in training, or that are unlike those of training."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.encoding.layout import MATRIX, Entry, item_name, new_entry, number_entries
from hgnn_dist.encoding.lists import fit_list, pooled
from hgnn_dist.encoding.numeric import deciles
from hgnn_dist.encoding.sample import sample_of
from hgnn_dist.graph.spool import SparseMatrix, Spool

FEWEST_ROWS = 30  # from which to judge a column as a whole
ABSURD = 1e15
RESOLVED = 4e6  # float32 tells few values apart if they are so many times their spread from 0
STRETCH = 3  # a column has drifted if it is so many times wider or narrower than in training


def fitting_notes(encoding: Encoding) -> list[str]:
    """Say which far values a new encoding reads as missing, and which it clips."""
    numbers, coded, notes = dict(number_entries(encoding)), dict[float, list[str]](), []
    for name, entry in numbers.items():
        for code in entry.get("missing", ()):
            coded.setdefault(code, []).append(name)
    for code in sorted(coded, key=lambda code: -len(coded[code]))[:3]:
        notes.append(
            f"The value {code:g} recurs far from all others, and is read as missing in: "
            f"{format_names(coded[code])}. data.scale=false keeps it."
        )
    if outliers := {name: it["outlier"] for name, it in numbers.items() if "outlier" in it}:
        notes.append(
            f"Outliers, such as {max(outliers.values(), key=abs):g}, are clipped in: "
            f"{format_names(list(outliers))}. data.scale=false keeps them."
        )
    listed = number_entries([entry for entry in encoding if entry["kind"] == "list"])
    if lost := [name for name, it in listed if "knots" in it and _is_blurred(*it["usual"])]:
        notes.append(
            f"Lists and matrices are read as float32, which loses the last digits of: "
            f"{format_names(lost)}. Subtract their offset, or make each a column of its own."
        )
    return notes


def _is_blurred(low: float, middle: float, high: float) -> bool:
    return abs(middle) > RESOLVED * max(high - low, 0.25)


def unclipped_notes(matrix: np.ndarray | Spool | None) -> list[str]:
    """Point out far values to a run of the first release, which has no limits to clip them to."""
    if matrix is None:
        return []
    sample, entry = sample_of(matrix), new_entry(MATRIX, "list", matrix.shape[1])
    peaks = np.maximum(-sample.low, sample.high)
    far = [item_name(entry, i) for i in np.flatnonzero(peaks > ABSURD).tolist()]
    if not far and len(matrix) >= FEWEST_ROWS:
        fitted = number_entries([entry | fit_list(sample, "auto")])
        far = [name for name, it in fitted if it.keys() & {"outlier", "missing"}]
    if not far:
        return []
    return [
        f"Extreme values in {format_names(far)} may spoil the answers for their nodes and those "
        "nodes' neighbours. A run that is trained again would clip them."
    ]


def drift_notes(pairs: Sequence[tuple[str, list[float], list[float]]]) -> list[str]:
    """Name the columns that have drifted, given each one's name and deciles, then and now."""
    if not (drifted := [it for it in pairs if _has_drifted(*it[1:])]):
        return []
    name, then, now = drifted[0]
    return [
        f"Features far from their values in training: {format_names([it[0] for it in drifted])}. "
        f"Most of {name} is now {now[0]:.5g} to {now[2]:.5g}, and was {then[0]:.5g} to "
        f"{then[2]:.5g}. Check their units and their order, or the answers may be wrong."
    ]


def _has_drifted(then: list[float], now: list[float]) -> bool:
    if not (then and now):
        return False
    before, after = then[2] - then[0], now[2] - now[0]
    if not before:  # such as a rare flag, or the ones of a sparse matrix
        return bool(then[1] and now[1]) and not 1 / STRETCH < now[1] / then[1] < STRETCH
    stretched = after > 0 and not before / STRETCH <= after <= before * STRETCH
    return stretched or abs(now[1] - then[1]) > before


class Drift:
    """Compares the numbers of another graph with those that a run was trained on.

    Args:
        where: Returns a row's place for a message.
    """

    def __init__(self, where: Callable[[int], str]) -> None:
        self._where, self._first = where, ""
        self._deciles: list[tuple[str, list[float], list[float]]] = []
        self._clipped: list[str] = []

    def add_numbers(self, entries: Encoding, numbers: np.ndarray | Spool) -> None:
        """Look at [N, C] single numbers."""
        self._add(entries, numbers, lambda column: entries[column]["name"])

    def add_list(self, entry: Entry, lists: np.ndarray | Spool) -> None:
        """Look at [N, length] lists."""
        self._add(entry["items"], lists, lambda column: item_name(entry, column), entry)

    def notes(self) -> list[str]:
        notes = drift_notes(self._deciles)
        if self._clipped:
            notes.append(
                f"Values far outside those of training are clipped in: "
                f"{format_names(self._clipped)}. The first is {self._first}."
            )
        return notes

    def _add(
        self,
        items: Encoding,
        matrix: np.ndarray | Spool,
        name: Callable[[int], str],
        entry: Entry | None = None,
    ) -> None:
        shared = entry.get("entries") if entry else None
        own = entry["apart"] if entry and shared else list(range(len(items)))
        if len(matrix) >= FEWEST_ROWS:
            sample = sample_of(matrix)
            for column, item, values in zip(own, items, sample.columns(own).values(), strict=True):
                self._compare(name(column), item, values)
            if entry and shared:
                self._compare(entry["name"], shared, pooled(sample, own)[2].values)
        self._find_clipped(matrix, dict(zip(own, items, strict=True)), shared, name)

    def _compare(self, name: str, item: Entry, values: np.ndarray) -> None:
        if len(values := values[~np.isin(values, item.get("missing", ()))]) >= FEWEST_ROWS:
            self._deciles.append((name, item["usual"], deciles(values)))

    def _find_clipped(
        self,
        matrix: np.ndarray | Spool,
        items: dict[int, Entry],
        shared: Entry | None,
        name: Callable[[int], str],
    ) -> None:
        found: set[int] = set()
        for rows, columns, values in _beyond_limits(matrix, items, shared):
            real = ~np.isin(values, shared.get("missing", ()) if shared else ())
            for column, item in items.items() if len(rows) else ():
                if "missing" in item:
                    real &= (columns != column) | ~np.isin(values, item["missing"])
            found.update(np.unique(columns[real]).tolist())
            if real.any() and not self._first:
                i = real.argmax()
                self._first = f"{values[i]:g}, in {name(columns[i])} of {self._where(int(rows[i]))}"
        self._clipped += map(name, sorted(found))


def _beyond_limits(
    matrix: np.ndarray | Spool, items: dict[int, Entry], shared: Entry | None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the rows, columns and values of the cells outside their own or the shared limits."""
    limits = np.array([it["limits"] for it in (*items.values(), shared) if it])
    if isinstance(matrix, SparseMatrix):
        cells = matrix.csr.tocoo()
        own = np.isin(cells.col, list(items))
        low, high = limits[np.where(own, np.searchsorted(list(items), cells.col), -1)].T
        far = (cells.data < low) | (cells.data > high)
        yield cells.row[far], cells.col[far], cells.data[far]
        return
    slots = np.full(matrix.shape[1], -1)
    slots[list(items)] = range(len(items))
    low, high = limits[slots].T
    for which in row_slices(matrix):
        chunk = matrix[which]
        rows, columns = ((chunk < low) | (chunk > high)).nonzero()
        yield rows + which.start, columns, chunk[rows, columns]


def compare_encodings(trained: Encoding, other: Encoding) -> list[str]:
    """Name the columns that have drifted in a store, by its own encoding of them."""
    then, now = (list(number_entries(it)) for it in (trained, other))
    pairs = zip(then, now, strict=True) if len(then) == len(now) else ()
    return drift_notes([(name, old["usual"], new["usual"]) for (name, old), (_, new) in pairs])
