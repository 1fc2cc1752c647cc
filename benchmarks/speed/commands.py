"""Fresh processes, on chosen cores."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from speed.setting import Keys


def python(words: Sequence[str], cores: Sequence[int], threads: int = 1) -> subprocess.Popen:
    """All that it prints goes to one pipe."""
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    environment.pop("RAY_ADDRESS", None)  # a cluster's workers would not be on these cores
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)  # for the child to inherit
    try:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([sys.executable, *words], env=environment, text=True, **pipes)
    finally:
        os.sched_setaffinity(0, own)


def train_words(config: Path, keys: Keys) -> list[str]:
    return ["-m", "hgnn_dist", "train", str(config), *(f"{key}={keys[key]}" for key in keys)]


def finish(process: subprocess.Popen) -> None:
    printed, _ = process.communicate()
    if process.returncode:
        raise SystemExit(f"{' '.join(process.args)} failed:\n{printed[-2000:]}")
