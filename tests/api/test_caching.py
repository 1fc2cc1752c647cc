"""`hgnn-dist cache`, on caches that real runs have filled."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from zipfile import ZipFile

import filelock
import networkx as nx
import pytest

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import Source
from hgnn_dist.partitioning.cache import cached, store_for
from tests.growing import frames, saved_as, train_on_frames
from tests.samples import snapshot, train

QUICK = {"train.epochs": 1, "model.name": "mlp"}
GRAPH = frames(60, 120)
HOLDER = """
import sys
from collections import Counter
from pathlib import Path
from zipfile import ZipFile
from hgnn_dist.io.holds import hold
from hgnn_dist.io.paths import cache_folder
hold(Path(sys.argv[1]), sys)
print(cache_folder("scratch"), cache_folder("text/" + 24 * "a"), flush=True)
input()
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def trained(tmp_path):
    """A run, its source and its store."""
    train(tmp_path / "run", QUICK | {"data.path": saved_as(tmp_path / "graph", GRAPH)})
    store = json.loads((tmp_path / "run/run.json").read_text())["data"]["store"]
    return tmp_path / "run", tmp_path / "graph", Path(store)


def pruned():
    """Prune, and return why each entry that is left was kept."""
    entries = hgnn_dist.cache(prune=True)["entries"]
    assert all(os.path.lexists(it["path"]) == bool(it["kept"]) for it in entries)
    return [it["kept"] for it in entries if it["kept"]]


def generated(nodes=50):
    return store_for(Source(DataConfig(sir={"nodes": nodes})), 1).path


def write(file, age=0):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("content")
    for path in (file, file.parent):
        os.utime(path, (time.time() - age,) * 2)
    return file


def test_a_listing_changes_nothing_and_a_pruned_run_answers_as_before(trained, root, capsys):
    folder, source, store = trained
    answers, before = hgnn_dist.predict(folder), snapshot(root)
    size = sum(map(len, snapshot(store).values()))
    assert hgnn_dist.cache()["entries"] == [
        {"kind": "store", "path": str(store), "bytes": size, "source": str(source), "kept": ""}
    ]
    assert run(["cache"]) == 0
    assert f"would free {size / 1000:.1f} kB" in capsys.readouterr().out
    assert snapshot(root) == before
    os.utime(source / "edges.parquet")  # which changes no content
    assert run(["cache", "--prune"]) == 0
    assert f"Freed {size / 1000:.1f} kB" in capsys.readouterr().out
    assert not store.exists()
    assert hgnn_dist.predict(folder) == answers


def test_an_absent_cache_is_not_created_and_a_wrong_one_is_refused(root, capsys):
    assert hgnn_dist.cache(prune=True) == {"cache_dir": str(root), "freed": 0, "entries": []}
    assert not root.exists()
    assert run(["cache", "prune"]) == 2
    root.touch()
    assert run(["cache"]) == 2
    assert f"{root}: the cache cannot be read" in capsys.readouterr().err


@pytest.mark.parametrize("rebuilt", [False, True])
@pytest.mark.parametrize(
    ("spoil", "reason"),
    [(shutil.rmtree, "is gone"), (lambda it: saved_as(it, frames(60, 99)), "has changed")],
)
def test_the_only_copy_of_a_runs_graph_stays_even_if_the_run_moves(trained, spoil, reason, rebuilt):
    folder, source, _ = trained
    if rebuilt:
        assert pruned() == []
    answers = hgnn_dist.predict(folder)
    spoil(source)
    moved = folder.rename(folder.with_name("moved"))
    assert pruned() == [f"its source {reason}, and the run {folder} may need it"]
    assert hgnn_dist.predict(moved) == answers


def test_a_python_object_stays_only_if_a_run_was_trained_on_it(tmp_path):
    train_on_frames(tmp_path / "run", GRAPH, QUICK)
    hgnn_dist.predict(tmp_path / "run", graph=frames(60, 99))
    assert len(hgnn_dist.cache()["entries"]) == 2
    assert ["a Python object" in it for it in pruned()] == [True]
    assert len(hgnn_dist.predict(tmp_path / "run")) == 60


def test_each_run_of_a_store_counts(trained, tmp_path):
    copy = shutil.copytree(trained[1], tmp_path / "copy")
    train(tmp_path / "second", QUICK | {"data.path": copy})
    shutil.rmtree(copy)
    assert pruned() == [f"its source is gone, and the run {tmp_path / 'second'} may need it"]


def test_a_cached_store_that_was_given_as_a_source_stays(tmp_path):
    train(tmp_path / "run", QUICK | {"data.path": generated(200)})
    assert ["given as data.path" in it for it in pruned()] == [True]


def test_the_cut_of_an_unfinished_run_stays(trained):
    folder, source, _ = trained
    store_for(Source(DataConfig(path=str(source))), 2)
    metrics = (folder / "metrics.json").rename(folder / "aside")
    assert ["unfinished" in it for it in pruned()] == [True]
    metrics.rename(folder / "metrics.json")
    assert pruned() == []


def test_a_live_run_and_a_loaded_one_keep_their_store(tmp_path, monkeypatch):
    from hgnn_dist.training.trainer import Trainer

    fit, meanwhile = Trainer.fit, []
    monkeypatch.setattr(Trainer, "fit", lambda self: (meanwhile.extend(pruned()), fit(self)))
    train(tmp_path / "run", QUICK)
    model = hgnn_dist.load(tmp_path / "run")
    assert meanwhile == pruned() == ["it is in use"]
    del model
    assert pruned() == []


def test_an_open_target_keeps_its_index(tmp_path):
    keys = {"task": "subgraph_matching", "model.name": "monotone", "data.path": "synthetic"}
    keys |= {"data.synthetic.graphs": 10, "matching": {"steps_per_epoch": 1, "eval_pairs": 6}}
    train(tmp_path / "run", keys | {"train.epochs": 1, "train.batch_size": 4})
    target = hgnn_dist.load_target(nx.wheel_graph(8), model=tmp_path / "run")
    assert pruned() == ["it is in use"]
    assert [it["kind"] for it in hgnn_dist.cache()["entries"]] == ["index"]
    assert hgnn_dist.match(target, [nx.cycle_graph(3)])[0]["count"] == 42
    del target
    assert pruned() == []


def test_the_holds_of_another_process_end_when_it_is_killed(root):
    store, week = generated(), 7 * 24 * 3600
    write(root / "scratch/tmpabcd1234/predictions.parquet", week)
    write(root / "text" / (24 * "a") / f"{32 * 'b'}.vectors")
    words = [sys.executable, "-c", HOLDER, store / "store.json"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        assert pruned() == 3 * ["it is in use"]
        holder.kill()
    assert pruned() == []


def test_a_draft_goes_only_once_its_writer_has(root):
    store, key = generated(), f"{16 * 'a'}-{16 * 'b'}-False"
    store.rename(store.with_name(f".{store.name}.0123abcd.partial"))
    write(cached("indexes", key).with_name(f".{key}-0123456789ab.0123abcd.partial") / "x.npy")
    with filelock.FileLock(f"{store}.lock"), filelock.FileLock(cached("locks", key)):
        assert pruned() == 2 * ["it is in use"]
    assert pruned() == []


def test_a_cache_that_the_first_release_wrote(root):
    with ZipFile(Path(__file__).parents[1] / "release/v1/files.zip") as files:
        files.extractall(root.parent, [it for it in files.namelist() if it.startswith("cache/")])
    before, (lock, _) = snapshot(root), root.glob("locks/*")
    index = write(root / "indexes" / lock.name / "embeddings.npy")
    write(root / "scratch/.match-abcd1234/0.parquet")
    write(root / "downloads/cora/ind.cora.x")
    assert Counter(pruned()) == {
        "its source was not noted, as in release 0.1": 5,
        "it was written within a day": 1,
        "it may not be possible to download it again": 1,
    }
    assert not index.exists()
    assert before.items() <= snapshot(root).items()


def test_a_damaged_note_or_manifest_keeps_its_store(trained, root):
    next(root.glob("origins/*/*.json")).write_text("[]")
    (generated() / "store.json").write_text("{")
    assert pruned() == 2 * ["what is noted of it cannot be read"]


def test_foreign_files_stay_and_no_link_is_followed(root, tmp_path, capsys):
    outside, (first, second, third) = tmp_path / "outside", map(generated, (50, 60, 70))
    write(outside / "indexes" / f"{16 * 'a'}-{16 * 'b'}-True-0.1.0/embeddings.npy")
    (root / "indexes").symlink_to(outside / "indexes")
    first.symlink_to(first.rename(outside / "store"))
    (second / "common/link").symlink_to(outside)
    write(third / "notes.txt")
    for name in ("mine.txt", "stores/mine/a", "scratch/tmpabcd1234/thesis.tex", "text/\udcff"):
        write(root / name, age=10**7)
    before = snapshot(tmp_path)
    assert len(pruned()) == 8
    assert run(["cache", "--prune"]) == 0
    assert "Freed 0.0 kB" in capsys.readouterr().out
    assert snapshot(tmp_path) == before
