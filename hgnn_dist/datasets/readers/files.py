"""Open and decode files, and turn any failure into a message that names the file."""

import gzip
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hgnn_dist.errors import InputError

BLOCK = 1 << 22  # characters read at a time
LONGEST_CELL = 1 << 22  # characters in a quoted cell that holds a line break
# Bytes that are not UTF-8 become lone surrogates, so that their line can be reported.
DECODING = {"encoding": "utf-8-sig", "errors": "surrogateescape"}


@contextmanager
def reading(origin: Path | str, kind: str) -> Iterator[None]:
    """Turn any exception in the block into an InputError: "ORIGIN: cannot be read as KIND"."""
    try:
        yield
    except InputError:
        raise
    # Damaged gzip, zip, pickle and Parquet streams raise nearly every built-in exception type.
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        reason = " ".join(reason.split())[:200].rstrip(".")
        raise InputError(f"{origin}: cannot be read as {kind} ({reason}).") from error


def open_file(path: Path, mode: str, **options: Any) -> Any:
    """Open a file, through gzip if its name ends in .gz."""
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **options)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Read a whole UTF-8 file, and return its lines with their numbers, from 1."""
    return enumerate("".join(text for _, text in text_blocks(path)).split("\n"), 1)


def first_lines(path: Path) -> list[str]:
    """Return up to 50 lines from the start of a file, trimmed and without the blank ones."""
    with reading(path, _kind(path)), open_file(path, "rt", **DECODING) as stream:
        return [line.strip() for line in stream.read(1 << 16).split("\n") if line.strip()][:50]


def _kind(path: Path) -> str:
    return "gzipped text" if path.suffix.lower() == ".gz" else "text"


def text_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (first line number, text) for each block of a UTF-8 file. No row spans two blocks."""
    line = 1
    with reading(path, _kind(path)), open_file(path, "rt", **DECODING) as stream:
        while text := _read_block(stream):
            _check_text(path, line, text)
            yield line, text
            line += text.count("\n")


def _read_block(stream: IO[Any]) -> str:
    """Read BLOCK characters and the rest of the row, which may go on inside a quoted cell.

    The search for a closing quote is limited, because a lone quote may just mean inches.
    """
    parts = [stream.read(BLOCK) + stream.readline()]
    quotes, room = parts[0].count('"'), LONGEST_CELL
    while quotes % 2 and room > 0 and (line := stream.readline()):
        parts.append(line)
        quotes, room = quotes + line.count('"'), room - len(line)
    return "".join(parts)


def _check_text(path: Path, line: int, text: str) -> None:
    if not text.isascii() and (bad := re.search("[\udc80-\udcff]", text)):
        line += text.count("\n", 0, bad.start())
        raise InputError(
            f"{path}, line {line}: is not UTF-8 text. Save it as UTF-8. "
            "The name of a gzip or Parquet file must end in .gz or .parquet."
        )
    if "\0" in text:
        line += text.count("\n", 0, text.index("\0"))
        raise InputError(f"{path}, line {line}: has a NUL character. Save it as UTF-8 text.")
