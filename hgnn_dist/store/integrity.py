"""Finding damage in a store's files before compiled code, which checks no bounds, reads them.

A small store is checked whenever it is opened. A folder of a larger one is checked once, and a mark
in the cache then stands for that until the file system shows that any of its files has changed.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from hgnn_dist.errors import InputError
from hgnn_dist.io.in_memory import IN_MEMORY
from hgnn_dist.io.paths import cache_folder

ALWAYS_CHECKED = 1 << 24  # bytes in a store; they take about 10 ms
CHUNK = 1 << 20


def damaged(file: Path) -> InputError:
    return InputError(f"{file} is missing or damaged. Partition the source again.")


def checksum(file: Path) -> int:
    crc = 0
    with file.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            crc = zlib.crc32(chunk, crc)
    return crc


def checksums_of(root: Path) -> dict[str, dict[str, int]]:
    """Return the CRC-32 of each file of a store that has just been written, by folder and name."""
    files = {folder.name: sorted(folder.iterdir()) for folder in sorted(root.iterdir())}
    found = {folder: {it.name: checksum(it) for it in some} for folder, some in files.items()}
    mark_checked(root, found)
    return found


def mark_checked(root: Path, checksums: dict[str, dict[str, int]]) -> None:
    """Spare a large store that has just been written its first check."""
    files = {folder: [root / folder / name for name in some] for folder, some in checksums.items()}
    if sum(file.stat().st_size for some in files.values() for file in some) > ALWAYS_CHECKED:
        for folder, some in files.items():
            _leave(_mark(some, checksums[folder]))


def check_files(
    files: list[Path], checksums: dict[str, int], store_bytes: int, is_sound: Callable[[Path], bool]
) -> None:
    """Raise InputError for the first of a folder's files that is damaged.

    Args:
        checksums: By name. Empty for a store of the first release, which `is_sound` then judges.
        store_bytes: The size of the whole store.
    """
    # The mark is named before the files are read, so that it cannot cover a later change.
    mark = _mark(files, checksums) if store_bytes > ALWAYS_CHECKED else None
    if mark and mark.is_file():
        return
    for file in files:
        try:
            intact = checksum(file) == checksums.get(file.name) if checksums else is_sound(file)
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
        if not intact:
            raise damaged(file)
    _leave(mark)


def _mark(files: Iterable[Path], checksums: dict[str, int]) -> Path | None:
    """Name the mark of these very files. Every write changes a ctime, which no program can set."""
    states = [
        (file.name, checksums.get(file.name), it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns)
        for file in sorted(files)
        for it in [file.stat()]
    ]
    try:
        folder = cache_folder("checked", create=not IN_MEMORY.get())
        return folder / hashlib.sha256(repr(states).encode()).hexdigest()[:32]
    except InputError:
        return None


def _leave(mark: Path | None) -> None:
    if mark and not IN_MEMORY.get():
        with suppress(OSError):  # the check is then repeated at the next start
            mark.touch()
