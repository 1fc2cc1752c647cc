import importlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_without_a_gpu_it_says_so():
    words = [sys.executable, ROOT / "benchmarks/gpu_check.py"]
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(words, env=hidden, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.startswith("There is no GPU to check: ")


def test_a_part_that_hangs_or_fails_leaves_the_others_their_time(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    check = importlib.import_module("gpu_check")
    parts = [
        check.Part("hangs", ["-c", "import time; time.sleep(99)"], 0),
        check.Part("fails", ["-c", "1 / 0"], 30),
        check.Part("passes", ["-c", ""], 30),
    ]
    assert not check.run(parts, 60.1, dict(os.environ))
    printed = capsys.readouterr().out
    assert all(it in printed for it in ("hangs | OUT OF", "fails | FAILED", "passes | passed"))
