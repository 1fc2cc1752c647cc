"""The files in launch/ and docker/, as far as a machine without Slurm or Docker can check them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from hgnn_dist.config import settings

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted({*ROOT.glob("launch/*.sh"), *ROOT.glob("launch/*.sbatch")})
DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


def launch(script, *words, folder, **environment):
    """Run a script with the real programs. Returns how it ended, and the words of its `exec`."""
    path = f"{Path(sys.executable).parent}:{folder}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-x", ROOT / "launch" / script, *words],
        cwd=folder,
        env={**os.environ, "PATH": path, **environment},
        capture_output=True,
        text=True,
    )
    return done, shlex.split(re.search(r"^\+ exec (.*)", done.stderr, re.MULTILINE)[1])


def test_the_scripts_are_executable():
    assert [os.access(script, os.X_OK) for script in SCRIPTS] == [True] * 4


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    done = subprocess.run(["shellcheck", *SCRIPTS], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("config", [[], ["my config.yaml"]])
@pytest.mark.parametrize("script", ["single_node.sh", "ray_job.sh"])
def test_all_gpus_are_the_default_and_the_users_settings_win(tmp_path, script, config):
    (tmp_path / "my config.yaml").write_text("model.dim: 4")
    given = ["cluster.workers=0", "output.dir=/a b"]
    done, words = launch(script, *config, *given, folder=tmp_path, SUBMIT_OPTIONS="--detach")
    assert words[words.index("train") + 1 :] == [*config, "cluster.workers=all", *given]
    assert ("--detach" in words) == (script == "ray_job.sh")
    assert done.returncode == 2
    assert "error: cluster.workers=0" in done.stderr


def test_torchrun_starts_the_command(tmp_path):
    done, _ = launch("torchrun.sh", "--help", folder=tmp_path, WORKERS="1")
    assert done.returncode == 0, done.stderr
    assert "usage: hgnn-dist train" in done.stdout


def test_a_slurm_job_has_a_run_of_its_own_that_it_resumes(tmp_path):
    (tmp_path / "srun").symlink_to(shutil.which("true"))  # so that a real Slurm gets no job
    slurm = {"JOB_ID": "1234567", "JOB_NUM_NODES": "3", "CPUS_PER_TASK": "8"}
    given = {f"SLURM_{name}": value for name, value in slurm.items()}
    _, words = launch(
        "slurm.sbatch", "a.yaml", "k=v", folder=tmp_path, SLURMD_NODENAME="n", **given
    )
    from torch.distributed.run import parse_args

    torchrun = parse_args(words[words.index("torchrun") + 1 :])
    assert (torchrun.nnodes, torchrun.nproc_per_node) == ("3", "gpu")
    assert (torchrun.rdzv_endpoint, torchrun.training_script) == ("n:24567", "hgnn_dist")
    resumed = ["train.resume=true", "output.dir=runs/slurm-1234567"]
    assert torchrun.training_script_args == ["train", "a.yaml", *resumed, "k=v"]


def test_the_rayjob_runs_a_valid_command_on_shared_storage_with_a_token():
    job = yaml.safe_load((ROOT / "launch/rayjob.yaml").read_text())["spec"]
    _, _, config, *words = job["entrypoint"].split()
    given = settings.read_overrides(dict(word.split("=") for word in words))
    assert given.pop("cluster.workers").value == "all"
    run = settings.build(settings.read_file(ROOT / config) | given)
    assert run.train.resume
    cluster = job["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert f"\nray=={cluster['rayVersion']};" in (ROOT / "constraints.txt").read_text()
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        [container] = pod["containers"]
        [mount] = container["volumeMounts"]
        env = {entry["name"]: entry["value"] for entry in container["env"]}
        assert pod["securityContext"]["runAsNonRoot"]
        assert Path(run.output.dir).is_relative_to(mount["mountPath"])
        assert Path(env["HGNN_DIST_CACHE"]).is_relative_to(mount["mountPath"])


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_an_image_does_not_run_as_root(target):
    [stage] = [text for text in DOCKERFILE.split("\nFROM ") if text.startswith(f"base AS {target}")]
    assert re.findall(r"^USER (\d+)", stage, re.MULTILINE)[-1:] == ["1000"]


def test_the_cuda_image_finds_the_driver_where_gke_mounts_it():
    [stage] = [text for text in DOCKERFILE.split("\nFROM ") if text.startswith("base AS cuda")]
    folders = re.search(r"^ENV LD_LIBRARY_PATH=(\S+)", stage, re.MULTILINE)[1]
    assert "/usr/local/nvidia/lib64" in folders.split(":")


def test_the_build_context_is_exactly_what_the_images_copy():
    copies = re.findall(r"^COPY (?:--\S+ )?(.*) \S+$", DOCKERFILE, re.MULTILINE)
    copied = set(" ".join(copies).split())
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    assert {rule[1:] for rule in rules if rule.startswith("!")} == copied
    assert all((ROOT / name).exists() for name in copied)


def test_compose_publishes_on_loopback_only_and_holds_no_token():
    services = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    on_gpus = yaml.safe_load((ROOT / "docker/compose.cuda.yaml").read_text())["services"]
    everything = [*services.values(), *on_gpus.values()]
    ports = {port for service in everything for port in service.get("ports", ())}
    assert ports == {"127.0.0.1:8265:8265", "127.0.0.1:6006:6006"}
    assert not any({"user", "network_mode", "privileged"} & set(each) for each in everything)
    for name in ("head", "worker"):
        assert services[name]["environment"]["RAY_AUTH_MODE"] == "token"
        assert services[name]["environment"]["RAY_AUTH_TOKEN"].startswith("${RAY_AUTH_TOKEN:?")


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_compose_accepts_the_files_but_not_without_a_token(target):
    files = ["compose.yaml", *["compose.cuda.yaml"] * (target == "cuda")]
    command = ["docker-compose", *(f"--file={ROOT}/docker/{file}" for file in files), "config"]

    def config(token):
        env = {**os.environ, "RAY_AUTH_TOKEN": token}
        return subprocess.run([*command, "--format=json"], env=env, capture_output=True, text=True)

    assert "RAY_AUTH_TOKEN is missing" in config("").stderr
    build = json.loads(config("secret").stdout)["services"]["worker"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    assert build["target"] == target
