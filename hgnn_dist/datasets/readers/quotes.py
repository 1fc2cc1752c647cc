"""Tell the quotes that enclose a cell from those that are part of its text."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.lines import line_blocks
from hgnn_dist.datasets.readers.table import matches

QUOTED = r' *"(?:[^"]|"")*" *'


def _well_formed(separator: str) -> str:
    """Return a pattern for a row in which each cell that starts with a quote also ends with it."""
    cell = f'(?:{QUOTED}| *(?:[^" {separator}][^{separator}]*)?)'
    return f"^{cell}(?:[{separator}]{cell})*$"


def has_stray_quote(line: str) -> bool:
    """Tell whether a line of tab-separated cells has one that only starts with a quote."""
    return '"' in line and not matches(pa.array([line]), _well_formed("\t")).item()


@dataclass(frozen=True)
class Quoting:
    """How a text table uses quotes. `header` is its header line, if it has one."""

    path: Path
    separator: str
    header: str = ""

    @cached_property
    def is_literal(self) -> bool:
        """Whether this is a TSV file written without quoting, as a stray quote anywhere shows."""
        if self.separator != "\t" or self.header.startswith('"'):
            return False
        blocks = (it.text.filter(matches(it.text, "\t")) for it in line_blocks(self.path))
        return not all(matches(rows, _well_formed("\t")).all() for rows in blocks)

    @property
    def bare_na_is_missing(self) -> bool:
        """Whether every name is quoted, as R writes them, so that a bare NA is no name."""
        return self.header.startswith('"') and self.header.rstrip().endswith('"')


def repaired(rows: pa.Array, separator: str, width: int) -> pa.Array:
    """Rewrite the quotes that Arrow would misread: after a space, or around a part of a cell."""
    if (odd := ~matches(rows, _well_formed(separator))).any():
        fixed = [_requoted(row, separator, width) for row in rows.filter(odd).to_pylist()]
        rows = pc.replace_with_mask(rows, odd, pa.array(fixed, rows.type))
    if matches(rows, ' "').any():
        rows = pc.replace_substring_regex(rows, f'(^|[{separator}]) +"([^"])', r'\1"\2')
    return rows


def _requoted(row: str, separator: str, width: int) -> str:
    cells = row.split(separator)
    if len(cells) != width or any(cell.count('"') % 2 for cell in cells):
        return row
    return separator.join(
        cell
        if '"' not in cell or re.fullmatch(QUOTED, cell)
        else '"' + cell.replace('"', '""') + '"'
        for cell in cells
    )
