"""`doctor`, on this machine and on gloo ranks, of which one may be set up as another host."""

import os
import re
import subprocess
import sys
from contextlib import nullcontext
from functools import partial

import pytest
import torch

import hgnn_dist
from hgnn_dist import InputError, launch
from hgnn_dist.cli.commands import run
from hgnn_dist.datasets.source import Source
from hgnn_dist.distributed.group import Group
from hgnn_dist.launch import doctor_host, doctor_workers
from tests.samples import slow, train

CPU = {"cluster.device": "cpu"}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))


def on_a_rank(group, work, difference):
    messages = []
    with pytest.MonkeyPatch.context() as patch:
        if difference and group.rank == 1:
            work = difference(patch, work) or work
        work(group, messages.append)
    return messages


@pytest.fixture(scope="module")
def ranks(ranks):
    ranks(2, bool)  # before a test changes the folder and the cache, which they would keep
    return ranks


@pytest.fixture
def cluster(ranks, monkeypatch):
    """`cluster(difference)` has the API use two gloo ranks, and applies that to the second."""

    class Ranks:
        count, restartable = 2, False

        def __init__(self, difference):
            self.difference = difference

        def run(self, work, on_message, graceful_stop=False):
            for message in ranks(2, on_a_rank, work, self.difference)[0]:
                on_message(message)

    def use(difference=None):
        monkeypatch.setattr(launch, "connect", lambda _: nullcontext(Ranks(difference)))

    return use


def unmounted(name, patch, work):
    """The folder of this name is there, but without the files that the driver has put in it."""
    expected, shared, thorough = work.args
    shared = [it._replace(file=it.file / "absent") if name in it.key else it for it in shared]
    return partial(work.func, expected, shared, thorough)


def older(package, patch, work):
    versions = doctor_host.versions() | {package: "0.0.1"}
    patch.setattr(doctor_host, "versions", lambda: versions)


def without_a_gpu(patch, work):
    return lambda group, send: work(Group(1, 2, torch.device("cuda:99")), send)


def wrong_sums(patch, work):
    reduce = Group.all_reduce_max
    patch.setattr(Group, "all_reduce_max", lambda self, it: (reduce(self, it), it[-1].zero_()))


def faults(status="failed", **keys):
    result = hgnn_dist.doctor(None, CPU | keys)
    assert all(bool(it["remedy"]) == (it["status"] != "ok") for it in result["findings"])
    assert result["ok"] == all(it["status"] != "failed" for it in result["findings"])
    found = [it for it in result["findings"] if it["status"] == status]
    return [f"{it['check']}: {it['detail']} {it['remedy']}" for it in found]


def test_a_sound_machine_passes_and_nothing_is_left(tmp_path, capsys):
    assert run(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert f"torch {torch.__version__.partition('+')[0]}" in printed
    assert printed.endswith("A run can start.\n")
    assert list(tmp_path.iterdir()) == []


def test_every_fault_of_a_machine_is_named_at_once(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HGNN_DIST_CACHE", "file/cache")
    keys = {"output.dir": "file/run", "data.path": "absent.csv", "cluster.workers": 9999}
    data, cache, output, workers = faults(**keys)
    assert "absent.csv: no such file" in data
    assert "file is not a folder Set HGNN_DIST_CACHE" in cache
    assert "file is not a folder Set output.dir" in output
    assert "enough for at most" in workers
    assert run(["doctor"]) == 1
    assert "cannot start. See above under: cache." in capsys.readouterr().err


@pytest.mark.parametrize("word", ["cluster.worker=2", "train.lr=-1", "absent.yaml"])
def test_a_wrong_setting_is_refused_as_by_train(word):
    assert run(["doctor", word]) == 2


def test_a_broken_torch_is_reported(tmp_path):
    (tmp_path / "torch.py").write_text("raise OSError('libtorch.so is missing')")
    done = subprocess.run([sys.executable, "-m", "hgnn_dist", "doctor"], capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (1, False)
    assert re.match(rb"FAILED +versions +torch .*libtorch.so is missing\n +Install", done.stdout)


def test_two_workers_pass_and_time_their_collectives(cluster, tmp_path):
    cluster()
    passed = "\n".join(faults("ok") + faults("warning"))
    assert faults() == []
    assert len(re.findall(r"all-(reduce|to-all): [\d.]+ ms .* [\d,]+ MB/s", passed)) == 2
    assert passed.count("storage: the workers write to") == 2
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("difference", "status", "expected"),
    [
        (partial(unmounted, "CACHE"), "failed", r"see .*cache/stores \(worker 1 on .* Put HGNN"),
        (partial(unmounted, "output"), "failed", r"see .*runs \(worker 1 on .* Put output.dir"),
        (partial(older, "hgnn-dist"), "failed", r"hgnn-dist is 0.0.1, but .*\(worker 1"),
        (partial(older, "numba"), "warning", r"numba is 0.0.1, but .*\(worker 1"),
        (without_a_gpu, "failed", r"cuda:99 cannot be used: .*\(worker 1"),
        (wrong_sums, "failed", "all-reduce: a worker received wrong values"),
    ],
)
def test_one_host_that_differs_is_named(cluster, difference, status, expected):
    cluster(difference)
    assert sum(bool(re.search(expected, it)) for it in faults(status)) == 1


def slow_link(group):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(doctor_workers, "LONG", 0)
        patch.setattr(doctor_workers, "SLOW_LINK", 1e15)
        return [(it.status, it.detail[-8:]) for it in doctor_workers._collectives(group)]


def test_a_slow_link_is_warned_of_and_not_loaded_further(ranks):
    assert ranks(2, slow_link) == 2 * [2 * [("warning", "0.064 MB")]]


@pytest.mark.parametrize("difference", [partial(unmounted, "CACHE"), partial(older, "hgnn-dist")])
def test_a_run_is_refused_before_its_data_is_read(cluster, difference, tmp_path, monkeypatch):
    cluster(difference)
    monkeypatch.setattr(Source, "__init__", lambda *_: pytest.fail("the source was opened"))
    with pytest.raises(InputError, match=r"\(worker 1 on"):
        train(tmp_path / "run")
    assert [it.name for it in tmp_path.rglob("*")] == ["cache", "stores"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_cache_that_cannot_be_written_is_refused_before_the_data_is_read(tmp_path, monkeypatch):
    (tmp_path / "cache/stores").mkdir(parents=True)
    (tmp_path / "cache/stores").chmod(0o555)
    monkeypatch.setattr(Source, "__init__", lambda *_: pytest.fail("the source was opened"))
    with pytest.raises(InputError, match=r"cannot be used: .* Set HGNN_DIST_CACHE"):
        train(tmp_path / "run")


def test_a_named_store_needs_no_cache(cluster, tmp_path, monkeypatch):
    hgnn_dist.partition("sir", 2, "store", {"data.sir.nodes": 100})
    monkeypatch.setenv("HGNN_DIST_CACHE", os.devnull)
    cluster()
    assert faults(**{"data.path": "store"}) == []
    cluster(partial(unmounted, "store"))
    assert ["store.json (worker 1" in it for it in faults(**{"data.path": "store"})] == [True]


@slow
def test_doctor_on_a_local_ray():
    words = [sys.executable, "-m", "hgnn_dist", "doctor", "cluster.workers=2", "cluster.device=cpu"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "all-reduce" in done.stdout
