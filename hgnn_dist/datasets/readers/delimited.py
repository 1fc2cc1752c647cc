"""Find the header and separator of a text table, and parse it into columns of strings.

Arrow does the parsing. The guessing is done here and in `edge_list`, because CSV sniffers expect
regular rows: a title or one short row can mislead them, and they guess where we must refuse.
"""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hgnn_dist.datasets.readers import quotes
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.lines import COMMENT, Lines, line_blocks
from hgnn_dist.datasets.readers.table import NUMERAL, Table, first_true, matches, quote
from hgnn_dist.errors import InputError

PUNCTUATION = "\t;|,"  # the comma is last because it also occurs inside numbers


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into trimmed cells. The separator " " stands for any run of whitespace."""
    # Quoted text is cut short because the csv module limits the size of a cell.
    line = re.sub(r'"([^"]{1000})[^"]+', r'"\1', line)
    line = " ".join(line.split()) if separator == " " else line
    if separator == "\t" and quotes.has_stray_quote(line):
        return [cell.strip() for cell in line.split(separator)]
    # Python 3.10's csv module raises for a NUL, which a binary file has while it is recognised.
    line = line.replace("\n", " ").replace("\0", "\N{REPLACEMENT CHARACTER}")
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


def read_with_header(top: Lines, header_row: int, separator: str, roles: Roles) -> Iterator[Table]:
    """Parse the rows under a header, and yield a table for each block of the file.

    Args:
        top: The file's first lines.
        header_row: The header's position in `top`. The lines above it must be titles.
        separator: The character between cells.
        roles: Which columns to keep.
    """
    path, line, header = top.path, top.head()[header_row], header_at(top, header_row, separator)
    for above, title in enumerate(top.head()[:header_row]):
        if looks_like_data(split_line(title, separator), len(header), separator):
            raise top.error(above, "looks like a row, but is above the header. Move or delete it")
    selected, notes = roles.select(path, header)
    if header_row:
        notes += (f"Lines above the header of {path.name} skipped: {header_row}.",)
    described, quoting = roles.describe(header, selected), quotes.Quoting(path, separator, line)
    sample = top[header_row + 1 :]
    for body in line_blocks(path, comments=True):
        # The header repeats where several files were concatenated.
        repeats = pc.equal(body.text, line).to_numpy(zero_copy_only=False)
        body = body[(body.numbers > top.numbers[header_row]) & ~repeats]
        body, comment_notes = _drop_comments(body, sample, len(header), separator)
        columns, numbers = _parse_rows(header, body, separator, quoting)
        cells = {role: columns[i] for role, i in selected.items()}
        yield Table(
            path, cells, numbers, (*notes, *comment_notes), **described, separator=separator
        )


def header_at(top: Lines, row: int, separator: str) -> list[str]:
    """Return the column names in a line. R's `write.table` leaves out that of the row names."""
    line, *below = top.head()[row : row + 3]
    header = split_line(line, separator)
    while len(header) > 1 and not header[-1]:
        header.pop()
    rows = [
        split_line(it, separator) for it in below if line[0] == it[0] == '"' or header[:1] == ["V1"]
    ]
    if rows and all(len(cells) == len(header) + 1 and cells[-1] for cells in rows):
        return ["", *header]
    return header


def _drop_comments(
    body: Lines, sample: Lines, width: int, separator: str
) -> tuple[Lines, list[str]]:
    """Tell the comments from the rows whose first cell starts with # or %, such as a hashtag.

    Args:
        body: Lines under the header.
        sample: The first such lines of the file, which show what its rows are like.
        width: The number of cells in the header.
        separator: The character between cells.

    Returns:
        The rows, and notes on the lines that could have been either.
    """
    if not (marked := body.is_comment()).any():
        return body, []
    plain = [*sample[~sample.is_comment()].head(), *body[~marked].head()]
    rows = [split_line(line, separator) for line in plain]
    numbered = bool(rows) and all(re.match(NUMERAL, row[0]) for row in rows)
    only_numbers = numbered and all(re.match(NUMERAL, it) for row in rows for it in row[:2])
    known, notes = {cell for row in rows for cell in row}, {}
    for i, line in zip(np.flatnonzero(marked), body[marked].text.to_pylist(), strict=True):
        cells, spaced = split_line(line, separator), re.match(COMMENT, line)
        cells = cells if any(cells[width:]) else cells[:width]
        is_prose = spaced and (separator == " " or (separator != "\t" and separator + " " in line))
        if (len(cells) != width or is_prose or width == 1) and (spaced or numbered):
            continue
        bare = cells[0].lstrip("#% ")
        commented_out = re.match(NUMERAL, bare) if numbered else spaced and bare in known
        is_no_row = only_numbers or commented_out or not bare or len(cells) < width
        marked[i] = cells[0] not in known and bool(is_no_row)
        if marked[i] or spaced or separator == " ":
            read_as = "skipped as comments" if marked[i] else "read as rows"
            notes[read_as] = f"Lines of {body.path.name} that start with # or % are {read_as}."
    return body[~marked], list(notes.values())


def _parse_rows(
    header: list[str], body: Lines, separator: str, quoting: quotes.Quoting
) -> tuple[list[pa.Array], np.ndarray]:
    """Parse rows to the header's width, allowing a trailing separator that the header lacks."""
    cells = split_line(body.text[0].as_py(), separator) if len(body.text) else header
    padded = len(cells) > len(header) and not any(cells[len(header) :])
    width = len(cells) if padded else len(header)
    columns, numbers = parse(body, separator, width, quoting=quoting)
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


def looks_like_data(cells: list[str], width: int, separator: str) -> bool:
    """Return whether a line above the header has the shape of a row rather than of a title."""
    single_words = all(re.fullmatch(r"[^\s#%]*[^\s:]", cell) for cell in cells)
    numbered = separator != " " or re.search(r"\d", cells[0]) is not None
    return len(cells) == width > 1 and single_words and numbered


def parse(
    lines: Lines,
    separator: str,
    width: int,
    advice: str = "Quote a cell that holds the separator",
    quoting: quotes.Quoting | None = None,
) -> tuple[list[pa.Array], np.ndarray]:
    """Parse lines with Arrow's CSV reader.

    Args:
        lines: The rows, without a header. A quoted cell may span several lines.
        separator: The character between cells, or " " for any run of spaces and tabs.
        width: The number of cells that every row must have.
        advice: What the error suggests for a row with more.
        quoting: How the file uses quotes, if its header tells or `lines` are only a part of it.

    Returns:
        `width` columns of [R] trimmed strings, and [R] the line on which each row starts. Only
        R's bare NA is null.
    """
    text = lines.text
    if not len(text):
        return [text] * width, lines.numbers
    if separator == " ":
        text = pc.utf8_trim_whitespace(text)
        if matches(text, r"\t|  ").any():
            text = pc.replace_substring_regex(text, r"[ \t]+", " ")
    quoting = quoting or quotes.Quoting(lines.path, separator)
    quoted = bool(matches(text, '"').any()) and not quoting.is_literal
    if quoted and separator != " ":
        text = quotes.repaired(text, separator, width)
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
                    delimiter=separator,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    invalid_row_handler=keep_first,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.large_string()),
                    null_values=["NA"],
                    strings_can_be_null=quoting.bare_na_is_missing,
                    quoted_strings_can_be_null=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if not invalid:
                raise
            i = pc.index(text, invalid[0].text).as_py()
            i = i if i >= 0 else pc.index(text, invalid[0].text.split("\n")[0]).as_py()
            count = invalid[0].actual_columns
            advice = advice if count > width else "Complete the row"
            cells = "1 cell" if width == 1 else f"{width} cells"
            raise lines.error(i, f"should have {cells}, not {count}. {advice}") from error
    columns = [column.combine_chunks() for column in table.columns]
    starts = np.arange(len(table))
    if len(table) < len(text):  # a quote has joined rows
        breaks = sum(pc.count_substring(it, "\n").fill_null(0).to_numpy() for it in columns)
        first_lines = lines.numbers[0] + starts + np.cumsum(breaks) - breaks
        spans = 1 + pc.count_substring(text, "\n").to_numpy()
        starts = np.searchsorted(lines.numbers[0] + spans.cumsum() - spans, first_lines)
    last = "\n".join(text[starts[-1] :].to_pylist())  # Arrow lets an open quote run to the end
    if quoted and last.count('"') % 2 and re.search(f'(^|[{separator}])"', last):
        raise lines.error(starts[-1], "opens a quote that is never closed")
    return [pc.utf8_trim_whitespace(column) for column in columns], lines.numbers[starts]
