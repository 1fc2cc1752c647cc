"""`hgnn-dist submit`, on one real Ray head. No job here starts Ray Train workers."""

import json
import os
import re
import secrets
import shutil
import signal
import sys
import threading
import time
import urllib.request
from pathlib import Path

import pytest
from ray._raylet import AuthenticationTokenLoader
from ray.job_submission import JobSubmissionClient

import hgnn_dist
from hgnn_dist.cli.commands import run
from hgnn_dist.config import registry
from hgnn_dist.launch import jobs
from tests.launch.ray_head import free_ports, running_head

pytestmark = pytest.mark.filterwarnings("ignore:ssl=None is deprecated")  # in Ray's own client

PLUGINS = Path(__file__).parents[1] / "plugins"

# Stands in for the package where a job's own behaviour is the subject: it starts in no time.
PROBE = """
import importlib.util, json, os, signal, sys, time
def save(*_):
    time.sleep(3.5)  # longer than Ray waits by default
    sys.exit(print("saved"))
signal.signal(signal.SIGTERM, save)
if name := os.environ.get("FIND"):
    print("found", importlib.util.find_spec(name).origin)
assert "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES" in os.environ  # see `is_unplaced_job`
files = [os.path.join(at, name) for at, _, names in os.walk(".") for name in names]
print(json.dumps({"words": sys.argv[1:], "files": sorted(files), "note": os.environ.get("NOTE")}))
time.sleep(int(os.environ.get("SLEEP", 0)))
sys.exit(int(os.environ.get("STATUS", 0)))
"""


@pytest.fixture(scope="module")
def head():
    token, (port, dashboard, agent) = secrets.token_hex(16), free_ports(3)
    ports = f"--port {port} --dashboard-port {dashboard} --dashboard-agent-listen-port {agent}"
    with running_head(f"--num-cpus 1 {ports}", {"RAY_AUTH_TOKEN": token, "PYTHONPATH": ""}):
        yield f"http://127.0.0.1:{dashboard}", token


@pytest.fixture
def submit(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder. Its default address has nobody listening."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RAY_API_SERVER_ADDRESS", f"http://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "not-the-token")
    monkeypatch.setattr(registry, "_plugin_modules", set())

    def call(*words):
        AuthenticationTokenLoader.instance().reset_cache()  # Ray reads it once in a process
        return run(["submit", *map(str, words)]), *capsys.readouterr()

    yield call
    AuthenticationTokenLoader.instance().reset_cache()


@pytest.fixture(scope="module")
def training(head, tmp_path_factory):
    """A real run, started early so that it goes on while the other tests wait for their jobs."""
    config = tmp_path_factory.mktemp("training") / "my config.yaml"
    model = "{name: 'my_package:MyEncoder', dim: 4, kernels: reference}"
    config.write_text(f"data.sir.nodes: 200\nmodel: {model}\ntrain.epochs: 9")
    folder = config.with_name("it's a $RUN; really")
    command = ["train", config, "train.epochs=2", f"output.dir={folder}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_TOKEN", head[1])
        patch.syspath_prepend(PLUGINS)
        patch.setattr(registry, "_plugin_modules", set())
        AuthenticationTokenLoader.instance().reset_cache()
        return hgnn_dist.submit(command, address=head[0], install=False), folder


@pytest.fixture
def address(head, training, submit, monkeypatch):
    monkeypatch.setenv("RAY_API_SERVER_ADDRESS", head[0])
    monkeypatch.setenv("RAY_AUTH_TOKEN", head[1])
    return head[0]


@pytest.fixture
def probe(tmp_path, monkeypatch):
    """Puts the probe where an installed package would be: in a git-ignored .venv."""
    package = tmp_path / ".venv/site-packages/hgnn_dist"
    package.mkdir(parents=True)
    (package / "__init__.py").touch()
    (package / "__main__.py").write_text(PROBE)
    for folder in (tmp_path, tmp_path / ".venv", package):
        (folder / ".gitignore").write_text("*")
    monkeypatch.setattr(jobs, "PACKAGE", package)


def test_words_files_and_variables_arrive_and_the_status_returns(
    submit, address, probe, tmp_path, monkeypatch
):
    (tmp_path / "venv/cuda").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "venv")
    for name in ("../far.csv", "near.csv", "unnamed.csv"):
        Path(name).write_text("0,1")
    monkeypatch.setenv("NOTE", "a 'b' = c")
    words = ["match", "/a b/$HOME/*;'\"", "near.csv", "../far.csv", "--device", "cuda"]
    options = ["--no-install", "--env", "NOTE", "--env", "STATUS=2", "--"]
    status, out, err = submit(*options, *words)
    assert status == 2, out + err
    assert err.endswith("ended with status 2.\n")
    assert json.loads(out.splitlines()[-1]) == {
        "words": [word.replace("../", "sent-1/") for word in words],
        "files": ["./near.csv", "./sent-1/far.csv"],
        "note": "a 'b' = c",
    }


def test_a_package_that_a_sweep_compares_is_sent(submit, address, probe, tmp_path, monkeypatch):
    shutil.copytree(PLUGINS, "lab_models")
    for name, text in {"__init__.py": "", ".gitignore": "*"}.items():
        Path("lab_models", name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    words = "sweep --out /sweep --seeds 2 --compare model.name=gcn,lab_models.my_package:MyEncoder"
    status, out, err = submit("--no-install", "--env=FIND=lab_models.my_package", *words.split())
    assert status == 0, out + err
    assert re.search(r"found .*/py_modules_files/.*/lab_models/my_package.py", out)
    sent = ["sweep", "--out=/sweep", f"--compare={words.split()[-1]}", "--seeds=2"]
    assert json.loads(out.splitlines()[-1])["words"] == sent


def test_ctrl_c_leaves_a_job_going_and_stop_gives_it_time_to_save(submit, address, probe):
    options = ["--no-install", "--detach", "--env", "SLEEP=600"]
    status, out, _ = submit(*options, "train", "output.dir=s3://bucket/run")
    job, client = out.strip(), JobSubmissionClient(address)
    assert status == 0
    deadline = time.monotonic() + 120
    while '"words"' not in client.get_job_logs(job):
        assert time.monotonic() < deadline
        time.sleep(0.2)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    ctrl_c = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    ctrl_c.start()
    try:
        status, _, err = submit("--attach", job)
    finally:
        ctrl_c.cancel()
        signal.signal(signal.SIGINT, before)
    assert status == 1
    assert f"hgnn-dist submit --stop {job}" in err
    assert client.get_job_status(job) == "RUNNING"

    assert submit("--stop", job) == (0, "", f"Job {job} has stopped\n")
    status, out, err = submit("--attach", job)
    assert (status, err) == (1, f"hgnn-dist: error: job {job} was stopped.\n")
    assert out.count('"words"') == 1
    assert out.endswith("saved\n")
    assert submit("--stop", job) == (0, "", f"Job {job} had ended already\n")


def test_a_job_trains_with_the_config_code_and_model_that_were_sent(submit, address, training):
    job, folder = training
    status, out, err = submit("--attach", job)
    assert status == 0, out + err
    assert "sir: 200 nodes" in out
    assert len(json.loads((folder / "metrics.json").read_text())["train_loss"]) == 2


def test_the_compose_files_health_check_passes_without_a_token(head):
    compose = (Path(__file__).parents[2] / "docker/compose.yaml").read_text()
    with urllib.request.urlopen(head[0] + re.search(r":8265(/\S+)", compose)[1]) as answer:
        assert answer.status == 200


def test_a_cluster_whose_ray_is_out_of_range_is_told_the_range(submit, address, monkeypatch):
    monkeypatch.setattr("hgnn_dist.launch.versions.RAY_RANGE", "<2")
    status, _, err = submit("inspect", "sir")
    assert status == 2
    assert f"has Ray {sys.modules['ray'].__version__}, but hgnn-dist needs ray<2" in err


def test_the_requirements_to_install_are_those_needed_to_run():
    names = "\n".join(jobs._requirements())
    assert "dgl==2.1.0" in names
    assert "pytest" not in names


@pytest.mark.parametrize("option", ["--attach", "--stop"])
@pytest.mark.parametrize("job", ["raysubmit_none", "", ".", "a/b?c"])
def test_an_unknown_job_is_refused(submit, address, option, job):
    status, _, err = submit(option, job)
    assert status == 2
    assert f"has no job {job!r}" in err


def test_the_address_option_wins_and_the_token_is_checked(submit, head, monkeypatch):
    status, _, err = submit("--address", head[0], "--stop", "job")
    assert status == 2
    assert f"the Ray cluster at {head[0]} refused the token" in err
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.delenv("RAY_AUTH_TOKEN_PATH", raising=False)
    status, _, err = submit("--address", head[0], "--stop", "job")
    assert status == 2
    assert "no token for the Ray cluster" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give a command to submit"),
        ("train output.dir=/run", "no Ray dashboard answers at http://127.0.0.1:"),
        ("train output.dir=/run train.resume=true model.name=monotone", "no Ray dashboard"),
        ("--address 127.0.0.1:6379 train output.dir=/run", "not the URL of a Ray dashboard"),
        ("train", "output.dir is not set"),
        ("train output.dir=runs/a", "output.dir=runs/a is relative"),
        ("train relative.yaml", "output.dir=runs/b is relative"),
        ("train absent.yaml output.dir=/run", "absent.yaml: cannot read"),
        ("train /dev/null output.dir=/run", "only a regular file"),
        ("train output.dir=/run train.epoch=3", "Did you mean train.epochs?"),
        ("train output.dir=/run train.resume=true train.lr=fast", "train.lr=fast"),
        ("train output.dir=/run model.name=monotone", "is not a model for task"),
        ("train output.dir=/run oops", "'oops' is not key=value"),
        ("train output.dir=/run data.path=graph", "graph is on this machine"),
        ("match graph /query", "graph is on this machine"),
        ("match /target big.csv", "big.csv: at most 100 MB"),
        ("match /target /query --out m.parquet", "--out=m.parquet is relative"),
        ("partition sir --parts 2 --out=store", "--out=store is relative"),
        ("train output.dir=/run model.name=gat model.heads=4", "no Ray dashboard"),
        ("train output.dir=/run train.resume=true model.dimm=3", "Did you mean model.dim"),
        ("train output.dir=/run train.resume=true model.heads=0", "model.heads=0: input"),
        ("train output.dir=/run train.resume=true model.heads=4", "no Ray dashboard"),
        ("sweep relative.yaml --json --out /sweep --grid train.lr=1,2", "no Ray dashboard"),
        ("sweep --out runs/c", "--out=runs/c is relative"),
        ("sweep --out /sweep train.epoch=3", "Did you mean train.epochs?"),
        ("sweep --out /sweep --grid train.lr=1,fast", "train.lr=fast"),
        ("sweep --out /sweep --compare data.path=sir,graph", "graph is on this machine"),
        ("--env NO_SUCH_VARIABLE train", "that variable is not set here"),
        ("--env =1 train", "not a variable's name"),
        ("--stop job train", "and nothing else"),
        ("submit train", "cannot be submitted"),
    ],
)
def test_a_mistake_gets_one_message_and_no_job(submit, line, message):
    Path("relative.yaml").write_text("output.dir: runs/b")
    for folder in ("graph", "sir"):
        Path(folder).mkdir()
    with Path("big.csv").open("wb") as file:
        file.truncate(10**8 + 1)
    status, out, err = submit(*line.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_mistyped_option_of_the_command_is_refused_here(submit, capsys):
    with pytest.raises(SystemExit, match="2"):
        submit("match", "/target", "/query", "--inducted")
    assert "unrecognized arguments: --inducted" in capsys.readouterr().err


def test_the_function_takes_words_and_not_a_line():
    with pytest.raises(hgnn_dist.InputError, match="list of words"):
        hgnn_dist.submit("train output.dir=/run")
