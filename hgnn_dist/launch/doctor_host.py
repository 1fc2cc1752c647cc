"""The checks of one host. They need no torch, so that they can report a broken one."""

import errno
import fcntl
import importlib
import platform
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

import hgnn_dist
from hgnn_dist.errors import InputError
from hgnn_dist.io.lock import LOCK
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.launch.versions import RAY_RANGE, ray_fault

PACKAGES = ("torch", "numpy", "numba", "pyarrow", "dgl", "ray")
LITTLE_ROOM = 10**9  # bytes

Status = Literal["ok", "warning", "failed"]


class Finding(NamedTuple):
    """The result of one check. Only a run with no "failed" one can start."""

    check: str
    status: Status
    detail: str
    remedy: str = ""


class Shared(NamedTuple):
    """A `folder` that the workers must see, by a `file` in it. The user sets it with `key`."""

    key: str
    folder: StoragePath
    file: StoragePath
    written: bool


def versions() -> dict[str, str]:
    """Return those of hgnn-dist, Python and the main requirements, without importing them."""
    found = {"hgnn-dist": hgnn_dist.__version__, "Python": platform.python_version()}
    for name in PACKAGES:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = "absent"
    return found


def check_packages(needs_ray: bool) -> Finding:
    """Import what every run needs, and compare Ray's version with those that are supported."""
    for name in ("torch", "numba", "pyarrow", "dgl"):
        try:
            if name == "dgl":
                importlib.import_module("hgnn_dist.graph.dgl_backend").import_dgl()
            else:
                importlib.import_module(name)
        except Exception as error:  # a broken package may raise anything
            detail = f"{name} cannot be imported: {type(error).__name__}: {error}"
            return Finding("versions", "failed", detail, "Install hgnn-dist again, in a new venv.")
    found = versions()
    detail = ", ".join(f"{name} {version}" for name, version in found.items())
    if (absent := found["ray"] == "absent") or ray_fault(found["ray"]):
        remedy = f"For several workers, install 'ray[default,train]{RAY_RANGE}'."
        return Finding("versions", "failed" if absent and needs_ray else "warning", detail, remedy)
    return Finding("versions", "ok", detail)


@contextmanager
def probe_in(folder: StoragePath) -> Iterator[StoragePath]:
    """Write a small file into a folder, or if that is still absent, into its nearest ancestor.

    A run takes a folder with only this file in it for empty, in case a kill leaves it behind.

    Raises:
        OSError: It cannot be written.
    """
    if folder.local:
        nearest = next(it for it in (folder.local, *folder.local.parents) if it.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, f"{nearest} is not a folder")
        folder = StoragePath.of(nearest)
    probe = folder / f"{LOCK}-probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"probe")
    try:
        yield probe
    finally:
        with suppress(OSError):
            probe.remove()


def check_folder(check: str, key: str, folder: StoragePath, locks: bool = True) -> Finding:
    """Write to a folder, lock a file there and measure the room. The user sets it with `key`."""
    remedy = f"Set {key} to a folder that can be written to"
    try:
        with probe_in(folder) as probe:
            if not probe.local:
                return Finding(check, "ok", f"{folder} can be written to")
            free = shutil.disk_usage(probe.local).free
            if locks:
                remedy = f"Mount it with support for flock, or set {key} to another folder"
                with probe.local.open("r+b") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (OSError, InputError) as error:
        reason = getattr(error, "strerror", None) or error
        remedy = remedy if folder.local else f"Check the address and the credentials of {key}"
        return Finding(check, "failed", f"{folder} cannot be used: {reason}", f"{remedy}.")
    detail = f"{folder}, with {free / 1e9:,.1f} GB free"
    if free < LITTLE_ROOM:
        prune = ", as `hgnn-dist cache --prune` does" if check == "cache" else ""
        return Finding(check, "warning", detail, f"Make room{prune}, or set {key} elsewhere.")
    return Finding(check, "ok", detail)


def check_temporary_folder() -> Finding:
    return check_folder("temporary", "TMPDIR", StoragePath.of(Path(tempfile.gettempdir())), False)


def compare_with_driver(expected: dict[str, str], shared: list[Shared]) -> list[Finding]:
    """Check that this host has the driver's versions, which are `expected`, and its folders."""
    return [*_versions(expected), *map(_storage, shared)]


def _versions(expected: dict[str, str]) -> Iterator[Finding]:
    """Work is pickled, so hgnn-dist must be the same. Other differences mostly change rounding."""
    own = versions()
    for name in (differing := [name for name in own if own[name] != expected.get(name)]):
        status: Status = "failed" if name == "hgnn-dist" else "warning"
        detail = f"{name} is {own[name]}, but the driver has {expected.get(name)}"
        yield Finding("versions", status, detail, "Install the same versions on every host.")
    if not differing:
        yield Finding("versions", "ok", "the workers have those of the driver")


def _storage(shared: Shared) -> Finding:
    key, folder, file, written = shared
    detail = f"not every worker can see {folder}"
    remedy = f"Put {key} on storage that all hosts reach by the same name."
    try:
        if not file.is_file():
            return Finding("storage", "failed", detail, remedy)
        if written:
            detail = f"not every worker can write to {folder}"
            remedy = f"Give the user that runs the workers write access to {key}."
            with probe_in(folder):
                pass
    except (OSError, InputError) as error:
        reason = getattr(error, "strerror", None) or error
        return Finding("storage", "failed", f"{detail}: {reason}", remedy)
    return Finding("storage", "ok", f"the workers {'write to' if written else 'see'} {folder}")
