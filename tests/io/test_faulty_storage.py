"""Run folders on file systems that fail, empty a file on opening it, or are slow to show one."""

import io
import threading
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import fs

from hgnn_dist import InputError
from hgnn_dist.io import lock, storage_path, upload
from hgnn_dist.io.storage_path import StoragePath
from hgnn_dist.runs.folder import RunFolder
from hgnn_dist.sweeps.trials import Trial
from tests.samples import train

OLD, NEW = b"old", bytes(range(256)) * 1000


class Bucket:
    """A local folder that behaves like a bucket, in the ways that a test sets."""

    def __init__(self, type_name):
        self.type_name, self.local, self.writes = type_name, fs.LocalFileSystem(), Counter()
        self.on_write = lambda stream, data: stream.put(data)
        self.commits = True

    def __getattr__(self, name):
        return getattr(self.local, name)

    def open_output_stream(self, path, compression):
        bucket, file = self, Path(path)
        self.writes[file.name] += 1
        file.parent.mkdir(parents=True, exist_ok=True)
        if self.type_name != "s3":
            file.write_bytes(b"")

        class Stream(io.BytesIO):
            put = io.BytesIO.write

            def write(self, data):
                bucket.on_write(self, bytes(data))

            def close(self):
                if bucket.commits and not self.closed:
                    (draft := file.with_name(f"{file.name}.new")).write_bytes(self.getvalue())
                    draft.replace(file)
                super().close()

        return pa.PythonFile(Stream(), "w")


class FlatAzure(Bucket):
    def move(self, source, destination):
        raise pa.ArrowNotImplementedError("Move() needs a hierarchical namespace")


@pytest.fixture
def mount(tmp_path, monkeypatch):
    def use(bucket):
        monkeypatch.setattr(storage_path, "_open", lambda root: (bucket, str(tmp_path)))
        return StoragePath.of("bucket://name")

    return use


def failing_with(error):
    def write(stream, data):
        stream.put(data[:1000])
        if error:
            raise error

    return write


@pytest.mark.parametrize("error", [OSError("no route"), KeyboardInterrupt(), None])
def test_a_short_upload_raises_and_leaves_no_object(mount, error):
    folder = mount(bucket := Bucket("s3"))
    bucket.on_write = failing_with(error)
    with pytest.raises(type(error) if error else OSError):
        (folder / "file").write_bytes(NEW)
    assert folder.entries() == []


def test_an_upload_that_commits_nothing_leaves_the_old_object(mount):
    file = mount(bucket := Bucket("s3")) / "file"
    file.write_bytes(OLD)
    bucket.on_write, bucket.commits = failing_with(OSError("no route")), False
    with pytest.raises(OSError, match="no route"):
        file.write_bytes(NEW)
    assert file.read_bytes() == OLD


@pytest.mark.parametrize("kind", [Bucket, FlatAzure])
def test_a_file_system_that_empties_on_opening_never_shows_it(mount, kind):
    folder, seen = mount(bucket := kind("abfs")), []
    (file := folder / "run.json").write_bytes(OLD)
    bucket.on_write = failing_with(OSError("no route"))
    with pytest.raises(OSError, match="no route"):
        file.write_bytes(NEW)
    bucket.on_write = lambda stream, data: (stream.put(data), seen.append(file.read_bytes()))
    file.write_bytes(NEW)
    assert (seen, file.read_bytes(), folder.entries()) == ([OLD], NEW, ["run.json"])
    file.write_bytes(b"")
    assert file.read_bytes() == b""


def test_the_file_systems_that_are_written_in_place_have_the_names_that_pyarrow_gives():
    systems = fs.S3FileSystem(anonymous=True, region="none"), fs.GcsFileSystem(anonymous=True)
    assert tuple(system.type_name for system in systems) == upload.REPLACE_ON_CLOSE


def test_an_empty_lease_is_held(mount, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    folder, lease = mount(Bucket("abfs")), tmp_path / lock.LOCK
    lease.touch()
    monkeypatch.setattr(lock.log, "info", lambda *_: lease.write_bytes(b"its holder has written"))
    with pytest.raises(InputError, match="in use"), lock.exclusive(folder):
        pass


def test_a_start_writes_its_record_once_and_its_lease_seldom(mount):
    folder, began = mount(bucket := Bucket("s3")), time.monotonic()
    assert train(str(folder), {"train.epochs": 1, "output.pictures": False})["restarts"] == 0
    assert bucket.writes["run.json"] == 1
    assert bucket.writes[lock.LOCK] <= 1 + (time.monotonic() - began) / 5


def test_a_file_that_was_remembered_as_absent_is_found_by_listing(tmp_path, monkeypatch):
    listed, is_file, iterdir = set(), Path.is_file, Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: listed.add(path) or iterdir(path))
    monkeypatch.setattr(Path, "is_file", lambda path: path.parent in listed and is_file(path))
    (tmp_path / "out").touch()
    out = StoragePath.of(tmp_path / "out")
    assert (out.is_file(), out.appears()) == (False, True)


def test_a_trials_files_are_waited_for_but_not_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(storage_path, "APPEAR_SECONDS", 0.3)
    trial = Trial(RunFolder.at(tmp_path), StoragePath.of(tmp_path / "t.json"), None, {}, None)
    with pytest.raises(InputError, match="was written on another host"):
        trial.wait_for_files()
    trial.note(1.0)
    threading.Timer(0.05, (tmp_path / "metrics.json").touch).start()
    trial.wait_for_files()
    assert trial.is_over()
