"""Getting a store for a source: the one that the user names, a cached one, or a new one."""

import copy
import functools
import glob
import hashlib
import logging
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

import filelock

from hgnn_dist.config.arguments import as_words
from hgnn_dist.config.released import FIRST_DEFAULTS
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.config.settings import flatten
from hgnn_dist.datasets.reading import AFRESH, Reading
from hgnn_dist.datasets.source import GENERATORS, Source, is_store
from hgnn_dist.encoding.drift import compare_encodings
from hgnn_dist.encoding.layout import same_features
from hgnn_dist.errors import InputError
from hgnn_dist.io.paths import cache_folder, is_vacant
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.partitioning.choice import write_suitably
from hgnn_dist.partitioning.origins import note_origin
from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)

PACKAGE = Path(__file__).parents[1]
# The packages whose code decides what is cached. An index also depends on models and kernels, so
# it takes them all. A lock takes none, because it must also exclude processes with other code.
MADE_BY = {
    "stores": ("datasets", "encoding", "graph", "partitioning", "store"),
    "indexes": (".",),
    "locks": (),
}


def cached(kind: str, key: str) -> Path:
    """Return the path in the cache for one of "stores", "indexes" or "locks".

    The name ends in a hash of the code that makes that kind, so that a corrected reader never
    reuses what the old reader made.
    """
    return cache_folder(kind) / cached_name(kind, key)


def cached_name(kind: str, key: str) -> str:
    return f"{key}-{_code_hash(MADE_BY[kind])}"


def cached_store(key: str, data: DataConfig, workers: int) -> Path:
    """Return the path in the cache for the store with this `Source.store_key`."""
    split = "" if data.stable_split else "-shuffled"  # which the fingerprint leaves out
    return cached("stores", f"{key[:24]}{split}-{data.partitioner}-{workers}")


@functools.cache
def _code_hash(packages: tuple[str, ...]) -> str:
    files = sorted(file for package in packages for file in (PACKAGE / package).rglob("[!.]*.py"))
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, files))).hexdigest()[:12]


def store_for(
    source: Source,
    workers: int,
    sharded: bool = False,
    given: Collection[str] = (),
    previous: Path | None = None,
) -> Store:
    """Return the store that `data.path` names, or else a cached one, which is made if need be.

    Args:
        source: The graph and its `data.*` settings.
        workers: The number of workers. A new store gets a partition for each.
        sharded: Whether a named store may lack some of its partitions on this host.
        given: The dotted keys that the user set explicitly. A named store must agree with these,
            and with every `data.*` key that is not at its default.
        previous: The store of a run that is being resumed. It is kept if it still fits, whichever
            code made it, because METIS would cut the graph differently a second time.

    Raises:
        InputError: If a named store is damaged, has too few partitions or has other settings.
    """
    if source.path and is_store(source.path):
        store = _open(source.path, sharded)
        _check_named(store, source.data, workers, given)
        _check_encoding(store, source)
        return store
    kept = reopened(previous, source.fingerprint, workers, False) if previous else None
    if kept and _is_made_from(kept, source, workers):
        return kept
    # A run's own graph is read in the run's way by the store that a new run would get, too.
    usual = cached_store(source.fingerprint, source.data, workers)
    kept = reopened(usual, source.fingerprint, workers, False) if source.reading != AFRESH else None
    if kept and _is_made_from(kept, source, workers):
        return kept
    path = cached_store(source.store_key, source.data, workers)
    with filelock.FileLock(path.with_name(path.name + ".lock")):
        try:
            return _open(path)
        except InputError:  # absent or damaged
            for leftover in (path, *_drafts_of(path)):
                shutil.rmtree(leftover, ignore_errors=True)
        store = _build(source, workers, path)
        note_origin(path, source.with_absolute_path.path)
        return store


def reopened(path: Path, fingerprint: str, workers: int, sharded: bool) -> Store | None:
    """Return the store that a run was trained on, if it still exists and has enough partitions.

    It is found by the path in the run's record, whichever code made it.
    """
    try:
        store = _open(path, sharded)
    except InputError:
        return None
    usable = store.manifest.fingerprint == fingerprint and store.manifest.parts >= workers
    return store if usable else None


def has_stable_split(store: Store) -> bool:
    """Return the `data.stable_split` that a store was made with. The first release had none."""
    return bool(store.manifest.settings.get("data.stable_split"))


def store_at(source: Source, parts: int, path: Path) -> Store:
    """Write a store to a folder of the user's choice, unless that same store is there already.

    Raises:
        InputError: If the folder holds anything else, or cannot be created.
    """
    if is_store(source.path):
        raise InputError(f"{source.data.path} is a partitioned store already. Give its source.")
    if is_store(path):
        store = _open(path)
        if "data.stable_split" not in store.manifest.settings:  # the command that made it, again
            source = copy.copy(source)
            source.data = source.data.model_copy(update={"stable_split": False})
        if _is_made_from(store, source, parts):
            return store
        raise InputError(
            f"{path} holds a store of other data, settings or parts. Remove it or choose another."
        )
    if not is_vacant(path):
        raise InputError(f"{path} exists and is not an empty folder. Choose another.")
    StoragePath.of(path).check_writable(folder=True)
    for draft in _drafts_of(path.resolve()):
        log.warning("%s is an unfinished store. Remove it, unless it is being written now.", draft)
    try:
        return _build(source, parts, path.resolve())
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"{path} cannot be created: {error.strerror}.") from None


def _drafts_of(path: Path) -> list[Path]:
    """List the hidden folders in which a store is written, and which a killed process leaves."""
    return sorted(path.parent.glob(f".{glob.escape(path.name)}.????????.partial"))


def _is_made_from(store: Store, source: Source, parts: int) -> bool:
    """Tell whether a store has this source's content, settings and partitioner, in `parts`."""
    made = store.manifest
    same_method = source.data.partitioner in ("auto", made.partitioner)
    same_reading = source.reading in (AFRESH, Reading(made.reader_version, made.encoding))
    same_data = (made.fingerprint, made.parts) == (source.fingerprint, parts)
    same_split = source.data.stable_split == has_stable_split(store)
    return same_method and same_reading and same_data and same_split


def _settings(data: DataConfig) -> dict[str, Any]:
    """Return the keys that decide how a graph is read and split, in the form a manifest has."""
    unused = {"path", "partitioner", *GENERATORS}
    return flatten(data.model_dump(mode="json", exclude=unused), "data.")


def _open(path: Path, sharded: bool = False) -> Store:
    """Open a store and, unless it is sharded, check the files of every partition."""
    store = Store(path)
    if not sharded:
        store.all_parts()
    return store


def _build(source: Source, parts: int, path: Path) -> Store:
    write_suitably(source, parts, path)
    log.info("Partitioned %s into %s", source.data.path, path)
    return Store(path)


def _check_named(store: Store, data: DataConfig, workers: int, given: Collection[str]) -> None:
    parts, defaults = store.manifest.parts, _settings(DataConfig())
    # A key that is newer than the store has the default of that time.
    stored = defaults | FIRST_DEFAULTS | store.manifest.settings
    if parts < workers:
        raise InputError(
            f"cluster.workers={workers}, but the store {data.path} has only {parts} "
            f"partition(s). Partition its source with --parts {workers}."
        )
    # The source itself may have said what a config now asks for.
    found = {"data.directed": store.manifest.directed, "data.bipartite": bool(store.manifest.sides)}
    found["data.columns.numeric_label"] = True  # the task takes numbers from classes too
    for key, value in _settings(data).items():
        agrees = value in (stored[key], found.get(key, stored[key]))
        if (key in given or value != defaults[key]) and not agrees:
            asked, made = (as_words({key: it}) for it in (value, stored[key]))
            raise InputError(
                f"{asked}, but the store {data.path} was split with {made.partition('=')[2]}. "
                f"Set {made}, or give {asked} to `hgnn-dist partition`."
            )
    if parts % workers:
        log.warning("%d partitions do not divide evenly among %d workers.", parts, workers)


def _check_encoding(store: Store, source: Source) -> None:
    wanted = source.reading.encoding
    if wanted is not None and not same_features(wanted, store.manifest.encoding):
        raise InputError(
            f"the store {source.data.path} has features in another encoding than the run's: they "
            "were scaled or counted on other data, or with other settings. Give the store's "
            "source instead, which is then encoded as the run's data was."
        )
    for note in compare_encodings(wanted or [], store.manifest.encoding):
        log.warning(note)
