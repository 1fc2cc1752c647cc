"""Answers say when the files that a run was trained on have changed."""

import re
import shlex
import shutil

import pytest

import hgnn_dist
from hgnn_dist.cli.commands import run as command
from tests.growing import before_and_new, frames, saved_as
from tests.samples import train

WHOLE = frames()
BEFORE, _ = before_and_new(WHOLE, 6)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("HGNN_DIST_CACHE", str(tmp_path / "cache"))
    train(
        tmp_path / "run", {"data.path": saved_as(tmp_path / "my graph", BEFORE), "train.epochs": 1}
    )
    return tmp_path / "run"


def notes(caplog):
    found = [it.getMessage() for it in caplog.records if "has changed" in it.getMessage()]
    caplog.clear()
    return found


def test_every_answer_says_so_and_what_it_says_to_type_works(run, caplog, monkeypatch):
    model = hgnn_dist.load(run)
    model.predict(["n1"])
    assert notes(caplog) == []
    saved_as(run.with_name("my graph"), WHOLE)
    for ask in (
        lambda: hgnn_dist.evaluate(run),
        lambda: hgnn_dist.embed(run, run.with_name("e.parquet")),
        lambda: model.embed(["n1"]),
        lambda: model.predict(["n1"]),
        lambda: hgnn_dist.predict(run),
    ):
        answer = ask()
        (note,) = notes(caplog)
        assert "for the graph as it was" in note
    assert len(answer) == 234
    key, training = re.search(r"add (.*)\. To train on it: hgnn-dist (.*)", note).groups()
    assert len(hgnn_dist.predict(run, dict([shlex.split(key)[0].split("=")]))) == 240
    monkeypatch.chdir(run.parent)
    assert command([*shlex.split(training), "train.epochs=1", "output.pictures=false"]) == 0
    assert len(hgnn_dist.predict("NEW")) == 240
    assert notes(caplog) == []


def test_without_the_store_every_answer_is_for_the_present_graph(run, caplog):
    saved_as(run.with_name("my graph"), WHOLE)
    shutil.rmtree(run.with_name("cache"))
    for _ in range(2):
        assert len(hgnn_dist.predict(run)) == 240
        (note,) = notes(caplog)
        assert "as it is now. To train on it" in note


def test_a_loaded_run_outlives_its_store(run):
    new = before_and_new(WHOLE, 6)[1]
    expected, model = hgnn_dist.load(run).predict(new=new, truth=True), hgnn_dist.load(run)
    shutil.rmtree(run.with_name("cache"))
    assert model.predict(new=new, truth=True) == expected


def test_files_that_are_written_again_unchanged_or_removed_get_no_note(run, caplog):
    model, folder = hgnn_dist.load(run), run.with_name("my graph")
    for change in (lambda: saved_as(folder, BEFORE), lambda: shutil.rmtree(folder)):
        change()
        hgnn_dist.predict(run), model.predict(["n1"])
        assert notes(caplog) == []
