"""Noticing that the files which a run was trained on have changed since."""

import hashlib
import logging
import shlex
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hgnn_dist.config.schema import Config
from hgnn_dist.datasets.readers import source_files
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import Source, is_store, locate
from hgnn_dist.errors import InputError
from hgnn_dist.runs.folder import RunFolder

log = logging.getLogger(__name__)

FILES_PER_ANSWER = 64  # a source of more files is looked at only once a second


def stamp_of(path: Path | None) -> str:
    """Hash the sizes and times of a source's files. While that stays, they need not be read."""
    return _stamp(_files(path)) if path and not is_store(path) else ""


def _files(path: Path) -> list[Path]:
    """List a source's files, and its folders, whose times tell of files that come and go."""
    files = []
    with suppress(InputError):  # it is no longer a graph
        files = source_files(path)
    return sorted({path, *files, *(file.parent for file in files if file != path)})


def _stamp(files: Iterable[Path]) -> str:
    found = []
    for file in files:
        with suppress(OSError):
            stat = file.stat()
            found.append((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    return hashlib.sha256(repr(found).encode()).hexdigest()[:24]


class SourceWatch:
    """Compares a run's source with what it was in training. One that is gone has not changed.

    Attributes:
        rebuilt: Whether the answers are for the source as it is now, and not as it was.
    """

    def __init__(self, run: RunFolder, config: Config) -> None:
        self._run, self._info = run, run.data_info()
        self._data, self._is_hierarchy = config.data, config.task == "hierarchy"
        self._path: Path | None = None
        with suppress(InputError):  # a Python object, or files that are gone
            self._path = locate(self._data.path)
        if is_store(self._path):  # the run answers from that very store, or else reads it anew
            self._path = None
        self._files = _files(self._path) if self._path else []
        self._stamp, self._changed, self._next_look = self._info.source_stamp, False, 0.0
        self.rebuilt = False

    def warn(self) -> None:
        """Say if the source has changed, which graph the answers are for, and what to type."""
        if not (self.rebuilt or self._has_changed()):
            return
        run, path = str(self._run), self._data.path
        given = shlex.quote(f"data.path={path}")
        answers = "The answers are for the graph as it was."
        if self.rebuilt:
            answers = "The answers are for the graph as it is now."
        elif not self._info.table and not self._is_hierarchy:
            answers += f" For the graph as it is now, add {given}."
        start = shlex.quote(f"train.init_from={run}")
        if self._is_hierarchy:
            start = shlex.quote(f"{run}/config.yaml")
        log.warning(
            f"{path} has changed since the run was trained on it. {answers} To train on it: "
            f"hgnn-dist train {start} output.dir=NEW"
        )

    def _has_changed(self) -> bool:
        if not self._path or time.monotonic() < self._next_look:
            return self._changed
        if len(self._files) > FILES_PER_ANSWER:
            self._next_look = time.monotonic() + 1
        if _stamp(self._files) != self._stamp:
            files = _files(self._path)
            stamp = _stamp(files)
            self._changed = self._path.exists() and self._fingerprint() != self._info.fingerprint
            self._files, self._stamp = files, stamp
        return self._changed

    def _fingerprint(self) -> str:
        try:
            return Source(self._data, Reading(self._info.reader_version)).fingerprint
        except InputError:
            return ""
