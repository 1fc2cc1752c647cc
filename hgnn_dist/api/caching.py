"""Listing and pruning the cache. No link in it is ever followed."""

import gc
import os
import re
import shutil
import stat
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgnn_dist.errors import InputError
from hgnn_dist.io.formats import MANIFEST
from hgnn_dist.io.holds import unheld
from hgnn_dist.io.paths import cache_folder, hold_file

if TYPE_CHECKING:
    from hgnn_dist.api.cache_needs import Needs

# By folder: what an entry is called in the list, and the names that hgnn-dist gives to entries.
KINDS = {
    "stores": ("store", r"[0-9a-f]{24}(-shuffled)?-(auto|metis|stream|buckets)-\d+-[0-9a-z.]+"),
    "indexes": ("index", r"[0-9a-f]{16}-[0-9a-f]{16}-(True|False)-[0-9a-z.]+"),
    "text": ("text", r"[0-9a-f]{24}"),
    "scratch": ("scratch", r"(tmp|\.match-)\w{8}"),
    "downloads": ("download", r"\w+"),
}
# The files in an entry. A store's are in its manifest.
CONTENT = {
    "index": r"index\.json|embeddings\.npy",
    "text": r"\.?[0-9a-f]{32}\.(vectors|keys|partial)(\.\w{8}\.partial)?",
    "scratch": r"rows|joined|.*\.npy|\.?(predictions|[\d-]+)\.parquet(\.\w{8}\.partial)?",
}
BOOKKEEPING = ("checked", "locks", "origins")  # folders of empty or tiny files
DRAFT = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial")
IN_USE = "it is in use"
SCRATCH_SECONDS = 24 * 3600  # release 0.1 takes no holds, so newer scratch files may be in use


def cache(*, prune: bool = False) -> dict[str, Any]:
    """List what the cache holds.

    Args:
        prune: Remove all that no process uses and that can be made again.

    Returns:
        The `cache_dir`, the bytes `freed`, and the `entries`, largest first, as they were before
        pruning. Each has its `kind`, `path`, `bytes` and any `source`, and under `kept` the reason
        why pruning leaves it, or else "".
    """
    from hgnn_dist.api.cache_needs import Needs

    root, needs = cache_folder("stores", create=False).parent, Needs()
    try:
        found = list(_entries(root))
    except OSError as error:
        raise InputError(f"{error.filename}: the cache cannot be read: {error.strerror}.") from None
    entries = [_visit(kind, path, needs, prune) for kind, path in found]
    if busy := [at for at, entry in enumerate(entries) if entry["kept"] == IN_USE]:
        gc.collect()  # a finished call of this process may hold a store through a cycle
        for at in busy:
            entries[at] = _visit(*found[at], needs, prune)
    entries.sort(key=lambda entry: -entry["bytes"])
    freed = sum(entry["bytes"] for entry in entries if prune and not entry["kept"])
    return {"cache_dir": str(root), "freed": freed, "entries": entries}


def _entries(root: Path) -> Iterator[tuple[str, Path]]:
    for folder in sorted(root.iterdir()) if root.exists() else ():
        if not _is_folder(folder) or folder.name not in (*KINDS, *BOOKKEEPING):
            yield "other", folder
        elif folder.name in KINDS:
            kind, names = KINDS[folder.name]
            for path in sorted(folder.iterdir()):
                draft = DRAFT.fullmatch(path.name)
                if _is_folder(path) and re.fullmatch(names, draft[1] if draft else path.name):
                    yield "leftover" if draft else kind, path
                elif not re.fullmatch(rf"{names}\.lock", path.name):
                    yield "other", path


def _visit(kind: str, path: Path, needs: "Needs", prune: bool) -> dict[str, Any]:
    """Describe an entry, and remove it if that is wanted and safe."""
    from hgnn_dist.partitioning.origins import origin_file, origin_of

    entry = {"kind": kind, "path": str(path), "bytes": 0, "source": "", "kept": ""}
    if kind == "other":
        return entry | {"kept": "it is a link" if path.is_symlink() else "it is not hgnn-dist's"}
    files = _files(path)
    entry["bytes"] = sum(it.st_size for it in files.values())
    entry["source"] = (kind == "store" and origin_of(path)) or ""
    try:
        # This may read a source, and meanwhile no run should have to wait for the locks.
        if reason := _reason_to_keep(kind, path, files, needs):
            return entry | {"kept": reason}
        with unheld(*_locks(kind, path)):
            entry["kept"] = _reason_to_keep(kind, path, files, needs)  # a run may have come by
            if not prune or entry["kept"]:
                return entry
            # Under this name nobody opens it, and if pruning is cut short it is a leftover.
            draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
            doomed = path if kind == "leftover" else path.rename(draft)
            if kind == "store" and _is_folder(origin_file(path).parent):
                origin_file(path).unlink(missing_ok=True)
        shutil.rmtree(doomed)  # NFS cannot remove a folder while one of its files is open
    except BlockingIOError:
        entry["kept"] = IN_USE
    except FileNotFoundError:  # another process has removed it
        entry["bytes"] = 0
    except OSError as error:
        entry["kept"] = f"it cannot be locked or removed: {error.strerror}"
    return entry


def _reason_to_keep(kind: str, path: Path, files: dict[str, os.stat_result], needs: "Needs") -> str:
    if kind == "download":
        return "it may not be possible to download it again"
    if odd := [name for name, it in files.items() if not stat.S_ISREG(it.st_mode)]:
        return f"it holds {min(odd)}, which is a link or no plain file"
    if kind == "store":
        return needs.reason_to_keep(path, set(files))
    if foreign := [name for name in files if not re.fullmatch(CONTENT.get(kind, ".*"), name)]:
        return f"it holds {min(foreign)}, which hgnn-dist did not write"
    written = max(it.st_mtime for it in (path.lstat(), *files.values()))
    if kind == "scratch" and time.time() - written < SCRATCH_SECONDS:
        return "it was written within a day"
    return ""


def _locks(kind: str, path: Path) -> list[Path]:
    """Return the files that a process locks while it writes this entry, or holds while it reads."""
    from hgnn_dist.partitioning.cache import cached_name

    root, folder = path.parents[1], path.parent.name
    name = DRAFT.sub(r"\1", path.name)
    if folder == "stores":
        return [path.with_name(f"{name}.lock"), path / MANIFEST]
    if folder == "indexes":  # release 0.1 named the lock after the index
        locks = {name, cached_name("locks", name.rpartition("-")[0])}
        return [*(root / "locks" / it for it in locks), path / "index.json"]
    return [hold_file(root, folder if folder == "scratch" else f"{folder}/{name}")]


def _files(folder: Path) -> dict[str, os.stat_result]:
    """Return all below a folder but its subfolders, by relative path."""
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            with suppress(OSError):  # a draft's files come and go
                if not _is_folder(path):
                    found[path.relative_to(folder).as_posix()] = path.lstat()
    return found


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
