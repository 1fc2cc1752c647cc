"""The throughput of two Ray workers on two cores, over that of two independent runs side by side.

Each run is the `hgnn-dist` command in a fresh process.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from report import Skipped, at_least, table

from speed import turns
from speed.internals import store_of
from speed.setting import CONFIGS, STANDARD_JOB, Keys, Setting, config_of, has_data

TURNS, PARTS = 48, 4  # of each arrangement; the range is over the parts
KNOWLEDGE = {"data.path": "wn18rr", "train.rerank": False, "train.table_start": "random"}
JOBS = {
    "WordNet": (STANDARD_JOB, {"data.path": "wordnet"}),
    "WN18RR": (CONFIGS / "knowledge_graph.yaml", KNOWLEDGE),
}


class Arrangement(NamedTuple):
    name: str
    runs: int
    workers: int
    batch: int = 1024  # of each worker
    sharded: bool = False

    def commands(self, keys: Keys, setting: Setting) -> list[turns.Command]:
        keys = keys | {"cluster.workers": self.workers, "cluster.sharded": self.sharded}
        keys |= {"train.batch_size": self.batch * self.workers}
        keys |= {"train.epochs": 1000, "train.patience": 0}
        return [
            (setting.for_run(keys), setting.cores[at : at + self.workers])
            for at in range(self.runs)
        ]


class Comparison(NamedTuple):
    job: str
    ours: Arrangement
    peer: Arrangement
    aim: float


APART, ALONE = Arrangement("two runs side by side", 2, 1), Arrangement("one run alone", 1, 1)
TWO = Arrangement("two workers", 1, 2)
SHARDED = Arrangement("two sharded workers", 1, 2, sharded=True)
COMPARISONS = [
    Comparison("WordNet", TWO, APART, 0.97),
    Comparison("WordNet", SHARDED, APART, 0.9),
    Comparison("WordNet", Arrangement("two workers of 512 each", 1, 2, 512), ALONE, 1.7),
    Comparison("WN18RR", TWO, APART, 0.97),
    Comparison("WN18RR", SHARDED, APART, 0.9),
]


def ratios(
    config: Path, keys: Keys, ours: Arrangement, peer: Arrangement, setting: Setting
) -> np.ndarray:
    """Return the [PARTS] ratios of the two throughputs."""
    for it in (ours, peer):
        store_of(config_of(keys, config).data, it.workers)
    with (
        turns.started(config, peer.commands(keys, setting)) as first,
        turns.started(config, ours.commands(keys, setting)) as second,
    ):
        for _ in range(TURNS):
            first.turn()
            second.turn()
    return second.rates(PARTS) / first.rates(PARTS)


def run(setting: Setting) -> None:
    if setting.on_gpu or setting.quick:
        raise Skipped(f"Ray is not started {'on a GPU' if setting.on_gpu else 'with --quick'}.")
    if len(setting.cores) < 2:
        raise Skipped("it needs two cores.")
    rows = []
    for job, ours, peer, aim in COMPARISONS:
        config, keys = JOBS[job]
        if has_data(keys["data.path"]):
            found = ratios(config, keys, ours, peer, setting)
            at_least(f"{ours.name} over {peer.name} ({job})", found.mean(), aim)
            spread = f"{found.min():.2f} to {found.max():.2f}"
            rows.append([job, ours.name, peer.name, f"{found.mean():.2f}", spread])
    table(["Job", "Arrangement", "Over", "Throughput", "Range"], rows)
