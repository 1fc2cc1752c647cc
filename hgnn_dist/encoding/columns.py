"""The columns of a graph that can become features, whichever reader made it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.computed import Computed
from hgnn_dist.datasets.readers.numbers import as_numbers, as_times, is_missing
from hgnn_dist.datasets.readers.table import first_true, quote
from hgnn_dist.encoding.layout import MATRIX, Entry
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import NODE_TEXT, FeatureColumn, Graph
from hgnn_dist.graph.spool import Spool

FAULTS = {
    "number": "is not a number, unlike the values that the run was trained on",
    "date": "is not clearly a date. Write it as in 2024-01-31, or leave it blank",
}


class Columns:
    """A graph's feature columns, its matrix of features and its text, as columns with names.

    Attributes:
        given: Those that the user's keys or the format chose, in the order of the features.
        text: The nodes' text, whether or not it is among those. None if there is none.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self.table = graph, graph.feature_table
        text = FeatureColumn(NODE_TEXT, "text", cells=graph.text)
        self.text = None if graph.text is None else text
        listed = self.table.columns if self.table else ()
        self.given = [text if it.name == NODE_TEXT else it for it in listed]
        if graph.features is not None and not any(column.span for column in listed):
            self.given.insert(0, FeatureColumn(MATRIX, "list", slice(0, graph.features.shape[1])))

    def find(self, name: str) -> FeatureColumn | None:
        """Find a column in any letter case. The exact case breaks a tie."""
        return self._by_name.get(name) or self._by_name.get(name.lower())

    @cached_property
    def _by_name(self) -> dict[str, FeatureColumn]:
        exact = {it.name: it for it in (*self.given, self.text) if it}
        return {name.lower(): it for name, it in exact.items()} | exact

    @property
    def text_sources(self) -> list[str]:
        """The columns that were joined into the nodes' text, in lower case and sorted."""
        joined = (it for it in self.graph.columns if it.use == "text" and not self.find(it.name))
        return sorted({it.name.lower() for it in joined})

    def where(self, row: int) -> str:
        return self.table.where(row) if self.table else f"node {quote(self.graph.ids[row].as_py())}"

    def lists(self, column: FeatureColumn) -> np.ndarray | Spool:
        """Return the [N, width] values of a column of lists."""
        matrix = self.table.lists if self.table and column.name != MATRIX else self.graph.features
        span = column.span
        assert matrix is not None and span is not None  # noqa: PT018
        if span == slice(0, matrix.shape[1]):
            return matrix
        return Computed((len(matrix), span.stop - span.start), lambda rows: matrix[rows][:, span])

    def numbers(self, columns: Sequence[FeatureColumn], entries: Sequence[Entry]) -> Spool:
        """Return [N, C] float64 with NaN in the gaps. An entry's kind is "number" or "date"."""
        read = [i for i, column in enumerate(columns) if column.span]
        slots = [column.span.start for column in columns if column.span]
        parsed = {i: self._parse(it, entries[i]) for i, it in enumerate(columns) if not it.span}

        def rows(which: slice) -> np.ndarray:
            numbers = np.empty((which.stop - which.start, len(columns)))
            if self.table and read:
                numbers[:, read] = self.table.numbers[which][:, slots]
            for i, values in parsed.items():
                numbers[:, i] = values[which]
            return numbers

        return Computed((self.graph.num_nodes, len(columns)), rows)

    def words(self, column: FeatureColumn) -> pa.Array:
        assert column.cells is not None
        return column.cells.cast(pa.large_string())

    def _parse(self, column: FeatureColumn, entry: Entry) -> np.ndarray:
        cells, kind, day_first = self.words(column), entry["kind"], entry.get("day_first")
        filled, values = ~is_missing(cells), np.full(len(cells), np.nan)
        if filled.any():
            some = cells.filter(filled)
            values[filled] = as_times(some, day_first) if kind == "date" else as_numbers(some)
        if (row := first_true(filled & ~np.isfinite(values))) is not None:
            fault = f"{quote(cells[row].as_py())} {FAULTS[kind]}."
            if day_first is not None:
                fault += f" The run's dates have the {'day' if day_first else 'month'} first."
            raise InputError(f"{self.where(row)}: feature {column.name!r}: {fault}")
        return values
