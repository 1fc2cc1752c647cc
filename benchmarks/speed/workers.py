"""The throughput of two Ray workers on two cores, over that of one worker on one.

Each row is the `hgnn-dist` command in a fresh process, with the same global batch.
"""

import json
import statistics
from pathlib import Path

from report import Skipped, at_least, table

from speed.commands import finish, python, train_words
from speed.internals import phase_seconds
from speed.setting import MILLION, STANDARD_JOB, WORDNET, Keys, Setting, has_data

JOBS = {
    "Standard job": {**WORDNET, "train.epochs": 8},
    "WordNet, batches of 4,096": {**WORDNET, "train.epochs": 8, "train.batch_size": 4096},
    # Few and short epochs, since each is followed by seconds of evaluation.
    "1M tree": {**MILLION, "data.node_split": [0.3, 0.05, 0.65], "train.epochs": 2},
}
BEFORE, AFTER, TWO = "One worker, before", "One worker, after", "Two Ray workers"
ARRANGEMENTS = {BEFORE: (1, 1), TWO: (2, 1), "One worker, two threads": (1, 2), AFTER: (1, 1)}


def later(each_epoch: list[float]) -> float:
    return statistics.median(each_epoch[1:] or each_epoch)


def seconds_of(keys: Keys, workers: int, threads: int, setting: Setting) -> dict[str, float]:
    """Of an epoch, and of its phases."""
    keys = setting.for_run({**keys, "cluster.workers": workers})
    finish(python(train_words(STANDARD_JOB, keys), setting.cores[-workers * threads :], threads))
    metrics = json.loads(Path(keys["output.dir"], "metrics.json").read_text())
    spent = {"epoch": metrics["epoch_seconds"], **phase_seconds(keys["output.dir"])}
    return {name: later(seconds) for name, seconds in spent.items()}


def compare(job: str, keys: Keys, setting: Setting) -> None:
    runs = {name: seconds_of(keys, *counts, setting) for name, counts in ARRANGEMENTS.items()}
    alone = statistics.mean(runs[name]["epoch"] for name in (BEFORE, AFTER))
    table(
        [job, *(f"{name.capitalize()} (s)" for name in runs[TWO]), "Throughput / one worker's"],
        (
            [name, *(f"{value:.2f}" for value in (*spent.values(), alone / spent["epoch"]))]
            for name, spent in runs.items()
        ),
    )
    at_least(f"two workers' throughput over one's ({job})", alone / runs[TWO]["epoch"], 1.7)


def run(setting: Setting) -> None:
    if setting.on_gpu or setting.quick:
        raise Skipped(f"Ray is not started {'on a GPU' if setting.on_gpu else 'with --quick'}.")
    if len(setting.cores) < 2:
        raise Skipped("it needs two cores.")
    for job, keys in JOBS.items():
        if has_data(keys["data.path"]):
            compare(job, keys, setting)
