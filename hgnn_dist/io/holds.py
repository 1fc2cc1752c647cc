"""Holds on files of the cache, by which a process tells `cache --prune` what it uses.

A hold is a shared `flock`. It ends with its process, however that ends, and NFS shows it to other
hosts. Where none can be taken, as in a read-only cache, nothing can be pruned either.
"""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_for_good: dict[Path, int] = {}


def hold(file: Path, owner: object) -> None:
    """Hold a file, if it exists, for as long as `owner` lives."""
    with suppress(OSError):
        descriptor = os.open(file, os.O_RDONLY)
        weakref.finalize(owner, os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)


def hold_for_good(file: Path) -> None:
    """Hold a file until this process ends, and create it if need be."""
    with suppress(OSError):
        if file not in _for_good or not file.exists():
            file.parent.mkdir(exist_ok=True)
            _for_good[file] = descriptor = os.open(file, os.O_RDONLY | os.O_CREAT, 0o666)
            fcntl.flock(descriptor, fcntl.LOCK_SH)


@contextmanager
def unheld(*files: Path) -> Iterator[None]:
    """Keep every process from holding or locking those of the files that exist.

    Raises:
        BlockingIOError: One does so now.
        OSError: A file cannot be locked, so that there is no telling.
    """
    with ExitStack() as stack:
        for file in files:
            with suppress(FileNotFoundError):
                descriptor = os.open(file, os.O_RDWR | os.O_NOFOLLOW)  # NFS needs it writable
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
