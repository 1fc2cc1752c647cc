"""Find the header and separator of a text table, and parse it into columns of strings.

Arrow does the parsing. The guessing is done here and in `edge_list`, because CSV sniffers expect
regular rows: a title or one short row can mislead them, and they guess where we must refuse.
"""

import csv
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.files import reading, text_blocks
from hgnn_dist.datasets.readers.table import Table, first_true, matches, quote
from hgnn_dist.errors import InputError

PUNCTUATION = "\t;|,"  # the comma is last because it also occurs inside numbers
HEAD = 50  # how many lines are searched for the header and the separator
# A space must follow the comment mark here, because a line such as "#python,#rust" may be data.
BLANK_OR_COMMENT = r'^([\s\x{a0},;|"]*$|\s*[#%]+(\s|$))'
SPREADSHEET_ERROR = r"^\s*#(N/A|[A-Z/0]+[!?])"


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


def line_blocks(path: Path, *, allow_empty: bool = False) -> Generator[Lines, None, None]:
    """Yield a file's lines a few megabytes at a time, without blank lines and clear comments."""
    found = allow_empty
    for start, block in text_blocks(path):
        text = pc.split_pattern(pa.array([block], pa.large_string()), "\n").flatten()
        lines = Lines(path, text, start + np.arange(len(text)))[~matches(text, BLANK_OR_COMMENT)]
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


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into trimmed cells. The separator " " stands for any run of whitespace."""
    # Quoted text is cut short because the csv module limits the size of a cell.
    line = re.sub(r'"([^"]{1000})[^"]+', r'"\1', line)
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def find_header(lines: Lines, fits: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Return (position, separator) of the first line whose cells `fits` accepts, or None."""
    head = [(i, line) for i, line in enumerate(lines.head()) if len(line) < 100_000]
    # Spaces come last, or a title such as "Nodes by id" would be taken for the header.
    for separators in (PUNCTUATION[::-1], " "):
        for i, line in head:
            for separator in separators:
                if fits(split_line(line, separator)):
                    return i, separator
    return None


def guess_header(lines: Lines) -> tuple[int, str]:
    """Guess (position, separator) when `find_header` fails, so an error can list the columns."""
    head = lines.head()
    for separator in PUNCTUATION:
        filled = [sum(map(bool, split_line(line, separator))) > 1 for line in head]
        if 2 * sum(filled) > len(head):
            return filled.index(True), separator
    return 0, " " if len({len(line.split()) for line in head}) == 1 else ","


def read_with_header(
    lines: Lines, header_row: int, separator: str, roles: Roles, later_blocks: Iterable[Lines] = ()
) -> Iterator[Table]:
    """Parse the rows under a header, and yield a table for each block of lines.

    Args:
        lines: The file's first block, or all of it.
        header_row: The header's position in `lines`. The lines above it must be titles.
        separator: The character between cells.
        roles: Which columns to keep.
        later_blocks: The rest of the file.
    """
    *titles, line = lines.head()[: header_row + 1]
    header = split_line(line, separator)
    for above, title in enumerate(titles):
        if _looks_like_data(split_line(title, separator), len(header), separator):
            raise lines.error(above, "looks like a row, but is above the header. Move or delete it")
    while len(header) > 1 and not header[-1]:
        header.pop()
    selected, notes = roles.select(lines.path, header)
    if titles:
        notes += (f"Lines above the header of {lines.path.name} skipped: {len(titles)}.",)
    numbered = None  # whether all rows so far start with a number
    for body in chain([lines[header_row + 1 :]], later_blocks):
        # The header repeats where several files were concatenated.
        body = body[pc.not_equal(body.text, line).to_numpy(zero_copy_only=False)]
        comments = body.is_comment()
        if numbered is not False and not comments.all():
            numbered = bool((comments | matches(body.text, r'^[\s"]*-?\d')).all())
        if numbered and comments.any():
            body = body[~comments]  # among numbers, "#1,2" is a row that was commented out
        columns, numbers = _parse_rows(header, body, separator)
        cells = {role: columns[i] for role, i in selected.items()}
        yield Table(lines.path, cells, numbers, notes, **roles.describe(header, selected))


def _parse_rows(
    header: list[str], body: Lines, separator: str
) -> tuple[list[pa.Array], np.ndarray]:
    """Parse rows to the header's width, allowing a trailing separator that the header lacks."""
    cells = split_line(body.text[0].as_py(), separator) if len(body.text) else header
    padded = len(cells) > len(header) and not any(cells[len(header) :])
    columns, numbers = parse(body, separator, len(cells) if padded else len(header))
    for extra in columns[len(header) :]:
        if (row := first_true(pc.not_equal(extra, ""))) is not None:
            origin = f"{body.path}, line {numbers[row]}"
            raise InputError(f"{origin}: {quote(extra[row].as_py())} is in a column with no name.")
    return columns, numbers


def read_headerless(lines: Lines, names: Sequence[str] | None = None) -> Table:
    """Parse rows that have no header. Without `names`, the columns are "cell 1", "cell 2"..."""
    top = lines.text[0].as_py() if len(lines.text) else ""
    separator = next((mark for mark in ";|," if mark in top), " ")
    if top.rstrip().endswith(tuple(";|,")):
        lines = replace(lines, text=pc.utf8_rtrim(lines.text, separator + " \t"))
        top = lines.text[0].as_py()
    names = names or [f"cell {i + 1}" for i in range(len(split_line(top, separator)))]
    columns, numbers = parse(lines, separator, len(names), "Remove the others")
    return Table(lines.path, dict(zip(names, columns, strict=True)), numbers)


def _looks_like_data(cells: list[str], width: int, separator: str) -> bool:
    """Return whether a line above the header has the shape of a row rather than of a title."""
    single_words = all(re.fullmatch(r"[^\s#%]*[^\s:]", cell) for cell in cells)
    numbered = separator != " " or re.search(r"\d", cells[0]) is not None
    return len(cells) == width > 1 and single_words and numbered


def parse(
    lines: Lines, separator: str, width: int, advice: str = "Quote a cell that holds the separator"
) -> tuple[list[pa.Array], np.ndarray]:
    """Parse lines with Arrow's CSV reader.

    Args:
        lines: The rows, without a header. A quoted cell may span several lines.
        separator: The character between cells, or " " for any run of spaces and tabs.
        width: The number of cells that every row must have.
        advice: What the error suggests for a row with more.

    Returns:
        `width` columns of [R] trimmed strings, and [R] the line on which each row starts.
    """
    text = lines.text
    if not len(text):
        return [text] * width, lines.numbers
    if separator == " ":
        text = pc.utf8_trim_whitespace(text)
        if matches(text, r"\t|  ").any():
            text = pc.replace_substring_regex(text, r"[ \t]+", " ")
    elif matches(text, ' "').any():  # Arrow sees a quote only as the first character of a cell
        text = pc.replace_substring_regex(text, f'(^|[{separator}]) +"([^"])', r'\1"\2')
    invalid: list[pyarrow.csv.InvalidRow] = []

    def keep_first(row: pyarrow.csv.InvalidRow) -> str:
        invalid.append(row)
        return "error"

    names = [str(i) for i in range(width)]
    one_list = pa.LargeListArray.from_arrays([0, len(text)], text)
    data = pc.binary_join(one_list, pa.scalar("\n", text.type))[0].as_buffer()
    with reading(lines.path, "a table"):
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, invalid_row_handler=keep_first
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid as error:
            if not invalid:
                raise
            i = pc.index(text, invalid[0].text.split("\n")[0]).as_py()
            count = invalid[0].actual_columns
            advice = advice if count > width else "Complete the row"
            cells = "1 cell" if width == 1 else f"{width} cells"
            raise lines.error(i, f"should have {cells}, not {count}. {advice}") from error
    columns = [column.combine_chunks() for column in table.columns]
    starts = np.arange(len(table))
    if len(table) < len(text):  # some quoted cells hold line breaks
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in columns)
        starts += np.cumsum(breaks) - breaks
    last = "\n".join(text[starts[-1] :].to_pylist())  # Arrow lets an open quote run to the end
    if last.count('"') % 2 and re.search(f'(^|[{separator}])"', last):
        raise lines.error(starts[-1], "opens a quote that is never closed")
    return [pc.utf8_trim_whitespace(column) for column in columns], lines.numbers[starts]
