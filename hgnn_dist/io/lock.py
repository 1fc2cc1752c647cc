"""Keeping a second run out of a folder."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock

from hgnn_dist.errors import InputError
from hgnn_dist.io.storage_path import StoragePath

log = logging.getLogger(__name__)

LOCK = ".lock"
RENEW_SECONDS = 5.0  # Google Cloud Storage allows one write a second to a name
LAPSE_SECONDS = 20.0


def exclusive(folder: StoragePath) -> AbstractContextManager[None]:
    """Lock `folder` for the length of a `with` block. Raises InputError if it is locked."""
    return _file_lock(folder.local) if folder.local else _lease(folder)


def _in_use(folder: Path | StoragePath) -> InputError:
    return InputError(f"{folder} is in use by a run that is still going.")


@contextmanager
def _file_lock(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / LOCK, blocking=False).acquire()
    except filelock.Timeout:
        raise _in_use(folder) from None
    with held:
        yield


@contextmanager
def _lease(folder: StoragePath) -> Iterator[None]:
    """Object storage has no locks, so the holder keeps rewriting a file that others watch.

    They watch for a change and not for a time stamp, so no clocks need agree.
    """
    file, name, released = folder / LOCK, uuid.uuid4().hex.encode(), threading.Event()

    def read() -> bytes | None:
        """An empty lease is held too: it may be in the middle of being written."""
        with suppress(FileNotFoundError):
            return file.read_bytes() if file.is_file() else None
        return None

    def is_ours() -> bool:
        return (read() or b"").startswith(name)

    def write() -> None:
        # Of one length, or a rival's shorter lease would look like a failed upload of this one.
        file.write_bytes(b"%s %020d" % (name, time.monotonic_ns()))

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with suppress(OSError):  # the next renewal makes up for it
                if not is_ours():
                    return
                write()

    if (seen := read()) is not None:
        log.info("Waiting up to %d s to see if %s is in use", LAPSE_SECONDS, folder)
        deadline = time.monotonic() + LAPSE_SECONDS
        while (now := read()) is not None and time.monotonic() < deadline:
            if now != seen:
                raise _in_use(folder)
            time.sleep(RENEW_SECONDS / 10)
    write()
    time.sleep(RENEW_SECONDS / 5)  # of two runs that start together, the later writer stays
    if not is_ours():
        raise _in_use(folder)
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(OSError):  # it lapses by itself
            if is_ours():
                file.remove()
