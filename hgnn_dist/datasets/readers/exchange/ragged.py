"""Split lines that differ in their number of cells."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.lines import Lines


def split_cells(lines: Lines, separator: str = " ") -> tuple[pa.Array, np.ndarray]:
    """Return all the lines' trimmed cells in turn, and [L + 1] where each line's cells start.

    The separator " " stands for any whitespace. Blank cells at the end of a line are dropped.
    """
    text = pc.utf8_rtrim(lines.text, f"{separator} \t\xa0")
    if separator == " ":
        rows = pc.utf8_split_whitespace(pc.utf8_ltrim_whitespace(text))
        return rows.values, rows.offsets.to_numpy()
    rows = pc.split_pattern(text, separator)
    return pc.utf8_trim_whitespace(rows.values), rows.offsets.to_numpy()


def column(cells: pa.Array, starts: np.ndarray, position: int) -> pa.Array:
    """Return the cell at a position of each line, or null where the line is shorter."""
    return cells.take(pa.array(starts[:-1] + position, mask=np.diff(starts) <= position))
