"""Split a text file into rows that know their line numbers. A quoted cell may hold line breaks."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.files import text_blocks
from hgnn_dist.datasets.readers.table import first_true, matches, quote
from hgnn_dist.errors import InputError

HEAD = 50  # how many lines are searched for the header and the separator
BLANK = r'^([\s\x{a0},;|"]*|```\w*)$'  # or the fence around a table that was pasted from Markdown
# A space must follow the mark here, because a line such as "#python,#rust" may be data.
COMMENT = r"^\s*[#%]+(\s|$)"
SPREADSHEET_ERROR = r"^\s*#(N/A|[A-Z/0]+[!?])"
OPENS_CELL = r'(^|[,;|\t]) *"([^"]|"")*$'
CLOSES_CELL = r'^([^"]|"")*" *([,;|\t]|$)'


@dataclass(frozen=True)
class Lines:
    """Lines of a text file. Index it with a slice or a boolean mask.

    Attributes:
        path: The file.
        text: [L] the lines, without their line endings.
        numbers: [L] their line numbers in the file, from 1.
    """

    path: Path
    text: pa.Array
    numbers: np.ndarray

    def __getitem__(self, which: slice | np.ndarray) -> "Lines":
        text = self.text[which] if isinstance(which, slice) else self.text.filter(which)
        return Lines(self.path, text, self.numbers[which])

    def head(self) -> list[str]:
        return self.text[:HEAD].to_pylist()

    def is_comment(self) -> np.ndarray:
        """Return a mask of the lines that start with # or %, except error cells such as #N/A."""
        comments = matches(self.text, r"^\s*[#%]")
        comments[comments] = ~matches(self.text.filter(comments), SPREADSHEET_ERROR)
        return comments

    def error(self, i: int, fault: str) -> InputError:
        """Return an InputError that quotes the line at position `i`."""
        line = quote(self.text[i].as_py())
        return InputError(f"{self.path}, line {self.numbers[i]}: {line} {fault}.")

    def refuse(self, bad: np.ndarray | pa.Array, fault: str) -> None:
        """Raise an InputError for the first line for which the mask `bad` is true."""
        if (row := first_true(bad)) is not None:
            raise self.error(row, fault)


def line_blocks(
    path: Path, *, allow_empty: bool = False, comments: bool = False
) -> Generator[Lines, None, None]:
    """Yield a file's rows in blocks, without blank ones. Clear `comments` are kept on request."""
    found = allow_empty
    for start, block in text_blocks(path):
        text = pc.split_pattern(pa.array([block], pa.large_string()), "\n").flatten()
        lines = Lines(path, text, start + np.arange(len(text)))
        lines = _join_quoted(lines) if '"' in block else lines
        lines = lines[~matches(lines.text, BLANK if comments else f"{BLANK}|{COMMENT}")]
        if len(lines.text):
            found = True
            yield lines
    if not found:
        raise InputError(f"{path}: is empty: it has no rows.")


def read_lines(path: Path, *, allow_empty: bool = False) -> Lines:
    """Return all the lines that `line_blocks` yields."""
    none = Lines(path, pa.array([], pa.large_string()), np.arange(0))
    blocks = [none, *line_blocks(path, allow_empty=allow_empty)]
    text = pa.concat_arrays([block.text for block in blocks])
    return Lines(path, text, np.concatenate([block.numbers for block in blocks]))


def read_top(path: Path) -> Lines:
    """Return the first lines that `line_blocks` yields, among which any header is."""
    with closing(line_blocks(path)) as blocks:
        return next(blocks)[:HEAD]


def _join_quoted(lines: Lines) -> Lines:
    """Make one row of the lines that a quoted cell spans."""
    odd = np.flatnonzero(pc.count_substring(lines.text, '"').to_numpy() % 2)
    if len(odd) < 2:
        return lines
    text, continues = lines.text.take(odd), np.zeros(len(lines.text), bool)
    opens = matches(text, OPENS_CELL) & ~matches(text, r"^\s*[#%]")
    spans = opens[:-1] & matches(text, CLOSES_CELL)[1:]
    tabs = pc.count_substring(lines.text, "\t").to_numpy()
    if 2 * np.count_nonzero(tabs) > len(tabs):
        whole = tabs[odd] == 1 + np.bincount(tabs)[1:].argmax()
        if (whole[:-1] & whole[1:])[spans].all():  # stray quotes in a TSV file without quoting
            return lines
    for first, last in zip(odd[:-1][spans], odd[1:][spans], strict=True):
        continues[first + 1 : last + 1] = not continues[first]
    starts = np.flatnonzero(~continues)
    rows = pa.LargeListArray.from_arrays(np.r_[starts, len(continues)], lines.text)
    joined = pc.binary_join(rows, pa.scalar("\n", lines.text.type))
    return Lines(lines.path, joined, lines.numbers[starts])
