"""The throughput of two Ray workers on two cores, over that of two independent runs side by side.

Each run is the `hgnn-dist` command in a fresh process. The arrangements take turns.
"""

import json
import statistics
from pathlib import Path
from typing import NamedTuple

from report import Skipped, at_least, table

from speed import turns
from speed.commands import finish, python, train_words
from speed.internals import phase_seconds, store_of
from speed.setting import CONFIGS, STANDARD_JOB, Keys, Setting, config_of, has_data

ROUNDS = 4
KNOWLEDGE = {"data.path": "wn18rr", "train.rerank": False, "train.table_start": "random"}
JOBS = {
    "WordNet": (STANDARD_JOB, {"data.path": "wordnet", "train.epochs": 8}),
    "WN18RR": (CONFIGS / "knowledge_graph.yaml", {**KNOWLEDGE, "train.epochs": 5}),
}


class Arrangement(NamedTuple):
    runs: int
    workers: int
    batch: int = 1024  # of each worker
    sharded: bool = False

    @property
    def keys(self) -> Keys:
        cluster = {"cluster.workers": self.workers, "cluster.sharded": self.sharded}
        return cluster | {"train.batch_size": self.batch * self.workers, "train.patience": 0}


APART, TWO, SHARDED = "Two runs side by side", "Two workers", "Two sharded workers"
ALONE, HALVES = "One run alone", "Two workers, 512 each"
ARRANGEMENTS = {
    TWO: Arrangement(1, 2),
    APART: Arrangement(2, 1),
    SHARDED: Arrangement(1, 2, sharded=True),
}
SAME_BATCH = {ALONE: Arrangement(1, 1), HALVES: Arrangement(1, 2, 512)}  # for WordNet alone


def measure(config: Path, keys: Keys, how: Arrangement, setting: Setting) -> tuple[float, float]:
    """Return the epochs a second of all runs together, and the share of the time spent waiting."""
    keys = keys | how.keys
    store_of(config_of(keys, config).data, how.workers)
    runs = [setting.for_run(keys) for _ in range(how.runs)]
    cores = [setting.cores[at : at + how.workers] for at in range(how.runs)]
    for process in [
        python(train_words(config, it), at) for it, at in zip(runs, cores, strict=True)
    ]:
        finish(process)
    rates, waits = [], []
    for folder in (run["output.dir"] for run in runs):
        seconds = json.loads(Path(folder, "metrics.json").read_text())["epoch_seconds"][1:]
        rates.append(1 / statistics.mean(seconds))
        waits.append(sum(phase_seconds(folder)["waiting"][1:]) / sum(seconds))
    return sum(rates), statistics.mean(waits)


def compare(job: str, config: Path, keys: Keys, setting: Setting) -> None:
    arrangements = ARRANGEMENTS | (SAME_BATCH if config == STANDARD_JOB else {})
    rounds = [
        {name: measure(config, keys, how, setting) for name, how in arrangements.items()}
        for _ in range(ROUNDS)
    ]

    jobs = {name: keys | how.keys for name, how in ARRANGEMENTS.items()}
    bare = turns.rates(config, jobs, setting)

    def ratios(name: str, to: str = APART) -> list[float]:
        return [each[name][0] / each[to][0] for each in rounds]

    rows = (
        [
            name,
            f"{statistics.median(ratios(name)):.2f}",
            f"{min(ratios(name)):.2f} to {max(ratios(name)):.2f}",
            f"{statistics.median(each[name][1] for each in rounds):.0%}",
            f"{statistics.median(it[name] / it[APART] for it in bare):.2f}" if name in jobs else "",
        ]
        for name in arrangements
    )
    table([job, "Throughput", "Range", "Waiting", "Without Ray"], rows)
    for name, aim in ((TWO, 0.97), (SHARDED, 0.9)):
        at_least(f"{name.lower()} over two runs ({job})", statistics.median(ratios(name)), aim)
    if ALONE in arrangements:
        gain = statistics.median(ratios(HALVES, ALONE))
        at_least("two workers over one, at the same global batch", gain, 1.7)


def run(setting: Setting) -> None:
    if setting.on_gpu or setting.quick:
        raise Skipped(f"Ray is not started {'on a GPU' if setting.on_gpu else 'with --quick'}.")
    if len(setting.cores) < 2:
        raise Skipped("it needs two cores.")
    for job, (config, keys) in JOBS.items():
        if has_data(keys["data.path"]):
            compare(job, config, keys, setting)
