"""A file or folder of a run: a path, or a URI of one of pyarrow's file systems."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from hgnn_dist.errors import InputError
from hgnn_dist.io import atomic
from hgnn_dist.io.paths import PathLike, absolute
from hgnn_dist.io.upload import upload

# An NFS client remembers that a name is absent for up to a minute, or until its folder is listed.
APPEAR_SECONDS = 65.0


@cache
def _open(root: str) -> tuple[Any, str]:
    from pyarrow import ArrowException, fs

    try:
        system, path = fs.FileSystem.from_uri(root)
    except (ArrowException, OSError) as error:
        reason = str(error).replace(root, _public(root))
        raise InputError(f"{_public(root)} cannot be opened: {reason}") from None
    return system, path


def _public(uri: str) -> str:
    return re.sub(r"(?<=://)[^/]*:[^?]*@", "", uri)  # without a password


@dataclass(frozen=True)
class StoragePath:
    """A path on a local or remote file system: a `root`, and the `names` below it."""

    root: str
    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, given: PathLike) -> "StoragePath":
        text = os.fspath(given)
        if not re.match(r"[A-Za-z][\w+.-]*://", text):
            return cls(str(absolute(text)))
        return cls.of(_open(text)[1]) if text.startswith("file:") else cls(text)

    def __truediv__(self, name: str) -> "StoragePath":
        return StoragePath(self.root, (*self.names, name))

    def __str__(self) -> str:
        return (self if self.local else StoragePath(_public(self.root), self.names)).with_password

    @property
    def with_password(self) -> str:
        """The full text of the path, to open it by. Show `str(self)` instead."""
        if self.local:
            return str(self.local)
        root, mark, options = self.root.partition("?")
        return "/".join([root.rstrip("/"), *self.names]) + mark + options

    @property
    def name(self) -> str:
        path = self.root if self.local else self.root.partition("?")[0]
        return self.names[-1] if self.names else path.rstrip("/").rpartition("/")[2]

    @property
    def local(self) -> Path | None:
        return Path(self.root, *self.names) if self.root.startswith("/") else None

    def _remote(self) -> tuple[Any, str]:
        system, path = _open(self.root)
        return system, "/".join([path, *self.names])

    def is_file(self) -> bool:
        if self.local:
            return self.local.is_file()
        system, path = self._remote()
        return bool(system.get_file_info(path).is_file)

    def appears(self) -> bool:
        """Tell whether a file that another host has just written is here, or soon comes to be."""
        deadline = time.monotonic() + APPEAR_SECONDS
        while self.local and not self.is_file() and time.monotonic() < deadline:
            for folder in reversed(self.local.parents[:3]):  # which may be as new as the file
                with suppress(OSError):
                    next(folder.iterdir(), None)
            if not self.is_file():
                time.sleep(min(1.0, APPEAR_SECONDS))
        return self.is_file()

    def entries(self) -> list[str]:
        """List the names in this folder. Empty if it does not exist."""
        if self.local:
            return [entry.name for entry in self.local.iterdir()] if self.local.is_dir() else []
        from pyarrow.fs import FileSelector

        system, path = self._remote()
        listed = system.get_file_info(FileSelector(path, allow_not_found=True))
        return [entry.base_name for entry in listed]

    def sizes(self) -> dict[tuple[str, ...], int]:
        """Map the names of each file below a URI to its bytes. A file itself has no names."""
        from pyarrow.fs import FileSelector

        system, path = self._remote()
        if (info := system.get_file_info(path)).is_file:
            return {(): info.size}
        listed = system.get_file_info(FileSelector(path, allow_not_found=True, recursive=True))
        start = len(path.rstrip("/")) + 1
        return {tuple(it.path[start:].split("/")): it.size for it in listed if it.is_file}

    def open(self) -> Any:
        """Open a file for reading at any position."""
        if self.local:
            return self.local.open("rb")
        system, path = self._remote()
        return system.open_input_file(path)

    def holds_more_than(self, *prefixes: str) -> bool:
        """Tell whether this is a file, or holds a name that starts with none of the prefixes."""
        return self.is_file() or not all(name.startswith(prefixes) for name in self.entries())

    @contextmanager
    def reachable(self) -> Iterator[None]:
        """Turn an OSError inside the block into an InputError that names this path."""
        try:
            yield
        except OSError as error:
            raise InputError(f"{self} cannot be used: {error.strerror or error}.") from None

    def check_new(self) -> None:
        """Refuse an `--out` that exists already, or whose folder cannot be written to."""
        with self.reachable():
            if self.is_file() or (self.local and self.local.exists()):
                raise InputError(f"{self} exists already. Remove it, or choose another --out.")
        if self.local and not (
            self.local.parent.is_dir() and os.access(self.local.parent, os.W_OK)
        ):
            raise InputError(f"{self.local.parent} is not a folder that --out can be written to.")

    def check_writable(self, folder: bool = False) -> None:
        """Refuse a file, or a `folder`, that surely cannot be written. Parents may be absent."""
        if not (path := self.local):
            return
        with self.reachable():
            if path.is_dir() and not folder:
                raise InputError(f"{self} is a folder. Give the name of a file.")
            nearest = next(it for it in (*[path] * folder, *path.parents) if it.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            fault = "read-only" if nearest.is_dir() else "not a folder"
            raise InputError(f"{self} cannot be created: {nearest} is {fault}.")

    def read_bytes(self) -> bytes:
        if self.local:
            return self.local.read_bytes()
        system, path = self._remote()
        with system.open_input_stream(path, compression=None) as stream:
            return bytes(stream.read())

    @contextmanager
    def writing(self) -> Iterator[IO[bytes]]:
        """Yield a file to write, which appears only if the block ends without an error."""
        if self.local:
            self.local.parent.mkdir(parents=True, exist_ok=True)
            with atomic.new_file(self.local) as draft, draft.open("wb") as file:
                yield file
        else:
            system, path = self._remote()
            with tempfile.TemporaryFile() as file:  # pyarrow commits a stream however it ends
                yield file
                upload(file, system, path)

    def write_bytes(self, content: bytes) -> None:
        with self.writing() as file:
            file.write(content)

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            if self.local:
                self.local.unlink()
            else:
                system, path = self._remote()
                system.delete_file(path)
