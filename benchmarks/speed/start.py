"""Seconds from the command to its first step, with warm caches and every core."""

import signal
import time

from report import say, table

from speed.commands import finish, python, train_words
from speed.internals import store_of
from speed.setting import CONFIGS, TINY, Keys, Setting, config_of

JOB = CONFIGS / "sir_nc.yaml"
TRIES = 2  # the best counts, so that the first may fill the caches


def to_import_torch(setting: Setting) -> float:
    """Like the others, without the time to exit."""
    start = time.perf_counter()
    finish(python(["-c", "import os, torch; os._exit(0)"], setting.cores))
    return time.perf_counter() - start


def to_first_step(keys: Keys, workers: int, setting: Setting) -> float:
    """The progress bar is first drawn after one step."""
    store_of(config_of(keys, JOB).data, workers)
    words = train_words(JOB, setting.for_run({**keys, "cluster.workers": workers}))
    start, printed = time.perf_counter(), ""
    with python(words, setting.cores) as process:
        while "epoch 1:" not in printed:
            if not (letter := process.stdout.read(1)):
                raise SystemExit(f"the run ended before its first step:\n{printed[-2000:]}")
            printed += letter
        seconds = time.perf_counter() - start
        process.send_signal(signal.SIGINT)  # it saves, and ends its workers
        process.communicate()
    return seconds


def run(setting: Setting) -> None:
    keys, tries = (TINY, range(1)) if setting.quick else ({}, range(TRIES))
    peer = min(to_import_torch(setting) for _ in tries)
    times = {
        '`python -c "import torch"`': peer,
        "One worker, without Ray": min(to_first_step(keys, 1, setting) for _ in tries),
    }
    if setting.on_gpu or setting.quick:
        where = "on a GPU" if setting.on_gpu else "with --quick"
        say(f"Skipped two workers: Ray is not started {where}.")
    else:
        times["Two Ray workers"] = to_first_step(keys, 2, setting)
    rows = ([name, f"{seconds:.1f}", f"{seconds / peer:.1f}"] for name, seconds in times.items())
    table([f"`{JOB.name}`", "To the first step (s)", "Over importing torch"], rows)
