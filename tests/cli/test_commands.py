import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import filelock
import pytest

from hgnn_dist.cli.commands import run
from tests.samples import snapshot

ROOT = Path(__file__).parents[2]
QUICK = ["data.sir.nodes=300", "train.epochs=2", "model.dim=4", "output.pictures=false"]


def test_help_imports_no_heavy_package():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hgnn_dist", "train", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "key=value" in done.stdout
    assert "argparse" in imported
    assert not imported & {"torch", "numpy", "ray", "pydantic"}


def test_the_summary_goes_to_stdout_and_the_last_override_wins(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text("train:\n  epochs: 7\n  batch_size: 90\n")
    assert run(["train", "c.yaml", *QUICK, "train.epochs=3"]) == 0
    out, err = capsys.readouterr()
    (folder,) = tmp_path.glob("runs/*")
    metrics = json.loads((folder / "metrics.json").read_text())
    assert (metrics["epochs"], metrics["steps"]) == (3, 6)
    assert str(folder) in out.splitlines()[0]
    (test,) = (line for line in out.splitlines() if line.startswith("test "))
    assert f"f1 {metrics['test']['f1']:.4f}" in test
    assert "step 6 of 6" in err

    assert run(["train", str(folder / "config.yaml"), "output.dir=again"]) == 0
    assert json.loads(Path("again/metrics.json").read_text())["train_loss"] == metrics["train_loss"]


def test_partition_takes_settings_after_its_options(tmp_path, capsys):
    assert run(["partition", "sir", "--parts", "2", "--out", str(tmp_path), QUICK[0]]) == 0
    assert "num_nodes       300" in capsys.readouterr().out


EDGES = "src,dst\na,b\nb,c\n"


@pytest.mark.parametrize(
    ("files", "words", "message"),
    [
        ({}, ["data.path=absent"], "absent: no such file"),
        ({}, ["absent.yaml"], "absent.yaml: cannot read"),
        ({}, ["train.epoch=3"], "unknown key train.epoch"),
        ({}, ["sampler.fanouts=[10,", "10]"], "'10]' is not key=value"),
        ({}, ["cluster.workers=5000", "cluster.device=cpu"], "cluster.workers=5000, but this"),
        ({}, ["cluster.workers=999", "cluster.device=cuda"], "needs 999 GPU(s), but this machine"),
        ({}, ["train.resume=true", "output.dir="], "needs output.dir"),
        ({"g/edges.csv": EDGES, "g/nodes.csv": "id,features\na,1\nb,nan\nc,2\n"}, [], "nodes.csv"),
        ({"g/edges.csv": EDGES, "g/nodes.csv": "id\na\nb\n"}, ["cluster.workers=2"], "'c'"),
        ({"g/edges.csv": "src,dst\n"}, [], "g: the graph is empty"),
        ({"run/thesis.tex": "precious"}, QUICK, "is neither empty nor a run"),
        ({"run": "precious"}, QUICK, "is neither empty nor a run"),
        (
            {"file": ""},
            [*QUICK, "data.path=sir", "output.dir=file/run"],
            "file is not a folder",
        ),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(
    tmp_path, capsys, monkeypatch, files, words, message
):
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    before = snapshot(tmp_path), set(tmp_path.iterdir())
    usual = [] if words == ["absent.yaml"] else ["data.path=g", "output.dir=run"]
    assert run(["train", *usual, *words]) == 2
    out, err = capsys.readouterr()
    (line,) = [line for line in err.splitlines() if not line.startswith("Partitioned")]
    assert (out, line[:18]) == ("", "hgnn-dist: error: ")
    assert message in line
    assert (snapshot(tmp_path), set(tmp_path.iterdir())) == before


def test_an_existing_or_busy_run_is_left_alone(tmp_path, capsys):
    words = ["train", *QUICK, f"output.dir={tmp_path}"]
    assert run(words) == 0
    before = snapshot(tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "hgnn_dist", *words], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "holds a run already. Set train.resume=true" in done.stderr
    assert snapshot(tmp_path) == before
    with filelock.FileLock(tmp_path / ".lock"):
        assert run([*words, "train.resume=true"]) == 2
    assert "in use by a run that is still going" in capsys.readouterr().err


@pytest.mark.parametrize("version", [(3, 9, 18), (3, 13, 0)])
def test_an_unsupported_python_is_told_what_to_do(version):
    code = f"import sys; from hgnn_dist.cli import main; sys.version_info = {version}; main()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 2
    assert "needs Python 3.10 to 3.12" in done.stderr
    assert "PYTHON=python3.11" in done.stderr


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_make_names_a_missing_python(tmp_path):
    command = ["make", "install", "PYTHON=no-such-python", f"VENV={tmp_path}/venv"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "no-such-python was not found" in done.stderr
    assert not (tmp_path / "venv").exists()


def test_a_label_that_the_locale_cannot_show_is_escaped(tmp_path):
    (tmp_path / "edges.csv").write_text(EDGES)
    (tmp_path / "nodes.csv").write_text("id,label\na,Zoë\nb,Zoë\nc,Ann\n", encoding="utf-8")
    command = [sys.executable, "-m", "hgnn_dist", "inspect", tmp_path]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"Zo\\xeb" in done.stdout) == (0, True)


def test_the_summary_of_a_task_without_gradient_steps_has_no_epochs(monkeypatch, capsys):
    result = {"run_dir": "run", "epochs": 0, "best_epoch": 0, "epoch_seconds": [], "curvatures": []}
    result |= {"workers": 1, "device": "cpu", "replica_max_diff": 0.0, "test": {"map": 1.0}}
    result |= {"restarts": 0, "skipped_steps": 0}
    monkeypatch.setattr("hgnn_dist.api.train", lambda *arguments: result)
    assert run(["train"]) == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert names == ["run", "workers", "test"]
