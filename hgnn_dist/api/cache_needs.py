"""Whether a cached store could be made again for every run that may need it."""

from pathlib import Path
from typing import TYPE_CHECKING

from hgnn_dist.api.staleness import stamp_of
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.model_folder import HASHED
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import GENERATORS, LoadedSource, Source, is_store
from hgnn_dist.errors import InputError
from hgnn_dist.io.formats import MANIFEST, STORE
from hgnn_dist.partitioning.origins import Need, needs_of, note_need, origin_of
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    from hgnn_dist.store.store import Store


def note_run(run: RunFolder, store: "Store", source: Source, stamp: str | None = None) -> None:
    """Note that a run gets its graph from `source`, by way of `store`.

    Args:
        stamp: From training: the source's `stamp_of` before it was read. Without one, what was
            noted in training stays.
    """
    data = source.data.model_dump(mode="json")
    data["path"] = str(source.path.absolute()) if source.path else data["path"]
    in_memory = isinstance(source, LoadedSource)
    need = Need(str(run), data, source.reader_version, in_memory, stamp or "")
    note_need(store.path, store.manifest.fingerprint, need, replace=stamp is not None)


class Needs:
    """Judges stores. It reads a source only if its files were touched, and then only once."""

    def __init__(self) -> None:
        self._fingerprints: dict[str, str] = {}

    def reason_to_keep(self, store: Path, files: set[str]) -> str:
        """Return why a store must stay, or "". `files` are all that its folder holds."""
        if origin_of(store) is None:
            return "its source was not noted, as in release 0.1"
        try:
            manifest = STORE.read_json(store / MANIFEST)
            fingerprint, sizes = manifest["fingerprint"], manifest["file_sizes"]
            own = {MANIFEST, *(f"{folder}/{name}" for folder in sizes for name in sizes[folder])}
            if foreign := files - own:
                return f"it holds {min(foreign)}, which hgnn-dist did not write"
            for need in needs_of(store, fingerprint):
                if loss := self._loss(need, fingerprint):
                    return f"{loss}, and the run {need.run} may need it"
                if len(manifest["bounds"]) > 2 and _is_unfinished(need.run):
                    return f"the run {need.run} is unfinished, and resumes exactly only on this cut"
        except (InputError, OSError, ValueError, KeyError, TypeError):
            return "what is noted of it cannot be read"
        return ""

    def _loss(self, need: Need, fingerprint: str) -> str:
        """Say why the run's source would not give this graph again, or return ""."""
        if need.in_memory:
            return "its source was a Python object"
        data = DataConfig(**need.data)
        if data.path in GENERATORS:
            return ""
        if "://" in data.path:
            return "its source is on object storage, which is not asked"
        if not (path := Path(data.path)).exists():
            return "its source is gone"
        if is_store(path):
            return "it was given as data.path"
        stamp = stamp_of(path)
        if stamp == need.stamp and data.text_encoder == HASHED:  # a model's folder has no stamp
            return ""
        if (key := repr((data, need.reader_version, stamp))) not in self._fingerprints:
            try:
                self._fingerprints[key] = Source(data, Reading(need.reader_version)).fingerprint
            except InputError:
                return "its source cannot be read"
        return "" if self._fingerprints[key] == fingerprint else "its source has changed"


def _is_unfinished(name: str) -> bool:
    """Object storage is not asked, since that may take credentials and time."""
    if "://" in name:
        return False
    run = RunFolder.at(name)
    return bool(run.saves()) and not run.metrics.is_file()
