"""Seconds from the command to its first step, with warm caches and every core."""

import signal
import time
from collections.abc import Callable
from functools import partial

from report import at_most, say, table

from hgnn_dist.launch import ray_runtime
from speed import empty_job
from speed.commands import finish, python, train_words
from speed.internals import store_of
from speed.setting import CONFIGS, TINY, Keys, Setting, config_of

JOB = CONFIGS / "sir_nc.yaml"
TRIES = 2  # the best counts, so that the first may fill the caches
TORCH, EMPTY, OURS = '`python -c "import torch"`', "An empty Ray Train job", "Two Ray workers"
# Only a terminal gets the progress bar, which is first drawn after one step.
AS_ON_A_TERMINAL = (
    "import sys, hgnn_dist.cli; sys.stderr.isatty = lambda: True; sys.exit(hgnn_dist.cli.main())"
)


def to_import_torch(setting: Setting) -> float:
    """Like the others, without the time to exit."""
    start = time.perf_counter()
    finish(python(["-c", "import os, torch; os._exit(0)"], setting.cores))
    return time.perf_counter() - start


def to_first_step(keys: Keys, workers: int, setting: Setting) -> float:
    store_of(config_of(keys, JOB).data, workers)
    words = train_words(JOB, setting.for_run({**keys, "cluster.workers": workers}))
    start, printed = time.perf_counter(), ""
    with python(["-c", AS_ON_A_TERMINAL, *words[2:]], setting.cores) as process:
        while "epoch 1:" not in printed:
            if not (letter := process.stdout.read(1)):
                raise SystemExit(f"the run ended before its first step:\n{printed[-2000:]}")
            printed += letter
        seconds = time.perf_counter() - start
        process.send_signal(signal.SIGINT)  # it saves, and ends its workers
        process.communicate()
    return seconds


def to_first_line(launcher: str, setting: Setting, *more: str) -> float:
    """Of the function of two workers that do nothing else."""
    began, start = setting.folder() / "began", time.time()
    finish(python([empty_job.__file__, launcher, str(began), *more], setting.cores))
    return began.stat().st_mtime - start


def to_first_line_of_ray_train(setting: Setting) -> float:
    """With every variable that hgnn-dist sets for a Ray of its own."""
    from hgnn_dist.launch.ray_train import CONTROLLER_VARIABLES

    (home := setting.folder()).joinpath("ray_bootstrap_config.yaml").write_text("{}")
    variables = ray_runtime.LOCAL_ONLY | ray_runtime.NO_METRICS | CONTROLLER_VARIABLES
    with ray_runtime.environment(variables | {"HOME": str(home), "RAY_worker_niceness": "0"}):
        return to_first_line("ray", setting, str(ray_runtime.OBJECT_STORE_BYTES))


def run(setting: Setting) -> None:
    keys = TINY if setting.quick else {}
    timers: dict[str, Callable[[], float]] = {
        TORCH: partial(to_import_torch, setting),
        "One worker, without Ray": partial(to_first_step, keys, 1, setting),
    }
    if setting.on_gpu or setting.quick:
        where = "on a GPU" if setting.on_gpu else "with --quick"
        say(f"Skipped two workers: Ray is not started {where}.")
    else:
        timers[EMPTY] = partial(to_first_line_of_ray_train, setting)
        timers["The same by hgnn-dist's launcher"] = partial(to_first_line, "hgnn-dist", setting)
        timers[OURS] = partial(to_first_step, keys, 2, setting)
    rounds = [[it() for it in timers.values()] for _ in range(1 if setting.quick else TRIES)]
    times = dict(zip(timers, map(min, zip(*rounds, strict=True)), strict=True))
    rows = ([name, f"{it:.1f}", f"{it / times[TORCH]:.1f}"] for name, it in times.items())
    table([f"`{JOB.name}`", "To the first step (s)", "Over importing torch"], rows)
    if OURS in times:
        at_most("the first step on Ray over an empty job's start", times[OURS] / times[EMPTY], 1.25)
