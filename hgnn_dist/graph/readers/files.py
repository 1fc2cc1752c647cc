"""Open files, and turn a failure to read one into a message that names it."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hgnn_dist.errors import InputError


@contextmanager
def reading(place: Path | str, kind: str) -> Iterator[None]:
    """Report whatever a decoder raises as a fault of the file at `place`."""
    try:
        yield
    except InputError:
        raise
    # Damaged gzip, zip, pickle and Parquet streams raise nearly every built-in exception type.
    except Exception as error:
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        reason = " ".join(reason.split())[:200].rstrip(".")
        raise InputError(f"{place}: cannot be read as {kind} ({reason}).") from error


def read_text(path: Path) -> str:
    """Return a UTF-8 file, gzipped if its name says so, with every line ending as a newline."""
    zipped = path.suffix.lower() == ".gz"
    with reading(path, "gzipped text" if zipped else "text"):
        try:
            with (gzip.open if zipped else open)(path, "rt", encoding="utf-8-sig") as stream:
                text = stream.read()
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: is not UTF-8 text. Save it as UTF-8. "
                "The name of a gzip or Parquet file must end in .gz or .parquet."
            ) from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: has a NUL character. Save it as UTF-8 text.")
    return text
