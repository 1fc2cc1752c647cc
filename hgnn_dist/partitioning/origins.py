"""What the cache notes of its stores: where each came from, and which runs may need it.

A run is noted under its data's fingerprint and not under one store, since it takes any store with
that fingerprint. So a note outlives the pruning and rebuilding of a store.
"""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hgnn_dist.io import atomic

log = logging.getLogger(__name__)

NOTES = "origins"


@dataclass(frozen=True)
class Need:
    """A run that was trained on some data, and the source from which it would read that again.

    Attributes:
        data: The `data.*` settings. Their `path` is absolute, if the source has files.
        in_memory: Whether the source was a Python object.
        stamp: A hash of the sizes and times of the source's files.
    """

    run: str
    data: dict[str, Any]
    reader_version: int
    in_memory: bool
    stamp: str


def origin_file(store: Path) -> Path:
    """Return the file that names a cached store's source. The first release wrote none."""
    return store.parent.parent / NOTES / f"{store.name}.json"


def note_origin(store: Path, source: str) -> None:
    with suppress(OSError):  # a store of unknown origin is never pruned
        _write(origin_file(store), {"source": source})


def origin_of(store: Path) -> str | None:
    try:
        return str(json.loads(origin_file(store).read_bytes())["source"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def note_need(store: Path, fingerprint: str, need: Need, replace: bool) -> None:
    """Note that a run may need this store, unless it is one that would never be pruned."""
    if origin_of(store) is None:
        return
    run = hashlib.sha256(need.run.encode(errors="surrogateescape")).hexdigest()[:24]
    file = origin_file(store).with_name(fingerprint) / f"{run}.json"
    try:
        if replace or not file.exists():
            _write(file, asdict(need))
    except OSError as error:
        try:
            origin_file(store).unlink(missing_ok=True)  # which works on a full disk
        except OSError:
            log.warning("%s: %s. `cache --prune` will not know of this run.", file, error.strerror)


def needs_of(store: Path, fingerprint: str) -> list[Need]:
    """List the runs that may need a store. Raises OSError or ValueError for a damaged note."""
    folder = origin_file(store).with_name(fingerprint)
    files = sorted(it for it in folder.iterdir() if it.suffix == ".json") if folder.exists() else []
    try:
        return [Need(**json.loads(file.read_bytes())) for file in files]
    except TypeError as error:
        raise ValueError(error) from None


def _write(file: Path, content: dict[str, Any]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with atomic.new_file(file) as draft:
        draft.write_text(json.dumps(content))
