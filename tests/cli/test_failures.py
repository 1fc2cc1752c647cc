"""What the command says when a write fails, memory runs out, or stderr is a log."""

import os
import re
import resource
from contextlib import contextmanager

import psutil
import pytest
import torch

from hgnn_dist import TrainingError
from hgnn_dist.cli.commands import run
from hgnn_dist.distributed.progress import Progress
from hgnn_dist.training.memory import naming_keys
from hgnn_dist.training.progress import ProgressBar
from tests.samples import config_of, train

TINY = ["data.sir.nodes=600", "output.pictures=false", "cluster.device=cpu"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return train(tmp_path_factory.mktemp("failures") / "run")["run_dir"]


@contextmanager
def limited(kind, limit):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def failure(capsys, *words):
    """Return a command's status and its last line."""
    return run(list(map(str, words))), capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("name", ["curves.png", "points.parquet", "store"])
def test_a_write_that_fails_names_the_users_file(trained, tmp_path, capsys, name):
    words = {
        "curves.png": ["plot", trained, "curves"],
        "points.parquet": ["embed", trained],
        "store": ["partition", "sir", "data.sir.nodes=3000", "--parts", 1],
    }[name]
    assert run([*map(str, words), "--out", str(tmp_path / f"whole-{name}")]) == 0
    with limited(resource.RLIMIT_FSIZE, 20_000):
        status, line = failure(capsys, *words, "--out", tmp_path / name)
    assert (status, line.split(": ")[2]) == (1, str(tmp_path / name))
    assert os.listdir(tmp_path) == [f"whole-{name}"]  # noqa: PTH208


@pytest.mark.parametrize("fault", ["not a folder", "read-only"])
def test_a_place_that_cannot_be_written_is_refused_before_the_work(
    trained, tmp_path, capsys, fault
):
    place, broken = tmp_path / "place", tmp_path / "edges.csv"
    place.touch() if fault == "not a folder" else place.mkdir(0o555)
    if place.is_dir() and os.access(place, os.W_OK):
        pytest.skip("this user may write anywhere")
    broken.write_text("src,dst\n1\n")  # the work would begin with an error about this
    for name, words in {
        "a/b.png": ["plot", trained, f"data.path={broken}", "--out", "{}"],
        "b.html": ["plot", trained, f"data.path={broken}", "--html", "{}"],
        "store": ["partition", broken, "--parts=1", "--out", "{}"],
        "run": ["train", f"data.path={broken}", "output.dir={}"],
    }.items():
        message = f"hgnn-dist: error: {place / name} cannot be created: {place} is {fault}."
        assert failure(capsys, *(str(it).format(place / name) for it in words)) == (2, message)


def test_a_name_of_the_greatest_length_is_written(trained, tmp_path):
    assert run(["predict", trained, "--out", str(tmp_path / ("x" * 251 + ".csv"))]) == 0


def test_a_model_that_cannot_fit_is_refused_before_a_run_is_written(trained, tmp_path, capsys):
    huge = "model.dim=4096", "model.layers=32", "model.residual=true", f"output.dir={tmp_path}/run"
    with limited(resource.RLIMIT_AS, psutil.Process().memory_info().vms + 2**30):
        status, line = failure(capsys, "train", *TINY, *huge)
    assert status == 2
    assert line.endswith("Lower model.dim=4096 or model.layers=32.")
    assert not (tmp_path / "run").exists()


def test_an_allocation_that_fails_names_the_keys():
    config = config_of({"sampler.fanouts": [5, 7]})
    keys = r"model.dim=64, model.layers=2, train.batch_size=1024, sampler.fanouts=\[5,7\]\.$"
    for device in ["cpu", *["cuda"] * torch.cuda.is_available()]:
        with pytest.raises(TrainingError, match=keys), naming_keys(config):
            torch.empty(2**58, device=device)
    with pytest.raises(TrainingError, match=r"^the GPU ran out"), naming_keys(config):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    with pytest.raises(RuntimeError, match="size"), naming_keys(config):
        torch.ones(2) + torch.ones(3)


def test_a_log_gets_a_line_for_each_epoch(tmp_path, capsys):
    assert run(["train", *TINY, "train.epochs=3", f"output.dir={tmp_path}"]) == 0
    log = capsys.readouterr().err
    assert "\r" not in log
    lines = re.findall(r"^epoch (\d): step \d+ of 12, loss [\d.]+, val \w+ [\d.]+, ", log, re.M)
    assert lines == ["1", "2", "3"]


def test_a_terminal_gets_a_bar(monkeypatch):
    screen, terminal = os.openpty()
    with os.fdopen(terminal, "w") as stderr, os.fdopen(screen, "rb", 0) as shown:
        monkeypatch.setattr("sys.stderr", stderr)
        (bar := ProgressBar(True))(Progress(1, 4, "epoch 1", {"loss": 0.5}))
        bar.close()
        monkeypatch.undo()
        assert shown.read(1000).startswith(b"\r")
