"""Atomic writes: a reader finds the old file or folder or the new one, even after a crash."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

LONGEST_NAME = 230  # bytes that leave room, within the usual 255, for what a draft's name adds


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a file to write, which then takes the name `path`."""
    with _draft_of(path) as draft:
        try:
            yield draft
            _sync(draft)
            draft.replace(path)
            _sync(path.parent)  # or a power cut could keep a later deletion and lose this
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which then takes the name `path`. That must be absent or empty."""
    with _draft_of(path) as draft:
        draft.mkdir(parents=True)
        try:
            yield draft
            for file in filter(Path.is_file, draft.rglob("*")):
                _sync(file)
            draft.rename(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Yield a temporary name. An OSError that names it, or no file, is made to name `path`."""
    name = path.name if len(os.fsencode(path.name)) < LONGEST_NAME else ""
    draft = path.with_name(f".{name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield draft
    except OSError as error:
        if not str(error.filename or draft).startswith(str(draft)):
            raise
        # Arrow wraps the reason in its own words, and NumPy gives only a count of bytes.
        reason = os.strerror(error.errno) if error.errno else f"could not be written ({error})"
        raise OSError(error.errno, reason, str(path)) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
