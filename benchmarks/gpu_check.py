"""Run all that needs a GPU, in under ten minutes, and print what passed and the speed beside GAT.

It exits with 1 if a part failed or ran out of time, or if there is no GPU.
"""

import argparse
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from report import say, table

ROOT = Path(__file__).parents[1]
LIMIT = 570  # seconds for all parts
TORCHRUN = ["-m", "torch.distributed.run", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]


class Part(NamedTuple):
    """Arguments of Python, and the `seconds` that the parts before it must leave for it."""

    name: str
    words: list[str]
    seconds: int


def parts_for(device: str, gpus: int, ray: bool, scratch: str) -> list[Part]:
    keys = [f"cluster.device={device}", f"output.dir={scratch}/run"]
    doctor = ["-m", "hgnn_dist", "doctor", *keys]
    parts = [Part("One device, and Triton's kernels", doctor, 45)]
    if gpus > 1:
        ranks = [*TORCHRUN, "--local-addr=127.0.0.1", f"--nproc-per-node={gpus}"]
        train = [*ranks, "-m", "hgnn_dist", "train", *keys, "data.sir.nodes=5000", "train.epochs=2"]
        parts.append(Part(f"Collectives among {gpus} workers", ranks + doctor, 30))
        parts.append(Part(f"Training on {gpus} workers, by torchrun", train, 60))
        if ray:
            parts.append(Part("The same workers on Ray", [*doctor, f"cluster.workers={gpus}"], 45))
    # Only the files that name CUDA are collected, since importing all others takes long.
    files = [it for it in sorted(ROOT.glob("tests/**/test_*.py")) if "cuda" in it.read_text()]
    files = [it for it in files if it.parent.name not in ("devices", None if ray else "launch")]
    processes = min(8, len(os.sched_getaffinity(0)))
    tests = ["-m", "pytest", "-q", "--tb=short", "-p", "tests.devices.selection", f"-n{processes}"]
    tests += ["tests/devices", *map(str, files), *["--collect-only", "-q"] * (device == "cpu")]
    speed = ["benchmarks/bench.py", "gat", f"--device={device}", *["--quick"] * (device == "cpu")]
    return [*parts, Part("The tests that need a GPU", tests, 240), Part("Speed", speed, 120)]


def outcome_of(part: Part, seconds: float, environment: dict[str, str]) -> str:
    with subprocess.Popen([sys.executable, *part.words], cwd=ROOT, env=environment) as process:
        try:
            return "FAILED" if process.wait(seconds) else "passed"
        except subprocess.TimeoutExpired:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.Error):
                    each.kill()
            return "OUT OF TIME"


def run(parts: list[Part], limit: float, environment: dict[str, str]) -> bool:
    """Run each part, whatever became of those before it, and print a table of the outcomes."""
    deadline, rows = time.monotonic() + limit, []
    for at, part in enumerate(parts):
        say(f"\n# {part.name}")
        start, reserved = time.monotonic(), sum(it.seconds for it in parts[at + 1 :])
        outcome = outcome_of(part, deadline - start - reserved, environment)
        rows.append([part.name, outcome, f"{time.monotonic() - start:.0f}"])
    say("\n# Summary")
    table(["Part", "Outcome", "Seconds"], rows)
    return all(outcome == "passed" for _, outcome, _ in rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-ray", action="store_true", help="leave out what would start Ray")
    parser.add_argument("--rehearse", action="store_true", help="try this script on the CPU")
    arguments = parser.parse_args()
    sys.path.insert(0, str(ROOT))

    import torch

    from hgnn_dist.launch.devices import gpu_fault

    if not arguments.rehearse and (fault := gpu_fault()):
        print(f"There is no GPU to check: {fault}. Nothing was run.")
        return 1
    device, gpus = ("cpu", 2) if arguments.rehearse else ("cuda", torch.cuda.device_count())
    ray = not arguments.no_ray and importlib.util.find_spec("ray") is not None
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        own = {"HGNN_DIST_CACHE": f"{scratch}/cache", "RAY_ADDRESS": "local"}
        passed = run(parts_for(device, gpus, ray, scratch), LIMIT, os.environ | own)
    if arguments.rehearse:
        say("This was a rehearsal on the CPU, which only listed the tests. No GPU was checked.")
    if gpus == 1:
        say("Not checked: NCCL and workers on Ray, which need two GPUs.")
    elif not ray:
        say("Not checked: workers on Ray.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
