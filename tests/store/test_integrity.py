"""Damaged stores are named as such, with checksums and without."""

import json
import os
import shutil

import numpy as np
import psutil
import pytest

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.store import fields, integrity
from hgnn_dist.store.store import Store
from tests.release.test_stored import unpack
from tests.samples import train, write_communities


def spoil(file, content=None, start=None):
    """Overwrite up to 512 bytes in the middle, and hide it from the modification time."""
    before = file.stat()
    start = max(before.st_size // 2, min(128, before.st_size - 8)) if start is None else start
    count = min(512, before.st_size - start)
    with file.open("r+b") as stream:
        stream.seek(start)
        stream.write(content * count if content else np.random.default_rng(0).bytes(count))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def assert_named(store, name, *how):
    content = (file := store / name).read_bytes()
    spoil(file, *how)
    with pytest.raises(InputError, match=f"{name} is missing or damaged"):
        Store(store).all_parts()
    file.write_bytes(content)


@pytest.fixture
def store(tmp_path):
    write_communities(tmp_path / "graph")
    hgnn_dist.partition(tmp_path / "graph", 2, tmp_path / "store")
    return tmp_path / "store"


def test_every_file_has_a_checksum(store, tmp_path):
    for file in store.glob("*/*"):
        assert_named(store, str(file.relative_to(store)))
    spoil(store / "part-0001/features.npy", b"\0")
    with pytest.raises(InputError, match=r"part-0001/features\.npy"):
        train(tmp_path / "run", {"data.path": store})
    assert not (tmp_path / "run").exists()


def test_a_large_store_is_read_only_when_it_is_new_here_or_has_changed(tmp_path):
    def bytes_read(path):
        before = psutil.Process().io_counters().read_chars
        Store(path).all_parts()
        manifest = (path / "store.json").stat().st_size  # which has an entry for each column
        return psutil.Process().io_counters().read_chars - before - manifest

    if not hasattr(psutil.Process, "io_counters"):
        pytest.skip("this system does not count what a process reads")
    write_communities(tmp_path / "graph", features=list(np.ones((300, 15_000), np.float32)))
    hgnn_dist.partition(tmp_path / "graph", 1, tmp_path / "store")
    copy = shutil.copytree(tmp_path / "store", tmp_path / "copy")
    assert bytes_read(tmp_path / "store") < 1e6
    assert bytes_read(copy) > integrity.ALWAYS_CHECKED
    assert bytes_read(copy) < 1e6
    assert_named(copy, "part-0000/features.npy")


def test_a_released_store_opens_and_has_its_values_checked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unpack("v1", "cache")
    names = set()
    for store in (file.parent for file in tmp_path.glob("cache/stores/*/store.json")):
        assert "checksums" not in json.loads((store / "store.json").read_text())
        Store(store).all_parts()
        for file in store.glob("*/*"):
            is_read = file.stem.removesuffix("_indptr") in {"ids", *fields.DECLARED}
            if is_read and file.name not in names and file.stat().st_size > 160:
                names.add(file.name)
                assert_named(store, name := str(file.relative_to(store)))
                assert_named(store, name, b"x", 0)
    assert {"all_neighbours.npy", "features.npy", "labels_indptr.npy", "ids.parquet"} <= names
    assert_named(store, "part-0000/all_neighbours.npy", b"\0")


def test_a_store_without_its_manifest_is_called_damaged(store, tmp_path):
    (store / "store.json").unlink()
    for use in (hgnn_dist.inspect, lambda path: train(tmp_path / "run", {"data.path": path})):
        with pytest.raises(InputError, match=r"is a damaged store: it has no store\.json"):
            use(store)
