"""The ten likeliest links of a loaded run: the index's recall and speed, beside the exact scan's.

Times are CPU time, and cover whole calls of `predict`, from the user's ids to the table.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from report import at_least, table

import hgnn_dist
from hgnn_dist.links import indexes
from speed.setting import CONFIGS, MILLION, TINY, Setting, has_data

TOP, QUERIES, SINGLES, REPEATS = 10, 512, 100, 5
SHORT = {"task": "link_prediction", "train.epochs": 1, "train.batch_size": 8192}
NCBI = CONFIGS / "ncbi_lp.yaml"
RERANKED = {"data.path": "sir", "model.dim": 16, "train.batch_size": 2048}
JOBS = {
    "SIR tree, HGCN 16": (None, MILLION | {"model.dim": 16}),
    "SIR tree, `wordnet_lp` 16, re-ranked": ("wordnet_lp", MILLION | RERANKED),
    "NCBI, HGCN 16": (NCBI, {"train.epochs": 2}),
    "NCBI, HGCN 64": (NCBI, {"model.dim": 64}),
    "NCBI, SAGE 64": (NCBI, {"model.dim": 64, "model.name": "sage"}),
}
HEADER = ["Recall", "Scan (ms)", "Index (ms)", "Ratio", "Single query (ms)", "Building (s)"]


class Figures(NamedTuple):
    recall: float
    scan: float
    index: float
    single: float
    building: float

    def cells(self) -> list[str]:
        scan, index, single = (1000 * it for it in (self.scan, self.index, self.single))
        text = f"{self.recall:.3f} {scan:.1f} {index:.2f} {scan / index:.1f} {single:.1f}"
        return [*text.split(), f"{self.building:.1f}"]


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def measure(run: str, reranked: bool, **options: Any) -> Figures:
    """Since nodes may tie, a model alone has found any link as near as the scan's last."""
    model, rng = hgnn_dist.load(run, {"cluster.device": "cpu"}), np.random.default_rng(1)
    ids = model.embed()["id"]
    nodes = ids.take(rng.choice(len(ids), QUERIES, replace=False)).to_pylist()
    _, building = timed(model.predict, nodes[:1], top=TOP, **options)
    batches = [timed(model.predict, nodes, top=TOP, **options) for _ in range(REPEATS)]
    found, index = batches[0][0], float(np.median([seconds for _, seconds in batches]))
    true, scan = timed(model.predict, nodes, top=TOP, exact=True, **options)
    singles = [timed(model.predict, [node], top=TOP, **options)[1] for node in nodes[:SINGLES]]
    if reranked:
        recall = len(found.join(true, ["src", "dst"], join_type="left semi")) / len(true)
    else:
        found, true = (it["distance"].to_numpy().reshape(QUERIES, TOP) for it in (found, true))
        recall = (found <= true.max(1, keepdims=True)).mean()
    return Figures(recall, scan / QUERIES, index / QUERIES, float(np.median(singles)), building)


def run(setting: Setting) -> None:
    jobs = {name: job for name, job in JOBS.items() if job[0] != NCBI}
    if setting.quick:
        jobs = {name: (file, keys | TINY) for name, (file, keys) in jobs.items()}
        indexes.QUICK_SCAN = indexes.QUICK_CELLS = 0
    elif has_data("ncbi_taxonomy"):
        jobs = JOBS
    results = {}
    for name, (file, keys) in jobs.items():
        trained = hgnn_dist.train(file, setting.for_run(SHORT | keys), progress=False)
        results[name] = measure(trained["run_dir"], reranked=file == "wordnet_lp")
    table(["Run", *HEADER], [[name, *it.cells()] for name, it in results.items()])
    at_least("the lowest recall", min(it.recall for it in results.values()), 0.95)
    at_least("the lowest ratio of speeds", min(it.scan / it.index for it in results.values()), 20)
